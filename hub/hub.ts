import { Gauge } from 'prom-client';
import { messageOf } from '../shared/errors.ts';
import { WatchCache } from '../shared/kube/cache.ts';
import { Discovery } from '../shared/kube/discovery.ts';
import { KINDS } from '../shared/kube/kinds.ts';
import type { RedisClient } from '../shared/redis/connect.ts';
import { STATES } from '../shared/resources/names.ts';
import type { SyncBundle } from '../shared/resources/sync-bundle.ts';
import type { Part } from '../shared/runtime/parts.ts';
import { every } from '../shared/runtime/timers.ts';
import { HubBackend } from './backend.ts';
import { BundleBoard } from './bundles/board.ts';
import { BundleController } from './bundles/controller.ts';
import { Finalizers } from './bundles/finalizers.ts';
import type { AgentRedis } from './clusters/access.ts';
import { openHello } from './clusters/contact.ts';
import { ClusterController, type ClusterServices } from './clusters/controller.ts';
import { factsOf, unknownBundlesOn } from './clusters/facts.ts';
import { ClusterRegistry } from './clusters/registry.ts';
import type { HubContext } from './context.ts';
import { LedgerStore } from './ledger/ledger-store.ts';
import type { PreviewServices } from './preview/preview.ts';
import { Auditor } from './publishing/auditor.ts';
import { BlobStore } from './publishing/blob-store.ts';
import { Jobs } from './publishing/jobs.ts';
import { Publisher } from './publishing/publisher.ts';
import type { Sequencer } from './publishing/sequencer.ts';
import { RedisHealth } from './redis/health.ts';
import { RedisUsers } from './redis/users.ts';
import { Beacon } from './reports/beacon.ts';
import { RingListener } from './reports/listener.ts';
import { Reports } from './reports/reports.ts';
import { ResourceWriter, withoutBookkeeping } from './resources.ts';
import { RevisionStore } from './revisions/revision-store.ts';
import { Sources } from './sources/sources.ts';
import { Events } from './status/events.ts';
import { FleetView } from './status/fleet-view.ts';

export interface Hub extends ClusterServices, PreviewServices {
  view: FleetView;
  board: BundleBoard;
  backend: HubBackend;
  health: RedisHealth;
  clusterController: ClusterController;
  /** What every replica runs, in the order of their start. */
  parts: Part[];
}

/** How often the small, periodic Redis tasks run. */
export function tickMs({ options }: HubContext): number {
  return Math.min(1000, options.agentTimeout / 10);
}

/** Makes the hub's parts and connects them. */
export function assembleHub(
  hub: HubContext,
  subscriber: RedisClient,
  sequencer: Sequencer,
  agentRedis: AgentRedis,
): Hub {
  const { client, log, options } = hub;
  const namespaces = options.watchNamespace.length > 0 ? [...new Set([hub.namespace, ...options.watchNamespace])] : [];
  const onChange = (key: string) => controller.add(key);
  const bundles = new WatchCache({
    client,
    log,
    kind: KINDS.syncBundle,
    namespaces,
    project: withoutBookkeeping<SyncBundle>,
  });
  const { sourceSelector, selectKinds } = options;
  const sources = new Sources({
    client,
    discovery: new Discovery(client),
    log,
    namespaces,
    sourceSelector,
    selectKinds,
    onChange,
  });
  const clusters = new ClusterRegistry(hub);
  const ledgers = new LedgerStore(hub, onChange);
  const blobs = new BlobStore(hub);
  const jobs = new Jobs(hub);
  const writer = new ResourceWriter(hub.writer, KINDS.syncBundle, bundles);
  const services: PreviewServices = {
    hub,
    bundles,
    writer,
    finalizers: new Finalizers(options.resourceClass, bundles, writer),
    sources,
    clusters,
    ledgers,
    revisions: new RevisionStore(hub),
    publisher: new Publisher(hub, blobs, jobs, sequencer),
    sequencer,
    events: new Events(hub),
    blobs,
    jobs,
  };
  const view = new FleetView();
  const board = new BundleBoard(services, view);
  const controller = new BundleController(services, board);
  const beacon = new Beacon(hub);
  const health = new RedisHealth(hub);
  const reports = new Reports(hub, clusters, beacon);
  const listener = new RingListener(hub, clusters, reports, health, subscriber);
  const auditor = new Auditor(hub, clusters, reports, blobs, jobs);
  const clusterServices = { ...services, controller, auditor, users: new RedisUsers(hub, clusters), agentRedis };
  const clusterController = new ClusterController(clusterServices);

  // What failed meanwhile need not wait out its backoff.
  health.on('recovered', () => controller.addAll());
  listener.on('hello', (link, envelope) => {
    const hello = hub.role.leading && openHello(hub, beacon, link, envelope);
    if (hello) clusterController.greet(link, hello);
  });
  const showCluster = (name: string) => {
    const link = clusters.get(name);
    if (link)
      view.setCluster(
        factsOf(
          link,
          unknownBundlesOn(link, (key) => controller.accountsFor(key, name)),
        ),
      );
    else view.deleteCluster(name);
  };
  clusters.on('cluster', showCluster).on('facts', showCluster);
  registerGauges(hub, clusters, board);

  const onError = (error: unknown) => log.error(messageOf(error));
  const tend = async () => {
    if (!options.dryRun) await health.check('writes', () => beacon.write());
  };
  const together = (...runs: Promise<void>[]) => Promise.all(runs).then(() => undefined);
  const parts: Part[] = [
    {
      name: 'redis',
      ready: () => health.problem,
      run: (signal) =>
        together(
          every(tickMs(hub), signal, tend, onError),
          every(tickMs(hub), signal, () => health.checkSettings(), onError),
        ).finally(() => {
          hub.redis.disconnect();
          subscriber.disconnect();
        }),
    },
    {
      name: 'caches',
      run: (signal) =>
        together(
          clusters.run(signal),
          bundles.run(signal),
          sources.run(signal),
          ledgers.follow(signal, () => controller.addAll()),
        ),
    },
    { name: 'reports', run: (signal) => together(listener.run(signal), auditor.run(signal)) },
    { name: 'bundles', run: (signal) => controller.run(signal) },
  ];
  return {
    ...clusterServices,
    view,
    board,
    backend: new HubBackend(services, controller, board, view),
    health,
    clusterController,
    parts,
  };
}

function registerGauges({ registry }: HubContext, clusters: ClusterRegistry, board: BundleBoard): void {
  new Gauge({
    name: 'spokesync_clusters',
    help: 'Registered clusters.',
    labelNames: ['connected'],
    registers: [registry],
    collect() {
      const connected = clusters.all().filter((link) => link.connected).length;
      this.set({ connected: 'true' }, connected);
      this.set({ connected: 'false' }, clusters.all().length - connected);
    },
  });
  new Gauge({
    name: 'spokesync_bundles',
    help: 'Bundles that this hub serves.',
    labelNames: ['state'],
    registers: [registry],
    collect() {
      const byState = Map.groupBy(board.states.values(), ({ result }) => result?.summary.state);
      for (const state of STATES) this.set({ state }, byState.get(state)?.length ?? 0);
    },
  });
}
