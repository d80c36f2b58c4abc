import { firstOpening } from '../../shared/api/wording.ts';
import type { SyncBundle, WindowWait } from '../../shared/resources/sync-bundle.ts';
import type { Closure } from '../../shared/resources/target-cluster.ts';
import type { DesiredByCluster } from '../delivery/delivery.ts';
import type { DesiredRecord } from '../delivery/record.ts';
import type { Cluster } from '../registry/cluster.ts';
import type { Ledger, Member } from '../rollout/ledger.ts';
import { isSelected } from '../rollout/plan-input.ts';
import { stageOf } from '../rollout/stages.ts';
import { passesWindows } from '../rollout/window-passes.ts';
import type { PlannedPlacement } from './bundle-plan.ts';
import { DesiredRecords } from './desired-records.ts';
import { heldRecord, isLatest } from './held-records.ts';
import type { Traffic } from './observe.ts';
import type { Renderings } from './renderings.ts';
import type { Target } from './targets.ts';

interface Planned {
  key: string;
  bundle: SyncBundle;
  ledger: Ledger;
  latest: string | undefined;
  targets: readonly Target[];
  renderings: Renderings;
  failures?: ReadonlyMap<string, string>;
}

interface Sending {
  record?: DesiredRecord;
  withheld?: boolean;
  closed?: Closure;
}

const isAlike = (a: PlannedPlacement, b: PlannedPlacement) =>
  a.presence === b.presence &&
  a.membership === b.membership &&
  a.digest === b.digest &&
  a.renderError === b.renderError &&
  a.rolloutFailure === b.rolloutFailure &&
  a.renderWait === b.renderWait &&
  a.withheld === b.withheld &&
  a.closed === b.closed &&
  a.stage === b.stage;

const membershipOf = (member: Member | undefined) => member && (member.leaving ? 'leaving' : 'staying');

/** Turns a planned ledger into each member's record, and into what status needs to know of each cluster. */
export function place(
  traffic: Traffic,
  { key, bundle, ledger, latest, targets, renderings, failures }: Planned,
): { desired: DesiredByCluster; withdrawn: Cluster[]; placements: Map<string, PlannedPlacement> } {
  const { records, observed } = traffic;
  const { spec } = bundle;
  const make = new DesiredRecords(ledger, bundle);
  // A hub that was restored from a backup can find clusters on a revision that it has never heard of. Unless the
  // sources or a person say what is right, it must not take them back to the last revision that it knows.
  const isUnsure = latest !== ledger.current && !ledger.pin;
  const holdsUnknownRevision = (cluster: Cluster) => {
    const held = records.get(key, cluster)?.desired.revision ?? observed.get(key, cluster)?.revision;
    return held !== undefined && !ledger.history.some(({ revision }) => revision === held);
  };
  const recordFor = (target: Target, member: Member): Sending => {
    const { cluster } = target;
    if (member.leaving) return { record: make.remove(target, member, member.leaving) };
    const rendering = renderings.find(member.revision, cluster.name);
    if (rendering?.inventory.id === member.inventory && !(isUnsure && holdsUnknownRevision(cluster)))
      return { record: make.apply(target, member, rendering) };
    return { record: withheldRecord(target, member), withheld: true };
  };
  const withheldRecord = (target: Target, member: Member): DesiredRecord | undefined => {
    const { cluster } = target;
    const standing = records.get(key, cluster)?.desired;
    // A record that the agent has gone past is stale, and must not get a new sequence.
    if (!standing || records.sequenceAhead(key, cluster)) return undefined;
    if (standing.action !== 'apply') return standing.action === 'delete' ? make.calledOff(standing) : undefined;
    return isLatest(traffic, key, cluster, standing) ? make.keep(target, member, standing) : undefined;
  };

  const withdrawn: Cluster[] = [];
  const withinWindows = (target: Target, member: Member | undefined): Sending => {
    const { cluster, presence } = target;
    const { closed, resource } = cluster;
    const wanted = member ? recordFor(target, member) : {};
    // Orphaning changes no workload.
    const passes = member?.leaving ? member.leaving.action === 'orphan' : passesWindows(ledger, cluster.name);
    if (passes || !resource.spec.windows?.length) return wanted;
    const { record, lags } = heldRecord(traffic, key, cluster, wanted.record);
    if (!closed) {
      // A change that came during a suspension would land when that is lifted, which may be outside the windows. It goes
      // out only where the agent has something to suspend, and the hub no other record to say so with.
      const isNew = !records.get(key, cluster) && !observed.get(key, cluster);
      return wanted.record?.suspend && lags && (record || isNew) ? { record, withheld: true } : wanted;
    }
    if (member && !record && records.isLoaded(cluster) && !records.isTaken(key, cluster)) withdrawn.push(cluster);
    const isBehind = presence === 'present' && ledger.current !== '' && member?.revision !== ledger.current;
    // A halted rollout will not reach the cluster when it opens.
    const waits = (isBehind && !failures) || (member !== undefined && lags);
    return { record, withheld: wanted.withheld || (member && lags), closed: waits ? closed : undefined };
  };

  const desired = new Map<Cluster, DesiredRecord>();
  const placements = new Map<string, PlannedPlacement>();
  let previous: PlannedPlacement | undefined;
  for (const target of targets) {
    const { cluster, presence } = target;
    const member = ledger.members.get(cluster.name);
    if (!member && !isSelected(presence)) continue;
    const { record, withheld, closed } = withinWindows(target, member);
    if (record) desired.set(cluster, record);
    const placement: PlannedPlacement = {
      presence,
      membership: membershipOf(member),
      digest: record?.digest,
      renderError: renderings.errorOf(member?.revision ?? ledger.current, cluster.name),
      rolloutFailure: failures?.get(cluster.name),
      renderWait: renderings.waitOf(member?.revision ?? ledger.current, cluster.name),
      withheld,
      closed,
      stage: spec.rollout && stageOf(spec.rollout, cluster.resource.metadata.labels ?? {}).name,
    };
    if (!previous || !isAlike(previous, placement)) previous = placement;
    placements.set(cluster.name, previous);
  }
  return { desired, withdrawn, placements };
}

export function windowWaitOf(placements: ReadonlyMap<string, PlannedPlacement>): WindowWait | undefined {
  const closures = [...placements.values()].flatMap(({ closed }) => closed ?? []);
  return closures.length > 0 ? { clusters: closures.length, opensAt: firstOpening(closures) } : undefined;
}

/** The placements of a bundle that cannot be planned: each member is judged by the record that it has. */
export function placementsInLedger(
  { members }: Ledger,
  digestOn: (cluster: string) => string | undefined,
): Map<string, PlannedPlacement> {
  const placements = new Map<string, PlannedPlacement>();
  for (const [name, member] of members) {
    const presence = member.leaving?.action ?? 'present';
    placements.set(name, { presence, membership: membershipOf(member), digest: digestOn(name) });
  }
  return placements;
}
