// What one Notifier reports on, and what follows from that for its journal.

import type { WatchCache } from '../../shared/kube/cache.ts';
import { keyOf, splitKey } from '../../shared/objects.ts';
import { DEFAULT_NOTIFIED_STATES, type Notifier, setsCommitStatus } from '../../shared/resources/notifier.ts';
import { matchesSelector } from '../../shared/resources/selectors.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { listSome } from '../../shared/text.ts';
import { announce } from './announce.ts';
import { setCommitStatuses } from './commit-statuses.ts';
import type { Journal, Step } from './journal.ts';
import { clusterSubject, readBundle, readCluster } from './readings.ts';
import type { Receiver } from './receiver.ts';
import { mayPostTo, repositoryOf } from './repositories.ts';

type Cache<T> = Pick<WatchCache<T>, 'values' | 'isCurrent'>;

export interface Fleet {
  hubNamespace: string;
  bundles: Cache<SyncBundle>;
  clusters: Cache<TargetCluster>;
}

interface Look {
  notifier: Notifier;
  receiver: Receiver;
  journal: Journal;
  firstSeen: Map<string, number>;
  now: number;
}

export function advance(fleet: Fleet, look: Look): Step & { remark?: string } {
  const { notifier, journal, firstSeen, now } = look;
  const { metadata, spec } = notifier;
  const seesAll = metadata.namespace === fleet.hubNamespace;
  const isSelected = (bundle: SyncBundle) =>
    (seesAll || bundle.metadata.namespace === metadata.namespace) &&
    bundle.spec.className === spec.className &&
    matchesSelector(spec.bundleSelector ?? {}, bundle.metadata.labels);
  const selected = [...fleet.bundles.values()].filter(isSelected);
  const clusters = seesAll ? [...fleet.clusters.values()] : [];
  const present = new Set([
    ...selected.map((bundle) => keyOf(bundle.metadata)),
    ...clusters.map((cluster) => clusterSubject(cluster.metadata.name)),
  ]);
  // A cache that is out of sight says neither that something is gone, nor anything newer than the journal.
  const isInSight = (subject: string) =>
    subject.includes('/') ? fleet.bundles.isCurrent(splitKey(subject).namespace) : fleet.clusters.isCurrent();
  const isGone = (subject: string) => !present.has(subject) && isInSight(subject);
  const bundles = selected.filter((bundle) => isInSight(keyOf(bundle.metadata)));
  if (setsCommitStatus(spec.type)) return advanceCommits(look, bundles, isGone);

  const readings = [...bundles.map(readBundle), ...(fleet.clusters.isCurrent() ? clusters.map(readCluster) : [])];
  return announce({
    journal,
    readings: readings.filter((reading) => reading !== undefined),
    isGone,
    states: spec.states ?? DEFAULT_NOTIFIED_STATES,
    createdAt: metadata.creationTimestamp ?? '',
    firstSeen,
    now,
  });
}

function advanceCommits(look: Look, bundles: readonly SyncBundle[], isGone: (key: string) => boolean) {
  const { notifier, receiver, journal, now } = look;
  const permitted = (gitUrl: string, namespace: string) => {
    const repository = repositoryOf(gitUrl, receiver.type, receiver.url);
    return repository && mayPostTo(notifier, repository, namespace) ? repository : undefined;
  };
  const { states } = notifier.spec;
  const step = setCommitStatuses({ journal, bundles, isGone, states, repositoryOf: permitted, now });
  // The list may have become narrower since an entry was made.
  const outbox = step.journal.outbox.filter(
    (entry) =>
      'commitStatus' in entry &&
      mayPostTo(notifier, entry.commitStatus.repository, entry.commitStatus.bundle.namespace),
  );
  return { ...step, journal: { ...step.journal, outbox }, remark: leftOut(bundles, notifier, receiver) };
}

/** Names the bundles that get no commit status, by cause. */
function leftOut(bundles: readonly SyncBundle[], notifier: Notifier, { type, url }: Receiver): string | undefined {
  const elsewhere = new Set<string>();
  const unlisted = new Set<string>();
  for (const { metadata, spec } of bundles) {
    for (const { git } of spec.sources) {
      if (!git) continue;
      const repository = repositoryOf(git.url, type, url);
      if (!repository) elsewhere.add(keyOf(metadata));
      else if (!mayPostTo(notifier, repository, metadata.namespace)) unlisted.add(keyOf(metadata));
    }
  }
  const remark = (keys: Set<string>, cause: string) =>
    keys.size > 0 ? [`no status for the repositories of ${listSome([...keys].sort())}: ${cause}`] : [];
  const remarks = [
    ...remark(elsewhere, `their URLs name no OWNER/NAME on the host of this ${type}`),
    ...remark(unlisted, 'they are not in spec.repositories'),
  ];
  return remarks.join('; ') || undefined;
}
