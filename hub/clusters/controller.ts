import { isDeepStrictEqual } from 'node:util';
import type { Registry } from 'prom-client';
import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { ANNOTATIONS, GROUP } from '../../shared/resources/names.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { OnePerKey } from '../../shared/runtime/one-per-key.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import type { Events } from '../common/events.ts';
import { ResourceWriter } from '../common/resource-writer.ts';
import type { Jobs } from '../delivery/jobs.ts';
import type { RedisHealthView } from '../redis/health.ts';
import { OUTDATED_CRDS } from '../registry/access.ts';
import { type Cluster, leaveRequest } from '../registry/cluster.ts';
import type { ClusterRegistry } from '../registry/registry.ts';
import { clusterStatusOf } from '../status/cluster-status.ts';
import type { CapabilityReports } from './capabilities.ts';
import type { Contact } from './contact.ts';
import type { Credentials } from './credentials.ts';
import { bundlesOn, type DepartureOptions, forgetBundle } from './departures.ts';
import { gatewayKeysOf } from './gateway-keys.ts';

/** Makes sure that the credentials of a deleted cluster are revoked, even if it was deleted while the hub was down. */
const FINALIZER = `${GROUP}/credentials`;
const POLL_MS = 500;
const ASK_AGAIN_MS = 5000;
/** A hello that waits for a slow write of its own cluster's must not hold up the others. */
const HOLD_WORKER_MS = 1000;

interface ControllerOptions extends DepartureOptions {
  clusters: ClusterRegistry;
  writer: KubeClient;
  credentials: Credentials;
  contact: Contact;
  capabilities: CapabilityReports;
  jobs: Pick<Jobs, 'add' | 'close'>;
  redis: RedisHealthView;
  events: Events;
  writesStatus: boolean;
  workers: number;
  registry: Registry;
  log: Logger;
}

type Step = (cluster: Cluster) => Promise<void> | void;

/** The leader's work on each TargetCluster: credentials, contact, departure and status. */
export class ClusterController {
  readonly #options: ControllerOptions;
  readonly #resources: ResourceWriter<TargetCluster>;
  readonly #queue: WorkQueue;
  /** An agent gives up within seconds, so its hello must not wait behind the status writes of a fleet that fell silent. */
  readonly #hellos: WorkQueue;
  /** Both queues may change a cluster's credentials. */
  readonly #turns = new OnePerKey();

