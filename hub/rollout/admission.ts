import { shortDigest } from '../../shared/digest.ts';
import type { PendingApproval } from '../../shared/resources/sync-bundle.ts';
import { formatTime } from '../../shared/time.ts';
import { type Ledger, type Member, type Shape, setOutcome } from '../ledger/ledger.ts';
import { prunedBetween, sizeOf } from '../placement/shapes.ts';
import { charge, type Deletion, describeDeletions, forgetCharges, overBudget } from './budget.ts';
import type { PlanCluster, PlanInput } from './plan-input.ts';
import { spareFor } from './spare.ts';

export interface Admission {
  awaiting?: PendingApproval;
  approvalUsed: boolean;
}

/** Lets the target revision, new renderings and removals through the deletion budget: all of them, or none. */
export function admit(ledger: Ledger, input: PlanInput): Admission {
  const { target, now, clusters } = input;
  if (ledger.pin?.cause && target !== ledger.current) admitRollback(ledger, input);

  const deletions = deletionsOf(ledger, input);
  const excess = overBudget(deletions, ledger, input.spec.deletionBudget);
  if (excess) {
    const id = shortDigest([
      target,
      deletions.map(({ cluster, effect, pruned }) => [cluster, effect, digestOnce(pruned)]),
    ]);
    if (input.approval !== id) {
      return {
        awaiting: { id, summary: `${describeDeletions(deletions)}. Needs approval: ${excess}` },
        approvalUsed: false,
      };
    }
    forgetCharges(ledger, now, () => true);
  } else {
    charge(ledger, deletions, now);
  }

  admitContent(ledger, input);
  for (const { name, wish } of clusters) {
    const member = ledger.members.get(name);
    if (wish === 'delete' && member && !member.leaving)
      ledger.members.set(name, { ...member, leaving: { action: 'delete', at: now } });
  }
  return { approvalUsed: excess !== undefined };
}

const digests = new WeakMap<readonly string[], string>();

function digestOnce(pruned: readonly string[]): string {
  const digest = digests.get(pruned) ?? shortDigest(pruned);
  digests.set(pruned, digest);
  return digest;
}

interface ShapeChange {
  held: number;
  pruned: string[];
  empties: boolean;
}

/** What `cleared` lacks has been through the budget already, and what it keeps is spared. */
function shapeChange(from: Shape, to: Shape | undefined, cleared: Shape): ShapeChange {
  const atStake = new Set(cleared.prunable);
  const pruned = prunedBetween(from, to).filter((identity) => atStake.has(identity));
  return { held: sizeOf(from), pruned, empties: to !== undefined && sizeOf(to) === 0 };
}

function deletionsOf(ledger: Ledger, { clusters, target }: PlanInput): Deletion[] {
  // Many clusters make the same change, so each is worked out once.
  const changes = new Map<string, ShapeChange>();
  const between = (held: string, to: Shape | undefined, cleared?: string) => {
    const from = ledger.shapes.get(held);
    if (!from || (to && (to.id === held || to.id === cleared))) return undefined;
    const key = `${held} ${to?.id} ${cleared}`;
    const change = changes.get(key) ?? shapeChange(from, to, ledger.shapes.get(cleared ?? held) ?? from);
    changes.set(key, change);
    return change;
  };
  const deletionOn = ({ name, wish, shapeAt }: PlanCluster): Deletion | undefined => {
    const member = ledger.members.get(name);
    if (!member || member.leaving) return undefined;
    if (wish === 'delete') {
      const all = between(member.shape, undefined);
      return all?.pruned.length ? { cluster: name, held: all.held, pruned: all.pruned, effect: 'leaves' } : undefined;
    }
    if (wish !== 'hold') return undefined;
    // Its labels or values can change what it holds now, as well as what it is going to get.
    const goal = shapeAt(target);
    const present = member.revision === target ? undefined : shapeAt(member.revision);
    const both = [goal && between(member.shape, goal, member.next), present && between(member.shape, present)];
    const [worst] = both.filter((change) => change !== undefined).sort((a, b) => b.pruned.length - a.pruned.length);
    const empties = both.some((change) => change?.empties);
    if (!worst || (worst.pruned.length === 0 && !empties)) return undefined;
    return { cluster: name, held: worst.held, pruned: worst.pruned, effect: empties ? 'empties' : 'prunes' };
  };
  return clusters.map(deletionOn).filter((deletion) => deletion !== undefined);
}

function admitContent(ledger: Ledger, { target, clusters, now }: PlanInput): void {
  if (target !== ledger.current) beginRevision(ledger, target, now);
  for (const { name, wish, shapeAt } of clusters) {
    const member = ledger.members.get(name);
    if (!member || wish !== 'hold') continue;
    clear(ledger, name, member, shapeAt(member.revision), shapeAt(target));
  }
}

/** An automatic rollback takes away what the failed revision brought without waiting for anyone, and nothing else. */
function admitRollback(ledger: Ledger, { target, clusters, now }: PlanInput): void {
  beginRevision(ledger, target, now);
  for (const { name, wish, shapeAt } of clusters) {
    const member = ledger.members.get(name);
    if (!member || wish !== 'hold') continue;
    const held = ledger.shapes.get(member.shape);
    // Where its labels or values have changed what it should hold, the budget has yet to have its say.
    const isExempt = member.revision !== target && shapeAt(member.revision)?.id === member.shape;
    clear(ledger, name, member, held, isExempt ? shapeAt(target) : held);
  }
}

/** Notes the shapes that a member may be given, now and when the rollout reaches it. */
function clear(ledger: Ledger, cluster: string, member: Member, present?: Shape, goal?: Shape): void {
  for (const each of [present, goal]) if (each) ledger.shapes.set(each.id, each);
  const shape = present?.id ?? member.shape;
  const cleared = goal ? goal.id : member.next;
  const next = cleared === shape ? undefined : cleared;
  if (shape === member.shape && next === member.next) return;
  ledger.members.set(cluster, { ...member, shape, next, spare: goal ? spareFor(ledger, member, goal) : member.spare });
}

function beginRevision(ledger: Ledger, revision: string, now: number): void {
  if (ledger.rollout && !ledger.rollout.failure) setOutcome(ledger, ledger.pin ? 'RolledBack' : 'Superseded');
  const entry = { revision, time: formatTime(now), outcome: 'InProgress' as const };
  ledger.history = [entry, ...ledger.history.filter((each) => each.revision !== revision)];
  ledger.current = revision;
  ledger.rollout = { startedAt: now, done: [], approved: [] };
  if (ledger.promoted !== revision) ledger.promoted = undefined;
}
