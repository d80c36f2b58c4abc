import { MIB } from '../../shared/bytes.ts';

/** One reading of each measure, by names such as `hub-a heap`. */
export type Sample = Record<string, number>;

export interface Trend {
  measure: string;
  early: number;
  late: number;
  flat: boolean;
}

/** How far each measure may rise: by a share of its early value, or by an amount, whichever is more. */
const ALLOWANCES = {
  rss: { share: 0.1, amount: 0 },
  heap: { share: 0.1, amount: 0 },
  handles: { share: 0, amount: 4 },
  fds: { share: 0, amount: 4 },
  // Most keys are blobs of the last few seconds' changes, and a schedule's own need for them swings by a third.
  keys: { share: 0.4, amount: 0 },
  'lasting-keys': { share: 0, amount: 15 },
  memory: { share: 0.1, amount: 0.25 * MIB },
};

/** Three of the run's sync periods. A blob that no record leads to is collected within two. */
const LASTING_MS = 30_000;

/** Counts the keys that have outlived the collector. A leak of any key adds to them, however busy the moment is. */
export class KeyAges {
  #since: Map<string, number> | undefined;

  countLasting(keys: string[], now: number): number {
    const known = this.#since;
    this.#since = new Map(keys.map((key) => [key, known ? (known.get(key) ?? now) : -Infinity]));
    return [...this.#since.values()].filter((since) => now - since > LASTING_MS).length;
  }
}

function median(samples: Sample[], measure: string): number {
  return samples.map((sample) => sample[measure]).sort((a, b) => a - b)[samples.length >> 1];
}

/** Compares the medians of the second quarter and the last. The first is warm-up. */
export function trendsOf(samples: Sample[]): Trend[] {
  const quarter = samples.length >> 2;
  return Object.keys(samples[0]).map((measure) => {
    const early = median(samples.slice(quarter, 2 * quarter), measure);
    const late = median(samples.slice(-quarter), measure);
    const { share, amount } = ALLOWANCES[measure.split(' ')[1]];
    return { measure, early, late, flat: late - early <= Math.max(share * early, amount) };
  });
}
