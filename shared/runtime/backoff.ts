/** Node runs a timer that is set further ahead than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The wait before retry number `attempt`, counted from 0: doubling up to a limit, less a random share of up to half. */
export function backoffDelay(attempt: number, { baseMs = 200, maxMs = 30_000 } = {}): number {
  const ceiling = Math.min(baseMs * 2 ** Math.min(attempt, 40), maxMs);
  return ceiling * (1 - Math.random() / 2);
}

/** Resolves early, without throwing, when the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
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
