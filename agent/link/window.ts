import { MIB } from '../../shared/bytes.ts';

/** Fills 1 Mbit/s at a round trip of 400 ms, and drains in half a second at that speed. */
export const MIN_WINDOW_BYTES = 64 * 1024;
const MAX_WINDOW_BYTES = 4 * MIB;
const SPAN_MS = 500;

interface Waiter {
  bytes: number;
  rank: number;
  admit(): void;
}

/**
 * Bounds the bytes that have been asked for and have not come yet. They queue up somewhere on the link, ahead of the
 * answer to every heartbeat. The bound is what came in the last half second, so a fast link is kept full and a slow one's
 * queue stays short. Nothing ever fails for being slow.
 */
export class Window {
  readonly #clock: () => number;
  readonly #waiters = new Set<Waiter>();
  readonly #arrivals: { at: number; bytes: number }[] = [];
  #arrived = 0;
  #inFlight = 0;

  constructor(clock = () => performance.now()) {
    this.#clock = clock;
  }

  get size(): number {
    const since = this.#clock() - SPAN_MS;
    while (this.#arrivals[0] && this.#arrivals[0].at < since) this.#arrived -= this.#arrivals.shift()?.bytes ?? 0;
    return Math.min(Math.max(this.#arrived, MIN_WINDOW_BYTES), MAX_WINDOW_BYTES);
  }

  /**
   * Waits for room for an answer of at most `bytes`; the lowest rank goes first. The function that it gives frees the room,
   * and takes the number of bytes that came.
   */
  async reserve(bytes: number, rank: number): Promise<(arrived: number) => void> {
    await new Promise<void>((admit) => {
      this.#waiters.add({ bytes, rank, admit });
      this.#admit();
    });
    return (arrived) => {
      this.#inFlight -= bytes;
      this.#arrived += arrived;
      this.#arrivals.push({ at: this.#clock(), bytes: arrived });
      this.#admit();
    };
  }

  #admit(): void {
    const { size } = this;
    while (this.#waiters.size > 0 && this.#inFlight < size) {
      const next = this.#waiters.values().reduce((a, b) => (b.rank < a.rank ? b : a));
      this.#waiters.delete(next);
      this.#inFlight += next.bytes;
      next.admit();
    }
  }
}
