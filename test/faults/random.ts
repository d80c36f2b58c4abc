import { hash } from 'node:crypto';

/** The same seed gives the same draws, on any machine. */
export class Random {
  readonly #seed: number;
  #draws = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** From `low` to `high`, both included. */
  between(low: number, high: number): number {
    const draw = hash('sha256', `${this.#seed}:${this.#draws++}`, 'buffer').readUInt32BE();
    return low + (draw % (high - low + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  weighted<Key extends string>(weights: Record<Key, number>): Key {
    return this.pick(Object.entries<number>(weights).flatMap(([key, weight]) => Array(weight).fill(key)));
  }
}
