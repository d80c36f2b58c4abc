import { MIB } from '../../shared/bytes.ts';
import { RateLimiter } from '../../shared/kube/rate-limiter.ts';

export const MAX_HELD_BYTES = 64 * MIB;
const BYTES_PER_SECOND = 4 * MIB;
const BURST_BYTES = 16 * MIB;

/**
 * How much of a hub's memory and time one cluster's reports may take. It counts unpacked bytes, which a gateway cannot
 * see: a sealed report of 4 KiB can unpack to 4 MiB.
 */
export class Allowance {
  readonly #bucket = new RateLimiter(BYTES_PER_SECOND, BURST_BYTES);
  #held = 0;

  spend(now: number, bytes: number): void {
    this.#bucket.reserve(now, bytes);
  }

  isSpent(now: number): boolean {
    return this.#bucket.reserve(now, 0) > 0;
  }

  /** Returns whether a report of that size fits, in place of the one that it replaces. */
  hold(bytes: number, replacedBytes = 0): boolean {
    const held = this.#held - replacedBytes + bytes;
    if (held > MAX_HELD_BYTES) return false;
    this.#held = held;
    return true;
  }

  release(bytes: number): void {
    this.#held -= bytes;
  }
}
