import { afterEach, expect, test, vi } from 'vitest';
import { Repository } from '../../hub/fetching/repository.ts';

afterEach(() => void vi.useRealTimers());

test.each([
  [0, 1],
  [1, 61],
  [20_000, 4],
])('with an interval of %d ms, a repository is looked at %d times in a minute', async (intervalMs, looks) => {
  vi.useFakeTimers();
  const resolve = vi.fn(async (refs) => refs().map(() => ({ revision: 'a' })));
  const repository = new Repository({ resolve, release() {} } as any, new AbortController().signal);
  const subscription = repository.subscribe('main', intervalMs, () => {});
  await vi.advanceTimersByTimeAsync(60_500);
  subscription.close();
  expect(resolve).toHaveBeenCalledTimes(looks);
});
