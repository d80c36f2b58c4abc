import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { ANNOTATIONS, GROUP } from '../../shared/resources/names.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import { clusterSecretName } from '../../shared/wire/credentials.ts';
import type { BundleController } from '../bundles/controller.ts';
import type { BundleServices } from '../bundles/services.ts';
import { leaveRequest } from '../bundles/targets.ts';
import type { Auditor } from '../publishing/auditor.ts';
import type { Jobs } from '../publishing/jobs.ts';
import { keysUnder } from '../redis/scan.ts';
import type { RedisUsers } from '../redis/users.ts';
import { HEARTBEATS_PER_TIMEOUT } from '../reports/listener.ts';
import { ResourceWriter } from '../resources.ts';
import { type Access, type AgentRedis, encodeAccess, nextAccess } from './access.ts';
import { endForeignSession, type Hello, judgeHello } from './contact.ts';
import { bundlesOn, forgetBundle } from './departures.ts';
import { clusterStatusOf, REJECTION_LIFETIME_MS } from './facts.ts';
import type { ClusterLink } from './link.ts';

/** Makes sure that the credentials of a deleted cluster are revoked, even if it was deleted while the hub was down. */
const FINALIZER = `${GROUP}/credentials`;
const ACCEPT_LIFETIME_MS = 30_000;
const MAX_WAITING_HELLOS = 8;
const RECONNECT_SPREAD_MS_PER_CLUSTER = 5;
const POLL_MS = 500;

export interface ClusterServices extends BundleServices {
  controller: BundleController;
  auditor: Auditor;
  jobs: Jobs;
  users: RedisUsers;
  agentRedis: AgentRedis;
}

/** The leader's work on each TargetCluster: credentials, contact, departure and status. */
export class ClusterController {
  readonly #services: ClusterServices;
  readonly #writer: ResourceWriter<TargetCluster>;
  readonly #queue: WorkQueue;
  readonly #hellos = new WeakMap<ClusterLink, Map<string, Hello>>();
  readonly #accepted = new WeakMap<ClusterLink, string>();

