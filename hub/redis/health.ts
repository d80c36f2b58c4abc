import { EventEmitter } from 'node:events';
import { primariesOf } from '../../shared/redis/connect.ts';
import { explainRedisError } from '../../shared/redis/problems.ts';
import type { HubContext } from '../context.ts';

type Aspect = 'connection' | 'writes' | 'settings' | 'users' | 'witness' | 'rings';

export function explainToHub(error: unknown): string {
  return explainRedisError(error, "Redis refused the hub's password; check --redis-url or --redis-password");
}

/** Judges the text of INFO. What it does not say counts as fine, since a managed service may hide it. */
export function unsuitable(info: string): string | undefined {
  const [, version, major] = /^redis_version:((\d+)\S*)/m.exec(info) ?? [];
  if (Number(major) < 7) return `Redis ${version} is too old; use 7.0 or later`;
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? 'noeviction';
  if (policy !== 'noeviction') return `Redis's maxmemory-policy is ${policy}, which corrupts queues; set noeviction`;
  return undefined;
}

/** Says in one place, in the log and in /readyz, what is wrong with Redis, and when that has ended. */
export class RedisHealth extends EventEmitter<{ recovered: [] }> {
  readonly #hub: HubContext;
  readonly #problems = new Map<Aspect, string>([['connection', 'connecting to Redis']]);

  constructor(hub: HubContext) {
    super();
    this.#hub = hub;
    hub.redis.on('error', (error) => this.#set('connection', explainToHub(error)));
    hub.redis.on('reconnecting', () =>
      this.#set('connection', this.#problems.get('connection') ?? 'the connection to Redis was lost'),
    );
    hub.redis.on('ready', () => this.#set('connection', undefined));
    if (hub.redis.status === 'ready') this.#set('connection', undefined);
  }

  /** The cause comes before the failures that follow from it. */
  get problem(): string | undefined {
    return this.#problems.get('connection') ?? this.#problems.get('settings') ?? this.#problems.values().next().value;
  }

  /** Runs a periodic task, unless the connection is down, and takes its failure as that aspect's problem. */
  async check(aspect: Exclude<Aspect, 'connection' | 'settings'>, task: () => Promise<unknown>): Promise<void> {
    if (this.#hub.redis.status !== 'ready') return;
    this.#set('connection', undefined);
    try {
      await task();
      this.#set(aspect, undefined);
    } catch (error) {
      if (this.#hub.redis.status === 'ready') this.#set(aspect, explainToHub(error));
    }
  }

  async checkSettings(): Promise<void> {
    const { redis } = this.#hub;
    if (redis.status !== 'ready') return;
    const infos = await Promise.all(primariesOf(redis).map((server) => server.info().catch(() => '')));
    this.#set('settings', infos.map(unsuitable).find(Boolean));
  }

  #set(aspect: Aspect, problem: string | undefined): void {
    if (this.#problems.get(aspect) === problem) return;
    const { log, transport } = this.#hub;
    if (problem && !this.#problems.values().some((known) => known === problem)) log.error(problem);
    if (problem) this.#problems.set(aspect, problem);
    else this.#problems.delete(aspect);
    transport.up.set(this.#problems.size === 0 ? 1 : 0);
    if (this.#problems.size > 0) return;
    log.info('Redis is usable');
    this.emit('recovered');
  }
}
