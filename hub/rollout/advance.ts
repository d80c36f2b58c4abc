import { parseCappedDuration } from '../../shared/duration.ts';
import { resolveLimit } from '../../shared/resources/fields.ts';
import type { PendingApproval, RolloutProgress, RolloutSpec } from '../../shared/resources/sync-bundle.ts';
import { clip } from '../../shared/text.ts';
import { type Ledger, setOutcome } from '../ledger/ledger.ts';
import type { PlanCluster, PlanInput } from './plan-input.ts';
import { groupByStage, type StageCluster, stepStages } from './stages.ts';

/** How long a cluster may say Failed before the rollout believes it: an apply can fail for a moment. */
const FAILURE_GRACE_MS = 5000;

export interface Advance {
  progress?: RolloutProgress;
  awaiting?: PendingApproval;
  approvalUsed: boolean;
}

/** Gives the revision in force to the clusters whose turn it is, and ends its rollout when that succeeds or fails. */
export function advance(ledger: Ledger, input: PlanInput): Advance {
  const { rollout: spec, maxUnknown } = input.spec;
  const clusters = input.clusters.filter(({ wish }) => wish === 'hold');
  if (spec && ledger.rollout) return advanceStages(ledger, input, spec, clusters);

  if (ledger.rollout) {
    const silent = clusters.filter(({ observed }) => observed.health === 'silent').length;
    const ready = clusters.filter((cluster) => isReady(ledger, cluster)).length;
    if (ready > 0 && ready + silent === clusters.length && silent <= resolveLimit(maxUnknown, clusters.length))
      complete(ledger);
    else if (ledger.rollout.failure) ledger.rollout = { ...ledger.rollout, failure: undefined };
  }
  for (const cluster of clusters) give(ledger, cluster, ledger.current);
  return { progress: spec && completed(ledger, spec, clusters), approvalUsed: false };
}

function isReady(ledger: Ledger, { name, observed, shapeAt }: PlanCluster): boolean {
  const { current, members } = ledger;
  return (
    observed.health === 'ready' &&
    observed.revision === current &&
    members.get(name)?.revision === current &&
    !!shapeAt(current)
  );
}

function complete(ledger: Ledger): void {
  setOutcome(ledger, 'Complete');
  ledger.good = ledger.current;
  ledger.rollout = undefined;
  for (const cluster of ledger.members.keys()) setTimers(ledger, cluster, undefined, undefined);
}

function completed(ledger: Ledger, spec: RolloutSpec, clusters: readonly PlanCluster[]): RolloutProgress {
  const stages = groupByStage(spec, clusters).map((group) => ({
    name: group.stage.name,
    state: 'Done' as const,
    clusters: group.clusters.length,
    updated: group.clusters.filter(({ name }) => ledger.members.get(name)?.revision === ledger.current).length,
    ready: group.clusters.filter((cluster) => isReady(ledger, cluster)).length,
  }));
  return { phase: 'Complete', message: 'every stage is done', stages };
}

/** A member moves only to the shape that the budget has cleared; a newcomer has nothing to lose. */
function give(ledger: Ledger, { name, shapeAt }: PlanCluster, revision: string): void {
  const member = ledger.members.get(name);
  if (member) {
    if (member.revision !== revision)
      ledger.members.set(name, {
        revision,
        shape: member.next ?? member.shape,
        spent: member.spent,
        spare: member.spare,
      });
    return;
  }
  const shape = shapeAt(revision);
  const goal = shapeAt(ledger.current);
  if (!shape) return;
  for (const each of [shape, goal]) if (each) ledger.shapes.set(each.id, each);
  ledger.members.set(name, { revision, shape: shape.id, next: goal?.id === shape.id ? undefined : goal?.id });
}

export function setTimers(ledger: Ledger, cluster: string, unreadySince?: number, failedSince?: number): void {
  const member = ledger.members.get(cluster);
  if (member && (member.unreadySince !== unreadySince || member.failedSince !== failedSince)) {
    ledger.members.set(cluster, { ...member, unreadySince, failedSince });
  }
}

/** Deadlines run on the time at which the agent was last heard, so silence alone never fails a cluster. */
function judge(ledger: Ledger, cluster: PlanCluster, deadline: string, now: number): StageCluster {
  const { name, labels, observed } = cluster;
  const { cause, heardAt } = observed;
  const member = ledger.members.get(name);
  const updated = member?.revision === ledger.current;
  const judged = (health: StageCluster['health'], why = cause) => ({
    name,
    labels,
    updated,
    health,
    cause: why,
    heardAt,
  });
  if (observed.health === 'silent' || !updated || isReady(ledger, cluster)) {
    setTimers(ledger, name, undefined, undefined);
    return judged(observed.health === 'silent' ? 'silent' : updated ? 'ready' : 'progressing');
  }
  if (!cluster.shapeAt(ledger.current)) return judged('failed');
  const answered = observed.revision === ledger.current;
  const unreadySince = member.unreadySince ?? now;
  const failedSince = answered && observed.health === 'failed' ? (member.failedSince ?? now) : undefined;
  setTimers(ledger, name, unreadySince, failedSince);
  if (failedSince !== undefined && heardAt >= failedSince + FAILURE_GRACE_MS) return judged('failed');
  if (heardAt >= unreadySince + parseCappedDuration(deadline))
    return judged('failed', `not healthy within ${deadline}: ${cause}`);
  return judged('progressing');
}

function advanceStages(ledger: Ledger, input: PlanInput, spec: RolloutSpec, clusters: readonly PlanCluster[]): Advance {
  const { current, good, rollout: before } = ledger;
  if (!before) return { approvalUsed: false };
  // A cluster that nothing renders for, as when it lacks a value, fails alone: that says nothing about this revision.
  const takesPart = ({ observed, shapeAt }: PlanCluster) =>
    observed.health === 'silent' ||
    shapeAt(current) !== undefined ||
    (good !== undefined && shapeAt(good) !== undefined);
  const step = stepStages({
    spec,
    revision: current,
    state: before,
    clusters: clusters.filter(takesPart).map((cluster) => judge(ledger, cluster, spec.progressDeadline, input.now)),
    maxUnknown: input.spec.maxUnknown,
    skipGates: ledger.promoted === current,
    approval: input.approval,
    now: input.now,
  });
  const failure = step.state.failure && clip(step.state.failure, 700);
  ledger.rollout = { ...step.state, failure };

  const due = new Set(step.update);
  for (const cluster of clusters) {
    if (due.has(cluster.name) || step.progress.phase === 'Complete') give(ledger, cluster, current);
    else if (good && !ledger.members.has(cluster.name)) give(ledger, cluster, good);
  }

  if (step.progress.phase === 'Complete') complete(ledger);
  if (failure && !before.failure) {
    const rollsBack = spec.onFailure === 'Rollback' && good !== undefined && good !== current;
    setOutcome(ledger, rollsBack ? 'RolledBack' : 'Failed');
    if (rollsBack) {
      ledger.pin = { revision: good, against: current, cause: `revision ${current} ${failure}` };
      ledger.promoted = good;
    }
  }
  return { progress: step.progress, awaiting: step.awaiting, approvalUsed: step.approvalUsed };
}
