import { setTimeout as delay } from 'node:timers/promises';

/** Retries until `check` neither throws nor returns `false`, and returns its result. Fails with its last error. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 60_000 } = {}): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  const stillFalse = new Error(`Still false after ${timeoutMs} ms: ${String(check)}`);
  for (let pause = 20; ; pause = Math.min(pause * 1.5, 250)) {
    try {
      const result = await check();
      if (result === false) throw stillFalse;
      return result;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await delay(pause);
  }
}
