import type { Ledger, Member, Shape } from '../ledger/ledger.ts';

const prunableSets = new WeakMap<Shape, Set<string>>();

function isPrunable(shape: Shape | undefined, identity: string): boolean {
  if (!shape) return false;
  const prunable = prunableSets.get(shape) ?? new Set(shape.prunable);
  prunableSets.set(shape, prunable);
  return prunable.has(identity);
}

/**
 * One revision marks an object to be kept, and the next drops it. A cluster that never gets the first would prune the
 * object by the rule that it has stored, so its records name such objects until it has caught up.
 */
export function spareFor(ledger: Ledger, member: Member, goal: Shape): string[] | undefined {
  const held = [member.shape, member.next].map((id) => ledger.shapes.get(id ?? ''));
  const protectedNow = goal.kept.filter((identity) => held.some((shape) => isPrunable(shape, identity)));
  const spare = [...new Set([...(member.spare ?? []), ...protectedNow])].filter(
    (identity) => !isPrunable(goal, identity),
  );
  return spare.length > 0 ? spare : undefined;
}
