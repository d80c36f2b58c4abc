import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 10;

/** Keeps a long computation from starving probes and lease renewals. */
export class Pacer {
  #sliceEnd = performance.now() + SLICE_MS;
  #lastTurn: Promise<void> = Promise.resolve();

  get due(): boolean {
    return performance.now() >= this.#sliceEnd;
  }

  /** Yields to the event loop if the current time slice is used up. Tasks that share a pacer go on one to a turn. */
  async breathe(): Promise<void> {
    if (!this.due) return;
    this.#lastTurn = this.#lastTurn.then(() => setImmediate());
    await this.#lastTurn;
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}
