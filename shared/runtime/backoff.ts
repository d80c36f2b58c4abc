/** The wait before retry number `attempt`, counted from 0: doubling up to a limit, less a random share of up to half. */
export function backoffDelay(attempt: number, { baseMs = 200, maxMs = 30_000 } = {}): number {
  const ceiling = Math.min(baseMs * 2 ** Math.min(attempt, 40), maxMs);
  return ceiling * (1 - Math.random() / 2);
}
