import type { SyncBundleSpec } from '../../shared/resources/sync-bundle.ts';
import type { Sequence } from '../../shared/wire/sequence.ts';
import type { Shape } from '../ledger/ledger.ts';

/** What a cluster says about the bundle, as far as decisions depend on it. */
export interface Observation {
  /** `silent` also covers a cluster that is held or suspended: it neither opens a gate nor fails a rollout. */
  health: 'ready' | 'progressing' | 'failed' | 'silent';
  /** The revision that `health` is about; absent until the agent has answered the latest record. */
  revision?: string;
  cause: string;
  heardAt: number;
  /** It has finished the removal that it was last sent. */
  removed: boolean;
  /** Dropped objects that it keeps because the ledger does not remember them. */
  unconfirmed?: { stamps: readonly Sequence[]; objects: readonly string[] };
}

/**
 * - `hold`: it should hold the bundle.
 * - `frozen`: it is selected, but is to be sent nothing new.
 * - `delete` and `orphan`: it should no longer hold it.
 * - `drain`: as `delete`, but asked for by name, so outside the budget.
 */
export type Wish = 'hold' | 'frozen' | 'delete' | 'orphan' | 'drain';

export interface PlanCluster {
  name: string;
  labels: Readonly<Record<string, string>>;
  wish: Wish;
  observed: Observation;
  /** Undefined when that revision does not render for this cluster, or the cluster cannot be published to yet. */
  shapeAt: (revision: string) => Shape | undefined;
}

export interface PlanInput {
  spec: Pick<SyncBundleSpec, 'deletionBudget' | 'maxUnknown' | 'suspend' | 'revisionHistoryLimit' | 'rollout'>;
  /** The revision that should be in force. */
  target: string;
  /** The registered clusters that are selected or are members, sorted by name. */
  clusters: readonly PlanCluster[];
  /** The id that a person has approved. */
  approval?: string;
  deletionWindow: number;
  epoch: number;
  now: number;
}