  constructor(services: ClusterServices) {
    this.#services = services;
    const { hub, clusters } = services;
    const { log, registry, options } = hub;
    this.#writer = new ResourceWriter(hub.writer, KINDS.targetCluster, clusters.resources);
    const reconcile = (name: string) => this.#reconcile(name);
    this.#queue = new WorkQueue({ name: 'clusters', workers: options.maxConcurrentWorkers, log, registry, reconcile });
    clusters.on('cluster', (name) => this.#queue.add(name));
    clusters.resources.onHealth(() => this.addAll());
    clusters.secrets.onHealth(() => this.addAll());
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#queue.run(signal);
  }

  addAll(): void {
    for (const { name } of this.#services.clusters.all()) this.#queue.add(name);
  }

  greet(link: ClusterLink, hello: Hello): void {
    const waiting = this.#hellos.get(link) ?? new Map<string, Hello>();
    if (waiting.size < MAX_WAITING_HELLOS) this.#hellos.set(link, waiting.set(hello.attempt, hello));
    this.#queue.add(link.name);
  }

  async #reconcile(name: string): Promise<void> {
    const { hub, clusters, jobs } = this.#services;
    if (!clusters.synced) return;
    const link = clusters.get(name);
    if (!link) return jobs.close(name);
    if (link.resource.metadata.deletionTimestamp) return this.#revoke(link);

    await this.#writer.setFinalizer(link.resource, FINALIZER, true);
    if (!link.accessProblem) await this.#saveAccess(link, nextAccess(link.access, link.resource));
    // Not awaited, since status must not wait for Redis. The next sync period tries again.
    if (link.access && !link.connected) endForeignSession(hub, link).catch((error) => hub.log.debug(messageOf(error)));
    const hellos = this.#hellos.get(link);
    this.#hellos.delete(link);
    for (const hello of hellos?.values() ?? []) await this.#answer(link, hello);
    await this.#forget(link);
    const draining = leaveRequest(link) && bundlesOn(link, this.#services, this.#services.controller);
    if (draining?.length === 0) {
      const { metadata } = link.resource;
      await hub.writer.delete(KINDS.targetCluster, metadata, { uid: metadata.uid });
      return;
    }
    if (draining) this.#queue.addAfter(name, POLL_MS);
    await this.#writeStatus(link, draining);
  }

  async #saveAccess(link: ClusterLink, access: Access): Promise<void> {
    const { hub, clusters, agentRedis } = this.#services;
    const stored = clusters.secretOf(link.name);
    const secret = encodeAccess(hub.id, link.resource, access, agentRedis);
    if (isDeepStrictEqual(secret.data, stored?.data)) return;
    const { resourceVersion, labels, annotations } = stored?.metadata ?? {};
    const metadata = {
      ...secret.metadata,
      resourceVersion,
      labels: { ...labels, ...secret.metadata.labels },
      annotations: { ...annotations, ...secret.metadata.annotations },
    };
    const loginsChange = access.current !== link.access?.current || access.previous !== link.access.previous;
    clusters.secrets.record(
      await (stored
        ? hub.writer.replace(KINDS.secret, { ...secret, metadata })
        : hub.writer.create(KINDS.secret, secret)),
    );
    if (loginsChange) await this.#syncUsers();
  }

  /** When Redis is away, the periodic pass does it as soon as Redis is back. */
  #syncUsers(): Promise<void> {
    return this.#services.users
      .sync()
      .catch((error) => this.#services.hub.log.debug(`cannot update Redis users: ${messageOf(error)}`));
  }

  async #answer(link: ClusterLink, hello: Hello): Promise<void> {
    const { hub, clusters, auditor, jobs } = this.#services;
    if (!link.access || this.#accepted.get(link) === hello.attempt) return;
    const verdict = judgeHello(link, link.access, hello);
    const refusal = 'refusal' in verdict ? verdict.refusal : undefined;
    if ('access' in verdict) {
      // The identity is pinned for good before anything is sealed for it.
      await this.#saveAccess(link, verdict.access);
      link.session = Math.max(Date.now(), link.session + 1);
      this.#accepted.set(link, hello.attempt);
      auditor.request(link.name);
    } else {
      hub.transport.refused('identity');
      if (link.rejection?.message !== verdict.refusal)
        hub.log.warn({ cluster: link.name }, `contact refused: ${verdict.refusal}`);
      link.rejection = { message: verdict.refusal, at: Date.now() };
    }
    const heartbeatMs = Math.ceil(hub.options.agentTimeout / HEARTBEATS_PER_TIMEOUT);
    const accept = hello.channel.seal('accept', hello.attempt, {
      session: refusal ? 0 : link.session,
      heartbeatMs,
      reconnectSpreadMs: Math.min(heartbeatMs, clusters.all().length * RECONNECT_SPREAD_MS_PER_CLUSTER),
      refusal,
    });
    await Promise.all([
      hub.redis.set(link.keys.accept(hello.attempt), accept, 'PX', ACCEPT_LIFETIME_MS),
      jobs.limitEvents(link),
    ]);
  }

  async #forget(link: ClusterLink): Promise<void> {
    const { resource } = link;
    if (resource.metadata.annotations?.[ANNOTATIONS.forget] === undefined) return;
    const end = await forgetBundle(link, this.#services, this.#services.controller);
    if (!end) return this.#queue.addAfter(link.name, POLL_MS);
    const annotations = { [ANNOTATIONS.forgetRefusal]: end.refusal ?? null };
    await this.#services.hub.writer.mergePatch(KINDS.targetCluster, resource.metadata, { metadata: { annotations } });
    await this.#writer.removeAnnotation(resource, ANNOTATIONS.forget);
  }

  /** The workloads stay, and so does the agent's own copy of them. */
  async #revoke(link: ClusterLink): Promise<void> {
    const { hub } = this.#services;
    const { redis, log } = hub;
    link.records.clear();
    await this.#syncUsers();
    await hub.writer.delete(KINDS.secret, { namespace: hub.namespace, name: clusterSecretName(link.name) });
    await keysUnder(redis, link.keys.prefix)
      .then((keys) => (keys.length > 0 ? redis.unlink(keys) : 0))
      .catch((error) => log.warn({ cluster: link.name }, `its keys stay in Redis: ${messageOf(error)}`));
    await this.#writer.setFinalizer(link.resource, FINALIZER, false);
  }

  async #writeStatus(link: ClusterLink, draining: readonly string[] | undefined): Promise<void> {
    const { hub, clusters, events } = this.#services;
    if (link.rejection) {
      const left = link.rejection.at + REJECTION_LIFETIME_MS - Date.now();
      if (left > 0 && link.identity !== undefined) this.#queue.addAfter(link.name, left);
      else link.rejection = undefined;
    }
    const { resource } = link;
    const was = (type: string) =>
      resource.status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
    if (was('Connected') && link.channel && !link.connected && !clusters.warm)
      return this.#queue.addAfter(link.name, 1000);
    const status = clusterStatusOf(link, draining);
    if (!hub.controllers.has('status') || isDeepStrictEqual(status, resource.status)) return;
    await this.#writer.setStatus(resource, status);

    const { status: connected, reason = '', message = '' } = status.conditions?.[0] ?? {};
    if ((connected === 'True') !== was('Connected')) {
      hub.log.info({ cluster: link.name }, message);
      await events.record(resource, connected === 'True' ? 'Normal' : 'Warning', reason, message);
    }
    if (link.rejection && !was('Rejected'))
      await events.record(resource, 'Warning', 'WrongIdentity', link.rejection.message);
  }
}
