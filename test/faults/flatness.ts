/** One reading of each measure, by names such as `hub-a heap`. */
export type Sample = Record<string, number>;

export interface Trend {
  measure: string;
  early: number;
  late: number;
  flat: boolean;
}

const MiB = 2 ** 20;

/** How far each measure may rise: by a share of its early value, or by an amount, whichever is more. */
const ALLOWANCES = {
  rss: { share: 0.1, amount: 0 },
  heap: { share: 0.1, amount: 0 },
  handles: { share: 0, amount: 4 },
  fds: { share: 0, amount: 4 },
  keys: { share: 0.15, amount: 0 },
  memory: { share: 0.1, amount: 0.25 * MiB },
};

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
