import { afterEach, expect, test, vi } from 'vitest';
import { atLull } from '../../shared/runtime/lull.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

function fakeLoad(utilizationAt: (ms: number) => number) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], now: 0 });
  const reading = () => ({ idle: 0, active: 0, utilization: utilizationAt(Date.now()) });
  vi.spyOn(performance, 'eventLoopUtilization').mockImplementation(reading);
}

test.each([
  ['idle', () => 0.1, 100],
  ['busy for a while', (ms) => (ms < 250 ? 0.9 : 0.4), 300],
  ['busy for good', () => 1, 500],
])('work that waits for a lull runs once on a thread that is %s', (_, load, expectedAt) => {
  fakeLoad(load);
  const runs: number[] = [];
  atLull(100, () => runs.push(Date.now()));
  vi.advanceTimersByTime(2000);
  expect(runs).toEqual([expectedAt]);
});

test('work that was put off can still be called off', () => {
  fakeLoad(() => 1);
  const work = vi.fn<() => void>();
  const cancel = atLull(100, work);
  vi.advanceTimersByTime(250);
  cancel();
  vi.advanceTimersByTime(2000);
  expect(work).not.toHaveBeenCalled();
});

test('the event loop turns between any two tasks that wait for one pacer', async () => {
  const pacer = new Pacer();
  vi.spyOn(pacer, 'due', 'get').mockReturnValue(true);
  let turn = 0;
  const count = () => ++turn < 10 && setImmediate(count);
  setImmediate(count);
  const resumedAt = await Promise.all([1, 2, 3].map(() => pacer.breathe().then(() => turn)));
  expect(resumedAt).toEqual([1, 2, 3]);
});
