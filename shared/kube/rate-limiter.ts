/** A token bucket in which callers reserve their turn, so they are served in order. */
export class RateLimiter {
  readonly #perMs: number;
  readonly #burst: number;
  #tokens: number;
  #countedAt?: number;

  constructor(qps: number, burst = Math.ceil(qps * 2)) {
    this.#perMs = qps / 1000;
    this.#burst = burst;
    this.#tokens = burst;
  }

  /** Takes a token, and returns the milliseconds until it may be used. */
  reserve(now = performance.now()): number {
    const earned = (now - (this.#countedAt ?? now)) * this.#perMs;
    this.#tokens = Math.min(this.#burst, this.#tokens + earned) - 1;
    this.#countedAt = now;
    return Math.max(-this.#tokens / this.#perMs, 0);
  }
}
