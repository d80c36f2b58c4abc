import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { inParallel, inParallelWithHeadStart } from '../../shared/runtime/parallel.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

const ITEMS = [...Array(20).keys()];

test('parallel work stops at a failure, but only after what is in flight has ended', async () => {
  const ended: number[] = [];
  const work = inParallel(ITEMS, async (index) => {
    if (index === 0) throw new Error('first');
    await new Promise((resolve) => setImmediate(resolve));
    ended.push(index);
  });
  await expect(work).rejects.toThrow('first');
  expect(ended).toEqual([1, 2, 3, 4, 5, 6, 7]);
});

describe('an urgent item', () => {
  function start(other = (item) => item) {
    const urgent = Promise.withResolvers();
    const begun: number[] = [];
    const work = inParallelWithHeadStart(
      ITEMS,
      (item) => item === 15,
      async (item) => {
        begun.push(item);
        return item === 15 ? urgent.promise : other(item);
      },
    );
    return { urgent, begun, work };
  }

  test('goes first, once, and keeps its place in the results', async () => {
    const { urgent, begun, work } = start();
    await vi.advanceTimersByTimeAsync(1);
    expect(begun).toEqual([15]);
    urgent.resolve(15);
    expect(await work).toEqual(ITEMS);
    expect(begun).toHaveLength(ITEMS.length);
  });

  test('that is slow holds up the others only briefly', async () => {
    const { begun } = start();
    await vi.advanceTimersByTimeAsync(25);
    expect(begun).toHaveLength(ITEMS.length);
  });

  test("has ended before another's failure is reported", async () => {
    const { urgent, work } = start(() => Promise.reject(new Error('other')));
    const failed = vi.fn();
    const ended = work.catch(failed);
    await vi.advanceTimersByTimeAsync(1000);
    expect(failed).not.toHaveBeenCalled();
    urgent.resolve(15);
    await ended;
    expect(failed).toHaveBeenCalledWith(new Error('other'));
  });
});
