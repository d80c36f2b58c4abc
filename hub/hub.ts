// Puts the hub together. docs/architecture.md describes the stages, and scripts/check-imports.ts holds their order.

import { messageOf } from '../shared/errors.ts';
import { type Part, together } from '../shared/runtime/parts.ts';
import { every } from '../shared/runtime/timers.ts';
import { assembleBundles, type BundleStages } from './assemble-bundles.ts';
import { assembleNotifications } from './assemble-notifications.ts';
import { assembleTraffic, type TrafficStages } from './assemble-traffic.ts';
import { HubBackend } from './backend.ts';
import { CapabilityReports } from './clusters/capabilities.ts';
import { Contact } from './clusters/contact.ts';
import { ClusterController } from './clusters/controller.ts';
import { Credentials } from './clusters/credentials.ts';
import { Events } from './common/events.ts';
import { forgetInterned } from './common/intern.ts';
import { Archive } from './content/archive.ts';
import { RevisionHistory } from './content/history.ts';
import { FleetObjects } from './content/objects.ts';
import type { Environment } from './environment.ts';
import { createGateway } from './gateway/gateway.ts';
import type { NotifierController } from './notifications/controller.ts';
import { preview } from './preview/preview.ts';
import { ClusterRegistry } from './registry/registry.ts';
import { ClusterFactsCache } from './status/cluster-facts.ts';
import { registerGauges } from './status/gauges.ts';

export interface Hub {
  environment: Environment;
  clusters: ClusterRegistry;
  traffic: TrafficStages;
  stages: BundleStages;
  clusterController: ClusterController;
  notifications: NotifierController;
  backend: HubBackend;
  /** What every replica runs, in the order of their start. */
  parts: Part[];
}

export function assembleHub(environment: Environment): Hub {
  const { hubId, namespace, client, writer, options, controllers, secret, registry, log } = environment;
  const clusters = new ClusterRegistry({ client, hubId, namespace, log });
  const events = new Events({ client: writer, enabled: controllers.has('events'), log });
  const traffic = assembleTraffic(environment, clusters);
  const stages = assembleBundles(environment, clusters, traffic, events);
  const clusterController = assembleClusters(environment, clusters, traffic, stages, events);
  const notifications = assembleNotifications(environment, clusters, traffic, stages);
  const { records, observed, health, redis, blobs, jobs } = traffic;
  const { bundles, source, follower, ledgers, ownership, status, view, controller, revisions } = stages;

  const facts = new ClusterFactsCache({ clusters, observed, redis: health, ownership, view });
  const showCluster = (name: string) => facts.show(name);
  clusters.on('change', showCluster).on('status', showCluster);
  status.on('placement', (key, name) => facts.noteBundle(key, name));
  // No bundle counts as unknown until these have been read.
  const showClusters = () => facts.showAll();
  clusters.on('health', showClusters);
  bundles.onHealth(showClusters);
  ledgers.on('loaded', showClusters);
  registerGauges(registry, { clusters, observed, status });

  const previewing = { clusters, observed, health, redis, blobs, jobs, source, ledgers, ownership, namespace, secret };
  const reading = { ...stages, clusters, records, observed, archive: new Archive({ ...stages, secret }) };
  const backend = new HubBackend({
    ...stages,
    history: new RevisionHistory(reading),
    objects: new FleetObjects(reading),
    namespace,
    watchNamespace: options.watchNamespace,
    clusters,
    records,
    observed,
    redis: health,
    notifications,
    preview: (input) =>
      preview(
        {
          ...previewing,
          bundles,
          revisions,
          archive: reading.archive,
          records,
          deletionWindow: options.deletionWindow,
          resourceClass: options.resourceClass,
          dryRun: options.dryRun,
        },
        input,
      ),
  });

  const onError = (error: unknown) => log.error(messageOf(error));
  const everySyncPeriod = () => {
    forgetInterned();
    controller.addAll();
  };
  const resync = (signal: AbortSignal) => every(options.syncPeriod, signal, everySyncPeriod, onError);
  const parts: Part[] = [
    traffic.parts.connection,
    {
      name: 'caches',
      run: (signal) => together(...[clusters, bundles, follower].map((each) => each.run(signal))),
    },
    stages.sourcesPart,
    { name: 'notifiers', run: (signal) => notifications.notifiers.run(signal) },
    traffic.parts.hearing,
    { name: 'bundles', run: (signal) => together(controller.run(signal), resync(signal)) },
  ];
  const { serving } = environment.gateway;
  if (serving) {
    // Its problem is left out of the hub's readiness: the API has to answer while Redis is away.
    const { resources } = clusters;
    const shared = { hubId, namespace, resources, serving, registry, log };
    parts.push(...createGateway({ ...shared, redis: environment.redisSettings, gitWebhook: stages.gitWebhook }).parts);
  }
  return { environment, clusters, traffic, stages, clusterController, notifications, backend, parts };
}

function assembleClusters(
  { hubId, writer, options, controllers, redisSettings, gateway, role, registry, log }: Environment,
  clusters: ClusterRegistry,
  { redis, health, users, nonces, observed, listener, records, store, jobs, delivery, resync }: TrafficStages,
  { ownership, ledgers, apiLists }: BundleStages,
  events: Events,
): ClusterController {
  const { agentTimeout, maxConcurrentWorkers: workers } = options;
  const shared = { hubId, clusters, redis, log };
  const routes = { redis: redisSettings.forAgents, gateway: gateway.forAgents };
  const credentials = new Credentials({ ...shared, writer, users, routes, rotationMs: options.keyRotationPeriod });
  const contact = new Contact({ ...shared, credentials, observed, nonces, store, resync, role, agentTimeout });
  const controller = new ClusterController({
    clusters,
    writer,
    credentials,
    contact,
    capabilities: new CapabilityReports(apiLists),
    ownership,
    ledgers,
    records,
    observed,
    delivery,
    jobs,
    redis: health,
    events,
    writesStatus: controllers.has('status'),
    workers,
    registry,
    log,
  });
  listener.on('hello', (cluster, envelope) => {
    if (role.leading && contact.hear(cluster, envelope)) controller.noteHello(cluster.name);
  });
  return controller;
}
