import type { Values } from './sample.ts';

/** The generated values of one bundle on one cluster. What was made from it is void once another takes its place. */
export interface Keeper {
  /**
   * Resolves with the values once `isEnough` holds of what is stored. The leader stores `additions` for that; any other
   * replica throws a `RenderPending`. A preview's keeper gives what there is.
   */
  complete(isEnough: (values: Values) => boolean, additions: (values: Values) => Promise<Values>): Promise<Values>;
}

export const NO_VALUES: Keeper = { complete: async () => new Map() };
