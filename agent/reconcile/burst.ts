import { keepHeapSmall } from '../../shared/runtime/heap.ts';

/** Assignments that come closer together than this are one burst. */
const GAP_MS = 100;
const MAX_HOLD_MS = 3000;

/** When many bundles arrive at once, their objects go first: storing and announcing the results waits for a lull. */
export class Burst {
  readonly #resume: (bundle: string) => void;
  /** Assigned, and not yet through a first pass. */
  readonly #waiting = new Set<string>();
  readonly #held = new Set<string>();
  readonly #released = new Set<string>();
  #last = { bundle: '', at: -Infinity };
  #busyUntil = 0;
  #heldSince = 0;

  constructor(resume: (bundle: string) => void) {
    this.#resume = resume;
  }

  assigned(bundle: string): void {
    const at = performance.now();
    if (bundle !== this.#last.bundle && at - this.#last.at < GAP_MS) this.#busyUntil = at + GAP_MS;
    this.#last = { bundle, at };
    this.#waiting.add(bundle);
  }

  attempted(bundle: string): void {
    this.#waiting.delete(bundle);
  }

  /** Whether the bundle's bookkeeping is to wait. If so, it is resumed later, and not held again then. */
  holds(bundle: string): boolean {
    if (this.#released.delete(bundle) || !this.#isBusy()) return false;
    if (this.#held.size === 0) {
      this.#heldSince = performance.now();
      keepHeapSmall(false);
      this.#releaseAtLull();
    }
    this.#held.add(bundle);
    return true;
  }

  #isBusy(): boolean {
    return this.#waiting.size > 0 || performance.now() < this.#busyUntil;
  }

  #releaseAtLull(): void {
    const check = () => {
      if (this.#isBusy() && performance.now() - this.#heldSince < MAX_HOLD_MS) return this.#releaseAtLull();
      for (const bundle of this.#held) {
        this.#released.add(bundle);
        this.#resume(bundle);
      }
      this.#held.clear();
      keepHeapSmall(true);
    };
    setTimeout(check, GAP_MS / 2).unref();
  }
}
