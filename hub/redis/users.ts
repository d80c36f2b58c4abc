import { hash } from 'node:crypto';
import type { Redis } from 'ioredis';
import { Cluster } from 'ioredis';
import { redisUserName } from '../../shared/wire/keys.ts';
import { loginsOf } from '../clusters/access.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { ClusterRegistry } from '../clusters/registry.ts';
import type { HubContext } from '../context.ts';

/** What BullMQ's Worker runs. Whole categories would let an agent list other clusters' key names. */
const QUEUE_COMMANDS = `eval evalsha bzpopmin del exists get set incr pexpire pttl hget hgetall hmget hset hmset hincrby
  hexists hdel llen lpush rpush lrem lrange rpoplpush sadd srem smembers scard xadd xtrim zadd zrem zscore zcard zpopmin
  zrange zrangebyscore zrevrangebyscore`.split(/\s+/);
const CONNECTION_COMMANDS = ['ping', 'select', 'asking', 'cluster|slots', 'client|setname', 'spublish'];

/** Keeps one Redis user for each login of each cluster, on every server, and no others under this hub's prefix. */
export class RedisUsers {
  readonly #hub: HubContext;
  readonly #clusters: ClusterRegistry;
  #rewriteAll = true;
  #running: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(hub: HubContext, clusters: ClusterRegistry) {
    this.#hub = hub;
    this.#clusters = clusters;
  }

  /** Resolves once a pass that began after this call has ended. Calls that come together share one. */
  sync(): Promise<void> {
    this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      const pass = this.#syncAll();
      this.#running = pass.catch(() => undefined);
      return pass;
    });
    return this.#next;
  }

  async #syncAll(): Promise<void> {
    const { redis, options, transport } = this.#hub;
    if (!options.redisAcl || !this.#clusters.synced) return;
    // Users are not replicated and do not survive a restart.
    const servers = redis instanceof Cluster ? redis.nodes('all') : [redis];
    await transport.timed('sync_users', Promise.all(servers.map((server) => this.#syncServer(server))));
    this.#rewriteAll = false;
  }

  async #syncServer(server: Redis): Promise<void> {
    const { id, keys, role } = this.#hub;
    const existing = new Set(((await server.acl('USERS')) as string[]).filter((user) => user.startsWith(keys.prefix)));
    role.assertLeading();
    const writes: Promise<unknown>[] = [];
    for (const link of this.#clusters.all()) {
      if (!link.access || link.resource.metadata.deletionTimestamp) continue;
      for (const { keyId, password } of loginsOf(link.access)) {
        const user = redisUserName(id, link.name, keyId);
        if (!existing.delete(user) || this.#rewriteAll)
          writes.push(server.acl('SETUSER', user, ...this.#rules(link, password)));
      }
    }
    // Only DELUSER also cuts live connections.
    for (const user of existing) writes.push(server.acl('DELUSER', user));
    await Promise.all(writes);
  }

  #rules({ keys }: ClusterLink, password: string): string[] {
    const { blobPrefix, beacon } = this.#hub.keys;
    return [
      'reset',
      'resetchannels',
      'on',
      `#${hash('sha256', password, 'hex')}`,
      `~${keys.queuePrefix}:*`,
      `&${keys.ring}`,
      ...[...QUEUE_COMMANDS, ...CONNECTION_COMMANDS].map((command) => `+${command}`),
      `(%R~${keys.prefix}in:* %R~${blobPrefix}* %R~${beacon} +get +hget +hgetall)`,
      `(~${keys.prefix}out:* +set +hset +hget +hdel +hkeys)`,
    ];
  }
}
