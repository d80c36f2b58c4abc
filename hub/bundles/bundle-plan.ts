// What a reconcile hands to status. It holds nothing that agents say, so a report changes status without a new plan.

import type { DeletionList } from '../../shared/api/deletions.ts';
import type { State } from '../../shared/resources/names.ts';
import type {
  PendingApproval,
  RolloutProgress,
  SyncBundle,
  SyncBundleStatus,
  WindowWait,
} from '../../shared/resources/sync-bundle.ts';
import type { Closure } from '../../shared/resources/target-cluster.ts';
import type { Mask } from '../revisions/mask.ts';
import type { Ledger } from '../rollout/ledger.ts';
import type { Presence } from '../rollout/plan-input.ts';

/** `handover`: the bundle now names another class, whose hub waits for this one to release the objects. */
export type Phase = 'active' | 'deleting' | 'handover';

export interface Obstacle {
  state: State;
  message: string;
}

/** What is planned for one cluster. Clusters with the same plan may share one. */
export interface PlannedPlacement {
  presence: Presence;
  /** Absent for a cluster that the ledger does not list. */
  membership: 'staying' | 'leaving' | undefined;
  /** Of the record that the cluster should be acting on. */
  digest: string | undefined;
  renderError?: string;
  /** Why the halted rollout counts this cluster as failed, such as a missed deadline. */
  rolloutFailure?: string;
  /** What its rendering waits for, while there is none yet. */
  renderWait?: string;
  /** Its rendering differs from what has been cleared for it, so it keeps what it has. */
  withheld?: boolean;
  /** Set while a change waits for its windows. */
  closed?: Closure;
  stage?: string;
}

export interface BundlePlan {
  bundle: SyncBundle;
  phase: Phase;
  /** The revision that the sources make, if they could be read. */
  latest?: string;
  /** What they make without the clusters' staged labels and values. */
  base?: string;
  /** The commits and chart versions that they were read at, or during a rollback those of the revision in force. */
  sources?: SyncBundleStatus['sources'];
  /** For all that a cluster's agent says about the bundle, which may quote its objects. */
  maskOn?: (cluster: string) => Mask | undefined;
  /** Why the sources could not be read. */
  unread?: Obstacle;
  ledger: Pick<Ledger, 'current' | 'history' | 'pin' | 'rollout'>;
  placements: ReadonlyMap<string, PlannedPlacement>;
  /** Why the bundle's newest state is not on its way to the clusters. */
  obstacle?: Obstacle;
  /** Why no plan could be made or stored. The rest is then what was last known. */
  fault?: Obstacle;
  awaiting?: PendingApproval;
  /** What approving that would delete. Absent when this replica knows of the approval only from status. */
  deletions?: DeletionList;
  progress?: RolloutProgress;
  waitsForWindows?: WindowWait;
  notes: readonly string[];
  /** Every cluster's reports had been read when it was made. */
  informed: boolean;
  /** It is shown by the API, but not written to the resource. */
  unwritten?: boolean;
}

export interface StatusSink {
  update(key: string, plan: BundlePlan): void;
  remove(key: string): void;
  /** Writes the resource's status now, before the hub lets go of the bundle. */
  flush(key: string): Promise<unknown>;
}
