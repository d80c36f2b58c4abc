import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { backoffDelay } from '../runtime/backoff.ts';
import type { RedisAddress } from './address.ts';

export type RedisClient = Redis | Cluster;

/** PEM texts. */
export interface RedisTls {
  ca?: string;
  cert?: string;
  key?: string;
}

/**
 * - `hub`: reconnects by itself, and fails commands at once while it is down, so that no stale write waits in a queue.
 * - `subscriber`: the hub's connection for rings.
 * - `agent`: as BullMQ's Worker needs it, and with nothing that an agent's ACL user may not run. Its owner replaces it
 *   when it fails.
 */
export type RedisRole = 'hub' | 'subscriber' | 'agent';

const reconnectDelay = (attempt: number) => backoffDelay(attempt, { baseMs: 50, maxMs: 1000 });

const ROLE_OPTIONS: Record<RedisRole, RedisOptions> = {
  hub: { enableOfflineQueue: false, maxRetriesPerRequest: 0, socketTimeout: 10_000, enableAutoPipelining: true },
  subscriber: { enableOfflineQueue: false, maxRetriesPerRequest: 0, socketTimeout: 10_000, autoResubscribe: false },
  agent: { maxRetriesPerRequest: null, enableReadyCheck: false },
};

export function connectRedis(address: RedisAddress, role: RedisRole, tlsFiles: RedisTls = {}): RedisClient {
  const { username, password, hosts, db } = address;
  const tls = address.tls ? tlsFiles : undefined;
  const options = {
    username,
    password,
    tls,
    keepAlive: 15_000,
    connectTimeout: 5000,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    // A demoted primary answers READONLY until the connection is made again.
    reconnectOnError: (error) => error.message.startsWith('READONLY'),
    ...ROLE_OPTIONS[role],
  } satisfies RedisOptions;
  if (address.topology === 'cluster') {
    const { enableOfflineQueue, enableAutoPipelining, ...redisOptions } = options;
    return new Cluster(hosts, {
      redisOptions,
      enableOfflineQueue: enableOfflineQueue ?? true,
      enableAutoPipelining: enableAutoPipelining ?? false,
      enableReadyCheck: role !== 'agent',
      shardedSubscribers: role === 'subscriber',
      clusterRetryStrategy: reconnectDelay,
    });
  }
  const server =
    address.topology === 'sentinel'
      ? {
          sentinels: hosts,
          name: address.primary,
          sentinelUsername: username,
          sentinelPassword: password,
          sentinelTLS: tls,
          enableTLSForSentinelMode: address.tls,
          sentinelRetryStrategy: reconnectDelay,
          failoverDetector: true,
        }
      : hosts[0];
  return new Redis({ ...options, ...server, db, retryStrategy: reconnectDelay });
}

/** The servers that hold keys. */
export function primariesOf(client: RedisClient): Redis[] {
  return client instanceof Cluster ? client.nodes('master') : [client];
}
