// Makes the stages that exchange records and reports with the agents, and connects them.

import { messageOf } from '../shared/errors.ts';
import { connectRedis } from '../shared/redis/connect.ts';
import { TransportMetrics } from '../shared/redis/metrics.ts';
import { type Part, together } from '../shared/runtime/parts.ts';
import { every } from '../shared/runtime/timers.ts';
import { steadyNow } from '../shared/time.ts';
import { hubKeys } from '../shared/wire/keys.ts';
import { BlobStore } from './delivery/blob-store.ts';
import { Delivery } from './delivery/delivery.ts';
import { GatewayJobs } from './delivery/gateway-jobs.ts';
import { Jobs } from './delivery/jobs.ts';
import { redisRecordStore } from './delivery/record-store.ts';
import { Records } from './delivery/records.ts';
import { Resync } from './delivery/resync.ts';
import { RedisUpkeep } from './delivery/upkeep.ts';
import type { Environment } from './environment.ts';
import { NotificationListener } from './observed/listener.ts';
import { LivenessNonces, renewNonce } from './observed/liveness-nonces.ts';
import { Observed } from './observed/observed.ts';
import { redisReportStore } from './observed/report-store.ts';
import { GatewayReplicas } from './redis/gateway-replicas.ts';
import { RedisHealth } from './redis/health.ts';
import { type ClusterLogins, RedisUsers } from './redis/users.ts';
import { loginsOf } from './registry/access.ts';
import type { Cluster } from './registry/cluster.ts';
import type { ClusterRegistry } from './registry/registry.ts';

export type TrafficStages = ReturnType<typeof assembleTraffic>;

export function assembleTraffic(environment: Environment, clusters: ClusterRegistry) {
  const { hubId, options, controllers, redisSettings, secret, role, sequencer, registry, log } = environment;
  const { agentTimeout, dryRun } = options;
  const metrics = new TransportMetrics(registry);
  const redis = {
    client: connectRedis(redisSettings.address, 'hub', redisSettings.tls),
    keys: hubKeys(hubId),
    metrics,
  };
  const subscriber = connectRedis(redisSettings.address, 'subscriber', redisSettings.tls);
  const health = new RedisHealth(redis, log);
  const wanted = () => (options.redisAcl && clusters.synced ? wantedLogins(clusters.all()) : undefined);
  const users = new RedisUsers({ redis, hubId, role, log, wanted, hasGateway: options.gatewayUrl !== undefined });

  const nonces = new LivenessNonces(secret, steadyNow);
  const reports = redisReportStore(redis, nonces);
  const observed = new Observed({
    clusters,
    store: reports,
    nonces,
    agentTimeout,
    steadyClock: steadyNow,
    metrics,
    log,
  });
  const listener = new NotificationListener({ subscriber, clusters, observed, health, agentTimeout, log });

  const records = new Records(clusters, observed);
  const blobs = new BlobStore(redis, role, { collects: controllers.has('blob-collector') });
  const replicas = new GatewayReplicas(redis.client, redis.keys);
  const jobs = new Jobs(
    redis.client,
    (cluster) => observed.agent(cluster).session,
    new GatewayJobs(redis.client, replicas),
  );
  const store = redisRecordStore(redis, jobs);
  const sending = { clusters, observed, records, store, blobs, role, metrics, registry, log };
  const delivery = new Delivery({ ...sending, sequencer });
  const resync = new Resync({ ...sending, agentTimeout, dryRun });
  const upkeep = new RedisUpkeep({ redis, clusters, records, blobs, resync, log });
  clusters.on('change', (name) => resync.loadIfNew(name)).on('health', () => resync.loadAll());

  /** How often the small, periodic Redis tasks run. */
  const tickMs = Math.min(1000, agentTimeout / 10);
  const onError = (error: unknown) => log.error(messageOf(error));
  const renew = () => health.check('nonce', () => renewNonce(redis, nonces, { dryRun }), agentTimeout / 2);
  const connection: Part = {
    name: 'redis',
    run: (signal) =>
      together(
        every(tickMs, signal, renew, onError),
        every(tickMs, signal, () => health.checkSettings(), onError),
      ).finally(() => {
        redis.client.disconnect();
        subscriber.disconnect();
      }),
  };
  const hearing: Part = { name: 'reports', run: (signal) => together(listener.run(signal), resync.run(signal)) };
  const stages = { redis, health, users, nonces, observed, listener, records, blobs, jobs, store, delivery, resync };
  return { ...stages, upkeep, replicas, tickMs, parts: { connection, hearing } };
}

/** They are asked for twice a second, and the fleet is the same array until a cluster changes. */
const loginsByFleet = new WeakMap<readonly Cluster[], ClusterLogins[]>();

function wantedLogins(fleet: readonly Cluster[]): ClusterLogins[] {
  const wanted =
    loginsByFleet.get(fleet) ??
    fleet.flatMap(({ name, resource, keys, access, accessProblem }) => {
      const logins = accessProblem ? undefined : access ? loginsOf(access, 'redis') : [];
      return resource.metadata.deletionTimestamp || logins?.length === 0 ? [] : { name, keys, logins };
    });
  loginsByFleet.set(fleet, wanted);
  return wanted;
}
