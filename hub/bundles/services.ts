import type { WatchCache } from '../../shared/kube/cache.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { ClusterRegistry } from '../clusters/registry.ts';
import type { HubContext } from '../context.ts';
import type { LedgerStore } from '../ledger/ledger-store.ts';
import type { Publisher } from '../publishing/publisher.ts';
import type { Sequencer } from '../publishing/sequencer.ts';
import type { ResourceWriter } from '../resources.ts';
import type { RevisionStore } from '../revisions/revision-store.ts';
import type { Sources } from '../sources/sources.ts';
import type { Events } from '../status/events.ts';
import type { Finalizers } from './finalizers.ts';

/** What a pass over a bundle reads from and writes to. */
export interface BundleServices {
  hub: HubContext;
  bundles: WatchCache<SyncBundle>;
  writer: ResourceWriter<SyncBundle>;
  finalizers: Finalizers;
  sources: Sources;
  clusters: ClusterRegistry;
  ledgers: LedgerStore;
  revisions: RevisionStore;
  publisher: Publisher;
  sequencer: Sequencer;
  events: Events;
}