  constructor(options: ControllerOptions) {
    this.#options = options;
    const { clusters, credentials, observed, redis, writer, workers, registry, log } = options;
    this.#resources = new ResourceWriter(writer, KINDS.targetCluster, clusters.resources);
    const queueOf = (name: string, steps: Step[], holdWorkerMs?: () => number) => {
      const reconcile = (key: string) => this.#turns.run(key, () => this.#reconcile(key, steps));
      return new WorkQueue({ name, workers, log, registry, reconcile, holdWorkerMs });
    };
    const contactSteps: Step[] = [
      (each) => credentials.issue(each),
      (each) => this.#publishGatewayKeys(each),
      (each) => this.#answerAgent(each),
    ];
    this.#hellos = queueOf('hellos', [...contactSteps, ({ name }) => this.add(name)], () => HOLD_WORKER_MS);
    this.#queue = queueOf('clusters', [
      ...contactSteps,
      (each) => this.#advanceRotation(each),
      (each) => this.#forget(each),
      (each) => this.#leaveOrWriteStatus(each),
      (each) => this.#takeCapabilities(each),
    ]);
    clusters.on('change', (name) => this.add(name));
    clusters.on('health', () => this.addAll());
    observed.on('agent', ({ name }) => this.add(name));
    redis.on('change', () => this.addAll());
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#queue.run(signal), this.#hellos.run(signal)]);
  }

  noteHello(name: string): void {
    this.#hellos.add(name);
  }

  add(name: string): void {
    this.#queue.add(name);
  }

  addAll(): void {
    for (const { name } of this.#options.clusters.all()) this.add(name);
  }

  /** Each step takes the cluster as it is by then, since the step before may have changed it. */
  async #reconcile(name: string, steps: readonly Step[]): Promise<void> {
    const { clusters, credentials, contact, jobs } = this.#options;
    if (!clusters.synced) return;
    const cluster = clusters.get(name);
    if (!cluster) {
      contact.forget(name);
      return jobs.close(name);
    }
    if (cluster.resource.metadata.deletionTimestamp) {
      await credentials.revoke(cluster);
      await this.#resources.setFinalizer(cluster.resource, FINALIZER, false);
      return;
    }
    if (!(await this.#resources.setFinalizer(cluster.resource, FINALIZER, true))) return;
    for (const step of steps) {
      const latest = clusters.get(name);
      if (latest && !latest.resource.metadata.deletionTimestamp) await step(latest);
    }
  }

  /** Logins depend on this, so it is written also when the rest of the status is not. */
  async #publishGatewayKeys(cluster: Cluster): Promise<void> {
    const { name, resource } = cluster;
    const gatewayKeys = gatewayKeysOf(cluster);
    if (isDeepStrictEqual(gatewayKeys, resource.status?.gatewayKeys)) return;
    await this.#resources.setStatus(resource, { ...resource.status, gatewayKeys });
    const written = this.#options.clusters.get(name)?.resource;
    if (gatewayKeys && written && !written.status?.gatewayKeys)
      this.#options.log.error({ cluster: name }, OUTDATED_CRDS);
  }

  /** Rendering depends on this, so it too is written when the rest of the status is not. */
  async #takeCapabilities(cluster: Cluster): Promise<void> {
    const { capabilities: reports, observed, jobs, log } = this.#options;
    const { connected, heartbeat } = observed.agent(cluster);
    // A silent agent's heartbeat may come from an old copy of Redis's data.
    if (!connected || !heartbeat) return;
    const { status } = cluster.resource;
    const capabilities = await reports.from(cluster, heartbeat);
    if (capabilities === 'ask') {
      jobs.add(cluster, { apis: true }).catch((error) => log.debug(messageOf(error)));
      this.#queue.addAfter(cluster.name, ASK_AGAIN_MS);
    } else if (!isDeepStrictEqual(capabilities, status?.capabilities)) {
      await this.#resources.setStatus(cluster.resource, { ...status, capabilities });
    }
  }

  #answerAgent(cluster: Cluster): Promise<void> {
    const { contact, observed, log } = this.#options;
    // Not awaited, since status must not wait for Redis. The next sync period tries again.
    if (cluster.access && !observed.agent(cluster).connected)
      contact.endForeignSession(cluster).catch((error) => log.debug(messageOf(error)));
    return contact.answer(cluster.name);
  }

  /** An agent is offered its new key when it makes contact, so one that is in contact is asked to make it again. */
  async #advanceRotation(cluster: Cluster): Promise<void> {
    const { credentials, contact, observed, jobs, log } = this.#options;
    const dueInMs = credentials.untilRotation(cluster);
    if (dueInMs !== undefined) this.#queue.addAfter(cluster.name, dueInMs);
    // Not awaited, since status must not wait for Redis. The next sync period tries again.
    if (contact.owesOffer(cluster) && observed.agent(cluster).connected)
      jobs.add(cluster, { contact: true }).catch((error) => log.debug(messageOf(error)));
  }

  async #forget(cluster: Cluster): Promise<void> {
    const { name, resource } = cluster;
    if (resource.metadata.annotations?.[ANNOTATIONS.forget] === undefined) return;
    const end = await forgetBundle(this.#options, cluster);
    if (!end) return this.#queue.addAfter(name, POLL_MS);
    const annotations = { [ANNOTATIONS.forgetRefusal]: end.refusal ?? null };
    await this.#options.writer.mergePatch(KINDS.targetCluster, resource.metadata, { metadata: { annotations } });
    await this.#resources.removeAnnotation(resource, ANNOTATIONS.forget);
  }

  async #leaveOrWriteStatus(cluster: Cluster): Promise<void> {
    const { metadata } = cluster.resource;
    const draining = leaveRequest(cluster) && bundlesOn(this.#options, cluster);
    if (draining?.length === 0) {
      await this.#options.writer.delete(KINDS.targetCluster, metadata, { uid: metadata.uid });
      return;
    }
    if (draining) this.#queue.addAfter(cluster.name, POLL_MS);
    if (this.#options.writesStatus) await this.#writeStatus(cluster, draining);
  }

  async #writeStatus(cluster: Cluster, draining: readonly string[] | undefined): Promise<void> {
    const { contact, credentials, observed, events, log } = this.#options;
    const { name, resource, channel } = cluster;
    const rejection = contact.rejectionOf(cluster);
    if (rejection) this.#queue.addAfter(name, rejection.remainingMs);
    const was = (type: string) =>
      resource.status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
    const { connected } = observed.agent(cluster);
    // Just after the hub's own start, the agent has had no chance to be heard.
    if (was('Connected') && channel && !connected && !observed.warm) return this.#queue.addAfter(name, 1000);
    const refusal = credentials.refusalOf(cluster);
    const lacksRedisUser = credentials.lacksRedisUser(cluster);
    const status = clusterStatusOf(this.#options, cluster, {
      rejection: rejection?.message,
      refusal,
      lacksRedisUser,
      draining,
    });
    if (isDeepStrictEqual(status, resource.status)) return;
    await this.#resources.setStatus(resource, status);

    const { reason = '', message = '' } = status.conditions?.[0] ?? {};
    if (connected !== was('Connected')) {
      log.info({ cluster: name }, message);
      await events.record(resource, connected ? 'Normal' : 'Warning', reason, message);
    }
    if (rejection && !was('Rejected')) await events.record(resource, 'Warning', 'WrongIdentity', rejection.message);
  }
}
