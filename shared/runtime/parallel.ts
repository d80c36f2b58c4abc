import { Pacer } from './pacer.ts';
import { within } from './timers.ts';

/** For one bundle's objects, or one stored document's parts. */
export const PARALLEL_REQUESTS = 8;
const HEAD_START_MS = 25;

/**
 * Maps with a few tasks in flight. Most tasks of a reconcile finish without I/O, so it has no queue to pay for.
 * After a failure it starts no more, and rejects only once those in flight have ended. `width` may narrow on the way.
 */
export async function inParallel<T, R>(
  items: readonly T[],
  task: (item: T) => Promise<R>,
  width = () => PARALLEL_REQUESTS,
): Promise<R[]> {
  const results: R[] = [];
  const remaining = items.entries();
  const pacer = new Pacer();
  const errors: unknown[] = [];
  const work = async (_: unknown, lane: number) => {
    for (const [index, item] of remaining) {
      if (errors.length > 0) return;
      try {
        results[index] = await task(item);
      } catch (error) {
        errors.push(error);
      }
      if (pacer.due) await pacer.breathe();
      if (lane >= width()) return;
    }
  };
  await Promise.all(Array.from({ length: Math.min(items.length, width()) }, work));
  if (errors.length > 0) throw errors[0];
  return results;
}

/** Maps like `inParallel`, but a few urgent items start first: their requests could not leave while the rest compute. */
export async function inParallelWithHeadStart<T, R>(
  items: readonly T[],
  isUrgent: (item: T) => boolean,
  task: (item: T) => Promise<R>,
  width = () => PARALLEL_REQUESTS,
): Promise<R[]> {
  const urgent = items.length > PARALLEL_REQUESTS ? items.filter(isUrgent) : [];
  if (urgent.length === 0 || urgent.length > width()) return inParallel(items, task, width);
  const started = new Map(urgent.map((item) => [item, task(item)]));
  const ended = Promise.allSettled(started.values());
  await within(HEAD_START_MS, ended);
  return inParallel(items, (item) => started.get(item) ?? task(item), width).finally(() => ended);
}
