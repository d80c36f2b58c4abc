import type { PlacementView } from '../../shared/api/views.ts';
import type { State } from '../../shared/resources/names.ts';
import { formatTime } from '../../shared/time.ts';
import { isSelected, type Target } from '../bundles/targets.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { Member } from '../ledger/ledger.ts';
import { notAdmitted } from '../placement/place.ts';
import type { Order } from '../publishing/order.ts';

/** One bundle on one cluster, with what the bundle's summary needs besides. */
export interface Placement extends PlacementView {
  selected: boolean;
  /** At the revision in force. */
  applied: boolean;
  healthy: boolean;
  /** The bundle merely names a cluster that does not admit it, and holds nothing there. */
  uninvited?: boolean;
}

export interface PlacementFacts {
  target: Target;
  member: Member | undefined;
  /** What the cluster should be acting on. */
  order: Order | undefined;
  renderError: string | undefined;
  /** Its rendering differs from what has been cleared for it, so it keeps what it has. */
  withheld: boolean;
}

interface BundleFacts {
  key: string;
  namespace: string;
  current: string;
  suspend: boolean;
}

export function silenceOf({ lastSeen, channel }: ClusterLink): string {
  if (lastSeen !== undefined) return `its agent was last seen at ${formatTime(lastSeen)}`;
  return channel ? 'its agent has not been heard' : 'its agent has not made contact yet';
}

/** Health counts only from a live agent's answer to the very record that the cluster should have. */
export function placementOf(
  bundle: BundleFacts,
  { target, member, order, renderError, withheld }: PlacementFacts,
): Placement {
  const { link, wish } = target;
  const selected = isSelected(target);
  const found = link.answerTo(bundle.key);
  const answer = link.connected && found?.digest === order?.digest ? found : undefined;
  const atCurrent = answer?.revision === bundle.current && !withheld && !renderError && wish === 'hold';
  const is = (state: State, message: string): Placement => ({
    cluster: link.name,
    state,
    message,
    revision: link.reports.get(bundle.key)?.revision ?? '',
    selected,
    applied: atCurrent && answer.outcome.applied,
    healthy: atCurrent && answer.outcome.healthy,
  });

  if (wish === 'frozen')
    return member
      ? is('Failed', `${notAdmitted(bundle.namespace)}; updates have stopped and nothing was deleted`)
      : { ...is('Failed', notAdmitted(bundle.namespace)), uninvited: true };
  const newer = link.newerRecords.get(bundle.key);
  if (renderError ?? newer) return is('Failed', renderError ?? newer ?? '');
  if (!selected && !member?.leaving) {
    return bundle.suspend
      ? is('Suspended', 'its removal waits until the bundle is resumed')
      : is('AwaitingApproval', 'its removal awaits approval');
  }
  if (!link.connected) return is('Unknown', silenceOf(link));
  const refusal = link.heartbeat?.refused.find((each) => each.bundle === bundle.key && !each.missingContent);
  if (refusal) return is('Failed', refusal.message);
  if (link.resource.spec.suspend && !answer) return is('Suspended', 'the cluster is suspended');
  if (!member)
    return bundle.suspend
      ? is('Suspended', 'the bundle is suspended')
      : is('Pending', bundle.current ? 'waits for its turn in the rollout' : 'there is no revision yet');
  if (!answer)
    return is(
      'Progressing',
      member.leaving ? 'waits for its agent to remove the bundle' : 'waits for its agent to apply the change',
    );

  const { state, message } = answer.outcome;
  if (state !== 'Ready') return is(state, message);
  if (member.leaving) return is('Progressing', 'the bundle is being removed');
  if (withheld) return is('Pending', 'keeps what it has until the change is cleared');
  return atCurrent
    ? is('Ready', message)
    : is('Pending', `healthy at ${answer.revision}; waits for its turn in the rollout`);
}
