import type { ClusterFacts } from '../../shared/api/views.ts';
import { splitKey } from '../../shared/kube/objects.ts';
import type { TargetClusterStatus } from '../../shared/resources/target-cluster.ts';
import { listSome } from '../../shared/text.ts';
import { conditionsOf, type Finding } from '../status/conditions.ts';
import { silenceOf } from '../status/placement-state.ts';
import { UNREADABLE_CREDENTIALS } from './access.ts';
import type { ClusterLink } from './link.ts';

/** A refused agent asks again every 10 s; when it has stopped, the notice goes. */
export const REJECTION_LIFETIME_MS = 60_000;

export function unknownBundlesOn(
  link: ClusterLink,
  isAccountedFor: (bundle: string) => boolean,
): ClusterFacts['unknownBundles'] {
  return [...link.reports]
    .filter(([bundle, { outcome }]) => !outcome.removed && !isAccountedFor(bundle))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([bundle, { revision }]) => ({ ...splitKey(bundle), revision }));
}

function connection(link: ClusterLink): string {
  return link.accessProblem ?? (link.connected ? '' : silenceOf(link));
}

export function factsOf(link: ClusterLink, unknownBundles: ClusterFacts['unknownBundles']): ClusterFacts {
  const { metadata, spec, status } = link.resource;
  // From the resource, so that a standby, which hears no hellos, says the same.
  const rejected = status?.conditions?.find(({ type }) => type === 'Rejected')?.message;
  return {
    name: link.name,
    connected: link.connected,
    lastSeen: link.lastSeen === undefined ? null : new Date(link.lastSeen).toISOString(),
    message: [connection(link), rejected].filter(Boolean).join('; '),
    suspended: spec.suspend,
    identity: link.identity ?? '',
    labels: metadata.labels ?? {},
    agentVersion: link.heartbeat?.agentVersion ?? status?.agentVersion ?? '',
    kubernetesVersion: link.heartbeat?.kubernetesVersion ?? status?.kubernetesVersion ?? '',
    unknownBundles,
  };
}

function reasonOf({ connected, accessProblem, rejection, channel }: ClusterLink): string {
  if (connected) return 'Connected';
  if (accessProblem) return UNREADABLE_CREDENTIALS;
  if (rejection) return 'WrongIdentity';
  return channel ? 'Silent' : 'AwaitingContact';
}

/** It holds no time of last contact while the agent is heard, so heartbeats cause no writes. */
export function clusterStatusOf(link: ClusterLink, draining: readonly string[] | undefined): TargetClusterStatus {
  const { metadata, status: before } = link.resource;
  const { connected, rejection } = link;
  const reason = reasonOf(link);
  const message = connected
    ? 'its agent is in contact'
    : [connection(link), rejection?.message].filter(Boolean).join('; ');
  const findings: Finding[] = [
    ['Connected', connected, reason, message],
    ['Ready', connected, reason, message],
  ];
  if (rejection) findings.push(['Rejected', true, 'WrongIdentity', rejection.message]);
  if (draining) findings.push(['Leaving', true, 'Draining', `waits until it has let go of ${listSome(draining)}`]);
  const { identity, agentVersion, kubernetesVersion } = factsOf(link, []);
  const conditions = conditionsOf(findings, before?.conditions, metadata.generation);
  return { observedGeneration: metadata.generation, identity, agentVersion, kubernetesVersion, conditions };
}
