import { describeObject } from '../../shared/kube/objects.ts';
import type { Outcome } from '../../shared/wire/bundle.ts';
import type { Member } from '../ledger/ledger.ts';
import type { Observation } from '../rollout/plan-input.ts';
import type { Orders } from './orders.ts';
import type { Target } from './targets.ts';

function healthOf({ state, applied, healthy }: Outcome): Observation['health'] {
  if (state === 'Failed') return 'failed';
  if (state === 'Held' || state === 'Suspended' || state === 'Unknown') return 'silent';
  const settled = state === 'Ready' || ((state === 'Drifted' || state === 'AwaitingApproval') && applied && healthy);
  return settled ? 'ready' : 'progressing';
}

function hasLeft(bundle: string, target: Target, member: Member | undefined, orders: Orders): boolean {
  if (!member?.leaving) return false;
  const { link, rights } = target;
  const { digest } = orders.remove(target, member, member.leaving);
  const record = link.records.get(bundle);
  // A tenant that has been withdrawn is not kept waiting for a silent cluster, which finds the record when it returns.
  if (!rights && !link.connected && (!link.channel || record?.order.digest === digest)) return true;
  const report = link.reports.get(bundle);
  return (
    report?.outcome.removed === true && report.digest === digest && (!record || link.answerTo(bundle) !== undefined)
  );
}

export function observe(
  bundle: string,
  target: Target,
  member: Member | undefined,
  orders: Orders,
  renderError?: string,
): Observation {
  const { link } = target;
  const answer = link.answerTo(bundle);
  const outcome = answer?.outcome;
  const silent = !link.connected || link.resource.spec.suspend;
  const waiting = outcome?.objects.filter(({ state }) => state === 'AwaitingApproval');
  return {
    health: silent ? 'silent' : outcome ? healthOf(outcome) : 'progressing',
    revision: answer?.revision,
    cause: renderError ?? outcome?.message ?? 'its agent has not answered',
    heardAt: link.lastSeen ?? 0,
    removed: hasLeft(bundle, target, member, orders),
    unconfirmed: outcome?.unconfirmed && { stamps: outcome.unconfirmed, objects: (waiting ?? []).map(describeObject) },
  };
}
