import { ANNOTATIONS } from '../../shared/resources/names.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { listSome, plural } from '../../shared/text.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { notAdmitted, type Rights, rightsOn, selector } from '../placement/place.ts';
import type { Wish } from '../rollout/plan-input.ts';

/** `handover`: the bundle now names another class, whose hub waits for this one to release the objects. */
export type Phase = 'active' | 'deleting' | 'handover';

/** A cluster that the bundle is placed on, or has yet to leave. */
export interface Target {
  link: ClusterLink;
  /** The cluster as it was when it was selected. Rendering with later labels could send what neither version asks for. */
  cluster: TargetCluster;
  wish: Wish;
  rights: Rights | undefined;
}

export function targetsOf(
  { metadata, spec }: SyncBundle,
  phase: Phase,
  ledger: Ledger | undefined,
  links: readonly ClusterLink[],
): { targets: Target[]; notes: string[] } {
  const select = selector(phase === 'active' ? spec.placement : undefined);
  const unregistered = new Set(phase === 'active' ? spec.placement?.clusterNames : []);
  const targets: Target[] = [];
  const refusing: string[] = [];
  for (const link of links) {
    const { resource, name } = link;
    if (resource.metadata.deletionTimestamp) continue;
    unregistered.delete(name);
    const leave = leaveRequest(link);
    const selection = leave ? undefined : select(resource);
    const member = ledger?.members.get(name);
    if (!selection && !member) continue;
    const rights = rightsOn(resource, metadata.namespace);
    if (!selection) {
      const orphans = !rights || phase === 'handover' || spec.deletionPolicy === 'Orphan' || leave === 'orphan';
      targets.push({ link, cluster: resource, rights, wish: orphans ? 'orphan' : leave ? 'drain' : 'delete' });
    } else if (rights || member || selection === 'named') {
      targets.push({ link, cluster: resource, rights, wish: rights ? 'hold' : 'frozen' });
    } else {
      refusing.push(name);
    }
  }
  const notes = [];
  if (refusing.length > 0) {
    notes.push(
      `${plural(refusing.length, 'matching cluster')} (${listSome(refusing)}) refused it: ${notAdmitted(metadata.namespace)}`,
    );
  }
  if (unregistered.size > 0) notes.push(`no cluster is registered as ${listSome([...unregistered])}`);
  return { targets, notes };
}

export function leaveRequest({ resource }: ClusterLink): 'delete' | 'orphan' | undefined {
  const request = resource.metadata.annotations?.[ANNOTATIONS.leave];
  return request === 'delete' || request === 'orphan' ? request : undefined;
}

export function isSelected({ wish }: Target): boolean {
  return wish === 'hold' || wish === 'frozen';
}
