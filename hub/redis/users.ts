import { Cluster, type Redis } from 'ioredis';
import { redisUserName } from '../../shared/wire/keys.ts';
import { loginsOf } from '../clusters/access.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { ClusterRegistry } from '../clusters/registry.ts';
import type { HubContext } from '../context.ts';
import { dataRules, OPTIONAL_SENTINEL_RULE, sentinelRules } from './rules.ts';
import { RedisServers, type Server } from './servers.ts';

/**
 * Keeps one Redis user for each login of each cluster, and no others under this hub's prefix. Users are not replicated
 * and do not survive a restart, so every server is given them, again and again.
 */
export class RedisUsers {
  readonly #hub: HubContext;
  readonly #clusters: ClusterRegistry;
  readonly #servers: RedisServers;
  /** Sockets on which every user has been written. Behind a new one, users may have the rules of another release. */
  readonly #rewritten = new WeakSet<Redis['stream']>();
  #running: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(hub: HubContext, clusters: ClusterRegistry) {
    this.#hub = hub;
    this.#clusters = clusters;
    this.#servers = new RedisServers(hub);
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

  async close(): Promise<void> {
    await this.#running;
    this.#servers.close();
  }

  /** Only a primary's failure counts: losing a replica or a Sentinel must not take the hub down with it. */
  async #syncAll(): Promise<void> {
    const { options, transport } = this.#hub;
    if (!options.redisAcl || !this.#clusters.synced) return;
    const passes = (await this.#servers.reachable()).map(async (server) => {
      try {
        await this.#syncServer(server);
        server.note();
      } catch (error) {
        if (server.role === 'primary') throw error;
        server.note(error);
      }
    });
    await transport.timed('sync_users', Promise.all(passes));
  }

  async #syncServer(server: Server): Promise<void> {
    const { id, keys, role } = this.#hub;
    const { client } = server;
    const { stream } = client;
    const unwanted = new Set(((await client.acl('USERS')) as string[]).filter((user) => user.startsWith(keys.prefix)));
    role.assertLeading();
    const writes: Promise<unknown>[] = [];
    for (const link of this.#clusters.all()) {
      if (link.resource.metadata.deletionTimestamp) continue;
      if (link.accessProblem) {
        // Credentials that cannot be read have not been revoked.
        for (const user of unwanted) if (user.startsWith(redisUserName(id, link.name, ''))) unwanted.delete(user);
      }
      for (const { keyId, password } of link.access ? loginsOf(link.access) : []) {
        const user = redisUserName(id, link.name, keyId);
        if (!unwanted.delete(user) || !this.#rewritten.has(stream))
          writes.push(this.#write(server, link, user, password));
      }
    }
    // Only DELUSER also cuts live connections.
    for (const user of unwanted) writes.push(client.acl('DELUSER', user));
    await Promise.all(writes);
    this.#rewritten.add(stream);
  }

  async #write({ client, role }: Server, link: ClusterLink, user: string, password: string): Promise<void> {
    const { redis, keys } = this.#hub;
    if (role === 'sentinel') {
      await Promise.all([
        client.acl('SETUSER', user, ...sentinelRules(password)),
        client.acl('SETUSER', user, OPTIONAL_SENTINEL_RULE).catch(() => undefined),
      ]);
      return;
    }
    const layout = redis instanceof Cluster ? { sharded: true, db: 0 } : { sharded: false, db: redis.options.db ?? 0 };
    await client.acl('SETUSER', user, ...dataRules(keys, link.keys, password, layout));
  }
}
