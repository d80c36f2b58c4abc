import { Registry } from 'prom-client';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { backoffDelay } from '../../shared/runtime/backoff.ts';
import { every, sleep } from '../../shared/runtime/timers.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import { createLogger } from '../../shared/telemetry/logger.ts';

const log = createLogger('silent', 'test');
beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

function start(work: (key: string) => unknown = () => {}, options = {}) {
  const seen: string[] = [];
  const stop = new AbortController();
  const reconcile = async (key: string) => {
    seen.push(key);
    await work(key);
  };
  const queue = new WorkQueue({ name: 'test', workers: 2, log, reconcile, ...options });
  const pass = async (ms: number) => {
    await vi.advanceTimersByTimeAsync(ms);
    await queue.idle();
  };
  return { queue, seen, stop, pass, running: queue.run(stop.signal) };
}

test('keys added before the start wait for it, in order and once each', async () => {
  const seen: string[] = [];
  const queue = new WorkQueue({ name: 'test', workers: 1, log, reconcile: async (key) => void seen.push(key) });
  for (const key of 'abacb') queue.add(key);
  await vi.advanceTimersByTimeAsync(1);
  expect([seen, queue.size]).toEqual([[], 3]);
  void queue.run(new AbortController().signal);
  await queue.idle();
  expect(seen).toEqual(['a', 'b', 'c']);
});

test('a key that is added while it runs runs once more, afterwards', async () => {
  const gate = Promise.withResolvers<void>();
  const { queue, seen } = start((key) => key === 'a' && gate.promise);
  queue.add('a');
  await vi.waitFor(() => expect(seen).toEqual(['a']));
  for (const key of 'aab') queue.add(key);
  await vi.waitFor(() => expect(seen).toEqual(['a', 'b']));
  gate.resolve();
  await queue.idle();
  expect(seen).toEqual(['a', 'b', 'a']);
});

test('all the workers are used, and no more', async () => {
  let [active, most] = [0, 0];
  const work = async () => {
    most = Math.max(most, ++active);
    await new Promise(setImmediate);
    active--;
  };
  const { queue, seen } = start(work, { workers: 5 });
  for (let key = 0; key < 5000; key++) queue.add(String(key));
  await queue.idle();
  expect([most, new Set(seen).size]).toEqual([5, 5000]);
});

test('a failure is counted and retried until it passes, and holds up no other key', async () => {
  const registry = new Registry();
  let failures = 2;
  const work = (key: string) => key === 'bad' && failures-- > 0 && Promise.reject(new Error('no'));
  const { queue, seen, pass } = start(work, { registry, workers: 1 });
  start(undefined, { registry, name: 'other' });
  queue.add('bad');
  queue.add('good');
  await queue.idle();
  expect(seen).toEqual(['bad', 'good']);
  for (let round = 0; round < 4; round++) await pass(60_000);
  expect(seen).toEqual(['bad', 'good', 'bad', 'bad']);
  const metrics = await registry.metrics();
  expect(metrics).toContain('spokesync_reconcile_errors_total{queue="test"} 2');
  expect(metrics).toContain('spokesync_reconcile_duration_seconds_count{queue="test"} 4');
  expect(metrics).toContain('spokesync_queue_depth{queue="other"} 0');
});

test('the earliest delay wins, and a very long one does not fire at once', async () => {
  const { queue, seen, pass } = start();
  for (const ms of [500, 100, 900]) queue.addAfter('a', ms);
  queue.addAfter('far', 2 ** 40);
  await pass(99);
  expect(seen).toEqual([]);
  await pass(1);
  expect(seen).toEqual(['a']);
  await pass(1000);
  expect(seen).toEqual(['a']);
});

test('stopping waits for running work and begins nothing new', async () => {
  const gate = Promise.withResolvers<void>();
  const { queue, seen, stop, running } = start(() => gate.promise, { workers: 1 });
  const stopped = vi.fn();
  void running.then(stopped);
  for (const key of 'ab') queue.add(key);
  await vi.waitFor(() => expect(seen).toEqual(['a']));
  stop.abort();
  await vi.advanceTimersByTimeAsync(1000);
  expect(stopped).not.toHaveBeenCalled();
  gate.resolve();
  await Promise.all([running, queue.idle()]);
  expect(seen).toEqual(['a']);
});

test.each([
  [0, 100],
  [3, 800],
  [5000, 1000],
])('retry %d waits between half of %d ms and all of it', (attempt, ceiling) => {
  const delay = backoffDelay(attempt, { baseMs: 100, maxMs: 1000 });
  expect(delay).toBeGreaterThanOrEqual(ceiling / 2);
  expect(delay).toBeLessThanOrEqual(ceiling);
});

test('a repeated task outlives its failures, and an abort ends every wait', async () => {
  const stop = new AbortController();
  const onError = vi.fn();
  const waits = [every(100, stop.signal, () => Promise.reject(new Error('no')), onError), sleep(1e12, stop.signal)];
  await vi.advanceTimersByTimeAsync(250);
  stop.abort();
  await Promise.all(waits);
  expect(onError).toHaveBeenCalledTimes(3);
});
