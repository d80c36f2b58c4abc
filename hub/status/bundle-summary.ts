import { BY_URGENCY, urgentFirst } from '../../shared/api/states.ts';
import { resolveLimit } from '../../shared/resources/fields.ts';
import type { State } from '../../shared/resources/names.ts';
import type {
  ClusterCounts,
  HistoryEntry,
  PendingApproval,
  RolloutProgress,
  SyncBundleSpec,
} from '../../shared/resources/sync-bundle.ts';
import { clip, listSome, plural } from '../../shared/text.ts';
import type { Phase } from '../bundles/targets.ts';
import { emptyLedger, type Ledger } from '../ledger/ledger.ts';
import type { Placement } from './placement-state.ts';

export interface BundleSummary {
  state: State;
  message: string;
  revision: string;
  pinned?: boolean;
  clusters: ClusterCounts;
  pendingApproval?: PendingApproval;
  rollout?: RolloutProgress;
  history: HistoryEntry[];
  applied: boolean;
  healthy: boolean;
  problems: { cluster: string; state: State; message: string }[];
}

export interface SummaryInput {
  spec: Pick<SyncBundleSpec, 'suspend' | 'maxUnknown' | 'className'>;
  phase: Phase;
  ledger: Pick<Ledger, 'current' | 'history' | 'pin'>;
  placements: readonly Placement[];
  /** Why the hub cannot act on the bundle as it is now. */
  obstacle?: { state: State; message: string };
  awaiting?: PendingApproval;
  progress?: RolloutProgress;
  notes: readonly string[];
}

const MAX_PROBLEMS = 5;
const NOT_READY = BY_URGENCY.filter((state) => state !== 'Ready');

/** A bundle in a few bounded fields, however many clusters and failing objects it has. */
export function summarize(input: SummaryInput): BundleSummary {
  const { ledger, placements, spec } = input;
  const selected = placements.filter((placement) => placement.selected);
  const byState = Map.groupBy(selected, ({ state }) => state);
  const count = (state: State) => byState.get(state)?.length ?? 0;
  const [ready, failed, unknown] = [count('Ready'), count('Failed') + count('Drifted'), count('Unknown')];
  const clusters = {
    selected: selected.length,
    ready,
    progressing: selected.length - ready - failed - unknown,
    failed,
    unknown,
  };
  const passedOver =
    unknown < selected.length && unknown <= resolveLimit(spec.maxUnknown, selected.length) ? unknown : 0;
  const everywhere = (holds: (placement: Placement) => boolean) =>
    selected.length > 0 && selected.filter(holds).length + passedOver === selected.length;

  const leaving = placements.filter((placement) => !placement.selected);
  const notes = [...input.notes];
  if (passedOver > 0) notes.unshift(`${plural(passedOver, 'silent cluster')} passed over`);
  if (ledger.pin && !ledger.pin.cause)
    notes.unshift(
      `rolled back to ${ledger.pin.revision} until the sources change, or a rollback to ${ledger.pin.against}`,
    );
  if (input.phase === 'active' && leaving.length > 0)
    notes.push(`still to leave ${listSome(leaving.map(({ cluster }) => cluster))}`);
  // Such as objects that were dropped and stay.
  const remarks = byState.get('Ready')?.filter(({ message }) => message !== '') ?? [];
  if (remarks.length > 0) notes.push(firstOf(remarks));
  const worst = NOT_READY.find((state) => count(state) > 0 && (state !== 'Unknown' || passedOver === 0));
  const { state, message } = verdict(input, clusters, (worst && byState.get(worst)) || [], leaving);

  const troubled = [
    ...NOT_READY.flatMap((each) => byState.get(each)?.slice(0, MAX_PROBLEMS) ?? []),
    ...leaving.slice(0, MAX_PROBLEMS),
  ];
  const current = !input.obstacle && !input.awaiting;
  return {
    state,
    message: clip([message, ...notes].join('; '), 1000),
    revision: ledger.current,
    pinned: ledger.pin && true,
    clusters,
    pendingApproval: input.awaiting,
    rollout: input.progress && { ...input.progress, message: clip(input.progress.message, 400) },
    history: ledger.history,
    applied: current && everywhere(({ applied }) => applied),
    healthy: everywhere(({ healthy }) => healthy),
    problems: troubled
      .slice(0, MAX_PROBLEMS)
      .map(({ cluster, state, message }) => ({ cluster, state, message: clip(message, 300) })),
  };
}

function firstOf([first, ...others]: readonly Placement[]): string {
  return `cluster ${first?.cluster}${others.length > 0 ? ` (and ${others.length} more)` : ''}: ${first?.message}`;
}

function verdict(
  { spec, phase, ledger, obstacle, awaiting, progress }: SummaryInput,
  clusters: ClusterCounts,
  worst: readonly Placement[],
  leaving: readonly Placement[],
): { state: State; message: string } {
  const approval = awaiting && {
    state: 'AwaitingApproval' as const,
    message: `${phase === 'deleting' ? 'its deletion ' : ''}awaits approval ${awaiting.id}: ${awaiting.summary}`,
  };
  if (phase !== 'active') {
    const what = phase === 'deleting' ? 'its deletion' : `its handover to class ${spec.className}`;
    const blocking = urgentFirst(leaving);
    const message = blocking.length > 0 ? `${what} waits for ${firstOf(blocking)}` : `${what} is done on every cluster`;
    const stuck = blocking.find(({ state }) => state === 'Failed' || state === 'Suspended');
    return approval ?? { state: stuck?.state ?? 'Progressing', message };
  }
  if (spec.suspend) {
    const health = worst[0] && worst[0].state !== 'Suspended' ? `; ${firstOf(worst)}` : '';
    return { state: 'Suspended', message: `updates, pruning and drift repair are stopped${health}` };
  }
  if (obstacle) return obstacle;
  if (ledger.pin?.cause)
    return { state: 'Failed', message: `${ledger.pin.cause}; rolled back to ${ledger.pin.revision}` };
  if (approval) return approval;
  if (progress?.phase === 'Halted')
    return { state: 'Failed', message: `revision ${ledger.current} ${progress.message}; the rollout has halted` };
  if (clusters.selected === 0)
    return { state: 'Pending', message: 'it selects no cluster; `spokesync clusters -o wide` shows their labels' };
  const state = worst[0]?.state;
  if (progress?.phase === 'Running') {
    if (state === 'Failed' || state === 'Drifted' || state === 'Unknown')
      return { state, message: `${firstOf(worst)}; ${progress.message}` };
    return {
      state: progress.stages.some((stage) => stage.state === 'Blocked') ? 'Pending' : 'Progressing',
      message: progress.message,
    };
  }
  if (state) return { state, message: firstOf(worst) };
  return { state: 'Ready', message: `healthy on ${plural(clusters.ready, 'cluster')}` };
}

/** For a bundle that gets no pass. */
export function summarizeObstacle(
  spec: SummaryInput['spec'],
  obstacle: NonNullable<SummaryInput['obstacle']>,
  ledger = emptyLedger(),
): BundleSummary {
  return summarize({ spec: { ...spec, suspend: false }, phase: 'active', ledger, placements: [], obstacle, notes: [] });
}
