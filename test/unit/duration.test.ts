import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../shared/duration.ts';
import { UserError } from '../../shared/errors.ts';

test.each([
  ['0', 0],
  ['500ms', 500],
  ['1.1s', 1100],
  ['.5m', 30_000],
  ['1h30m', 5_400_000],
  ['1m1ms', 60_001],
  ['1500us', 1.5],
])('%s is %d ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '5', '1d', '-1s', 's', '1s ', ' 1s', '1 s', '1e3s', '1s5', '9999999h'])('%j is refused', (text) => {
  expect(() => parseDuration(text)).toThrow(UserError);
});

test.each([
  [0, '0s'],
  [250, '250ms'],
  [1500, '1.5s'],
  [60_000, '1m'],
  [5_400_000, '1h30m'],
])('%d ms is written %s', (ms, text) => expect(formatDuration(ms)).toBe(text));

test('what is written is read back', async () => {
  await fc.assert(
    fc.property(fc.nat(), (ms) => parseDuration(formatDuration(ms)) === ms),
    { seed: 1, numRuns: 1000 },
  );
});
