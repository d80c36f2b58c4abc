import { Pacer } from '../../shared/runtime/pacer.ts';

const REQUESTS_PER_BUNDLE = 8;

/**
 * Maps with a few tasks in flight. Most tasks of a pass finish without I/O, so it has no queue to pay for.
 * After a failure it starts no more, and rejects only once those in flight have ended.
 */
export async function inParallel<T, R>(items: readonly T[], task: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const remaining = items.entries();
  const pacer = new Pacer();
  const errors: unknown[] = [];
  const work = async () => {
    for (const [index, item] of remaining) {
      if (errors.length > 0) return;
      try {
        results[index] = await task(item);
      } catch (error) {
        errors.push(error);
      }
      if (pacer.due) await pacer.breathe();
    }
  };
  await Promise.all(Array.from({ length: Math.min(items.length, REQUESTS_PER_BUNDLE) }, work));
  if (errors.length > 0) throw errors[0];
  return results;
}

/** The promise's value, or the fallback's if it takes longer. The work behind the promise goes on. */
export function within<T>(ms: number, promise: Promise<T>, fallback: () => T): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(fallback()), ms);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
