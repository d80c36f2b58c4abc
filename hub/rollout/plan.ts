import { shortDigest } from '../../shared/digest.ts';
import type { PendingApproval, RolloutProgress } from '../../shared/resources/sync-bundle.ts';
import { clip, listSome, plural } from '../../shared/text.ts';
import { remembers } from '../../shared/wire/sequence.ts';
import { type Ledger, namedRevisions } from '../ledger/ledger.ts';
import { advanceLineage, rememberStamps } from '../ledger/lineage.ts';
import { type Admission, admit } from './admission.ts';
import { type Advance, advance, setTimers } from './advance.ts';
import { forgetCharges } from './budget.ts';
import type { Observation, PlanInput } from './plan-input.ts';

const MAX_FORMER_MEMBERS = 1000;

export interface Plan {
  awaiting?: PendingApproval;
  approvalUsed: boolean;
  progress?: RolloutProgress;
}

/** Decides what each cluster is to hold, by changing the draft. It reads no clock and does no I/O. */
export function plan(ledger: Ledger, input: PlanInput): Plan {
  const { spec, clusters, now } = input;
  const shapesBefore = new Map([...ledger.members].map(([cluster, { shape }]) => [cluster, shape]));
  settleRegistrations(ledger, input);
  settleMembers(ledger, input);
  const caughtUp = new Set(clusters.filter(({ observed }) => hasCaughtUp(ledger, observed)).map(({ name }) => name));
  forgetCharges(ledger, now - input.deletionWindow, (cluster) => caughtUp.has(cluster));

  let admission: Admission = { approvalUsed: false };
  let step: Advance = { approvalUsed: false };
  if (spec.suspend) {
    for (const cluster of ledger.members.keys()) setTimers(ledger, cluster, undefined, undefined);
    if (ledger.rollout) ledger.rollout = { ...ledger.rollout, healthySince: undefined };
  } else {
    admission = admit(ledger, input);
    if (ledger.current) step = advance(ledger, input);
  }
  const confirmation = confirmForgotten(ledger, input);

  if (ledger.members.entries().some(([cluster, { shape }]) => shapesBefore.get(cluster) !== shape)) {
    ledger.lineage = advanceLineage(ledger.lineage, input.epoch, !confirmation.awaiting);
  }
  trim(ledger, spec.revisionHistoryLimit);
  const { cause } = ledger.pin ?? {};
  return {
    awaiting: admission.awaiting ?? confirmation.awaiting ?? step.awaiting,
    approvalUsed: admission.approvalUsed || confirmation.approvalUsed || step.approvalUsed,
    progress: step.progress && cause ? { ...step.progress, phase: 'RolledBack', message: cause } : step.progress,
  };
}

function hasCaughtUp(ledger: Ledger, { revision, health }: Observation): boolean {
  return revision === ledger.current && health !== 'silent';
}

/** An unregistered cluster keeps its workloads, and nothing waits for it. */
function settleRegistrations(ledger: Ledger, { clusters }: PlanInput): void {
  const former = new Map(ledger.former);
  const registered = new Set(clusters.map(({ name }) => name));
  for (const [cluster, { revision, shape, spare }] of ledger.members) {
    if (registered.has(cluster)) continue;
    ledger.members.delete(cluster);
    former.set(cluster, { revision, shape, spare });
  }
  for (const { name, wish, shapeAt } of former.size > 0 ? clusters : []) {
    const member = former.get(name);
    const revision = ledger.good ?? ledger.current;
    if (!member || wish !== 'hold' || !(shapeAt(revision) ?? shapeAt(ledger.current))) continue;
    former.delete(name);
    ledger.members.set(name, { ...member, revision });
  }
  ledger.former = former.size > 0 ? [...former].slice(-MAX_FORMER_MEMBERS) : undefined;
}

/** The changes of membership that need no budget. */
function settleMembers(ledger: Ledger, { clusters, now }: PlanInput): void {
  for (const { name, wish, observed } of clusters) {
    const member = ledger.members.get(name);
    if (!member) continue;
    if (member.leaving && observed.removed) {
      ledger.members.delete(name);
    } else if (member.leaving && wish === 'hold') {
      ledger.members.set(name, { ...member, leaving: undefined });
    } else if ((wish === 'orphan' || wish === 'frozen') && member.leaving?.action === 'delete') {
      ledger.members.set(name, { ...member, leaving: { action: 'orphan', at: now } });
    } else if ((wish === 'orphan' || wish === 'drain') && !member.leaving) {
      ledger.members.set(name, { ...member, leaving: { action: wish === 'drain' ? 'delete' : 'orphan', at: now } });
    } else if (member.spare && !member.leaving && member.revision === ledger.current && hasCaughtUp(ledger, observed)) {
      ledger.members.set(name, { ...member, spare: undefined });
    }
  }
}

/** Objects that agents hold from a time that this ledger does not know are pruned only on approval. */
function confirmForgotten(ledger: Ledger, { clusters, approval }: PlanInput): Admission {
  const holders = clusters.flatMap(({ name, observed: { unconfirmed } }) =>
    unconfirmed?.stamps.some((stamp) => !remembers(ledger.lineage, stamp)) ? [{ name, ...unconfirmed }] : [],
  );
  if (holders.length === 0) return { approvalUsed: false };
  const id = shortDigest([ledger.current, holders]);
  if (approval === id) {
    ledger.lineage = rememberStamps(
      ledger.lineage,
      holders.flatMap(({ stamps }) => stamps),
    );
    ledger.confirmations++;
    return { approvalUsed: true };
  }
  const objects = [...new Set(holders.flatMap((holder) => holder.objects))];
  const where = `${plural(holders.length, 'cluster')} (${listSome(
    holders.map(({ name }) => name),
    8,
  )})`;
  const what = clip(`Prunes ${plural(objects.length, 'object')} from ${where}: ${listSome(objects, 12)}`, 900);
  const why = 'the hub has no record of sending them, as after a restore from a backup';
  return { awaiting: { id, summary: `${what}. Needs approval: ${why}` }, approvalUsed: false };
}

function trim(ledger: Ledger, limit: number): void {
  const named = namedRevisions(ledger);
  ledger.history = ledger.history.filter(({ revision }, index) => index <= limit || named.has(revision));
  const used = new Set<string | undefined>();
  for (const { shape, next } of ledger.members.values()) used.add(shape).add(next);
  for (const [, { shape }] of ledger.former ?? []) used.add(shape);
  for (const id of ledger.shapes.keys()) if (!used.has(id)) ledger.shapes.delete(id);
}
