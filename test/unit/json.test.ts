import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isRawNumber, parseJson } from '../../shared/json.ts';

test.each([
  '9223372036854775807',
  '{"a":9007199254740993}',
  '[-9223372036854775808,1,18446744073709551615]',
  '{"text":"a: 12345678901234567890"}',
])('%s keeps every digit', (text) => expect(JSON.stringify(parseJson(text))).toBe(text));

test('only integers that a double cannot hold are raw', () => {
  const values = parseJson('[ 9007199254740991, 9007199254740993, 12345678901234567.5, 1e30]') as unknown[];
  expect(values.map(isRawNumber)).toEqual([false, true, false, false]);
  expect(isRawNumber({ rawJSON: '1' })).toBe(false);
});

test('any document round-trips beside any 64-bit integer', async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), fc.bigInt(-(2n ** 63n), 2n ** 63n), (value, integer) => {
      const text = `[${JSON.stringify(value)},${integer}]`;
      expect(JSON.stringify(parseJson(text))).toBe(text);
    }),
    { seed: 1 },
  );
});
