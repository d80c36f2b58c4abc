import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 10;

/** Keeps a long computation from starving probes and lease renewals. */
export class Pacer {
  #sliceEnd = performance.now() + SLICE_MS;

  get due(): boolean {
    return performance.now() >= this.#sliceEnd;
  }

  /** Yields to the event loop if the current time slice is used up. */
  async breathe(): Promise<void> {
    if (!this.due) return;
    await setImmediate();
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}
