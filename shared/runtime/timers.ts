/** Node runs a timer that is set further ahead than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const timerDelay = (ms: number) => Math.min(Math.max(ms, 0), LONGEST_TIMER_MS);

/** Resolves early, without throwing, when the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, timerDelay(ms));
    signal?.addEventListener('abort', wake);
  });
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
}

/** Runs the task at once, and again `ms` after each end, so runs never overlap. */
export async function every(
  ms: number,
  signal: AbortSignal,
  task: () => unknown,
  onError: (error: unknown) => void,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await task();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    await sleep(ms, signal);
  }
}

/** Undefined if the time runs out first. The work goes on. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), timerDelay(ms));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
