import { messageOf } from '../../shared/errors.ts';
import { primariesOf } from '../../shared/redis/connect.ts';
import type { HubContext } from '../context.ts';

type Aspect = 'connection' | 'writes' | 'eviction' | 'users' | 'witness';

function explain(error: unknown): string {
  const message = messageOf(error);
  if (/WRONGPASS|NOAUTH/.test(message))
    return `Redis refused the hub's password; check --redis-url or --redis-password (${message})`;
  if (message.startsWith('OOM')) return 'Redis is full; raise its maxmemory';
  if (/unknown command '?acl|NOPERM.*'acl/i.test(message))
    return 'Redis does not allow ACL commands; use --redis-acl=false';
  return `Redis is not usable: ${message}`;
}

/** Says in one place, in the log and in /readyz, what is wrong with Redis, and when that has ended. */
export class RedisHealth {
  readonly #hub: HubContext;
  readonly #problems = new Map<Aspect, string>([['connection', 'connecting to Redis']]);

  constructor(hub: HubContext) {
    this.#hub = hub;
    hub.redis.on('error', (error) => this.#set('connection', explain(error)));
    hub.redis.on('close', () =>
      this.#set('connection', this.#problems.get('connection') ?? 'the connection to Redis was lost'),
    );
    hub.redis.on('ready', () => this.#set('connection', undefined));
    if (hub.redis.status === 'ready') this.#set('connection', undefined);
  }

  get problem(): string | undefined {
    return this.#problems.get('connection') ?? this.#problems.values().next().value;
  }

  /** Runs a periodic task, unless the connection is down, and takes its failure as that aspect's problem. */
  async check(aspect: Exclude<Aspect, 'connection'>, task: () => Promise<unknown>): Promise<void> {
    if (this.#hub.redis.status !== 'ready') return;
    this.#set('connection', undefined);
    try {
      await task();
      this.#set(aspect, undefined);
    } catch (error) {
      this.#set(aspect, explain(error));
    }
  }

  async checkEviction(): Promise<void> {
    await this.check('eviction', async () => {
      for (const server of primariesOf(this.#hub.redis)) {
        // A managed service may forbid INFO; there is then nothing to go by.
        const policy = /maxmemory_policy:(\S+)/.exec(await server.info('memory').catch(() => ''))?.[1];
        if (policy && policy !== 'noeviction')
          throw new Error(`its maxmemory-policy is ${policy}, which corrupts queues; set noeviction`);
      }
    });
  }

  #set(aspect: Aspect, problem: string | undefined): void {
    if (this.#problems.get(aspect) === problem) return;
    if (problem) this.#problems.set(aspect, problem);
    else this.#problems.delete(aspect);
    const { log, transport } = this.#hub;
    if (problem) log.error(problem);
    else if (this.#problems.size === 0) log.info('Redis is usable');
    transport.up.set(this.#problems.size === 0 ? 1 : 0);
  }
}
