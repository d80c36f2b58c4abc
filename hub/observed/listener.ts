import { EventEmitter } from 'node:events';
import { messageOf } from '../../shared/errors.ts';
import type { RedisClient } from '../../shared/redis/connect.ts';
import { every } from '../../shared/runtime/timers.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import { decodeNotification, HELLO_FIELD } from '../../shared/wire/notification.ts';
import type { RedisHealth } from '../redis/health.ts';
import type { Cluster } from '../registry/cluster.ts';
import type { ClusterRegistry } from '../registry/registry.ts';
import { HEARTBEATS_PER_TIMEOUT, type Observed } from './observed.ts';

interface ListenerOptions {
  subscriber: RedisClient;
  clusters: ClusterRegistry;
  observed: Observed;
  health: RedisHealth;
  agentTimeout: number;
  log: Logger;
}

/** The next sweep subscribes again, and reports a failure that lasts. */
const leaveToSweep = () => undefined;

/** Hears agents' notifications. Pub/sub delivers at most once, so it also reads the heartbeats that are overdue. */
export class NotificationListener extends EventEmitter<{ hello: [cluster: Cluster, envelope: Buffer] }> {
  readonly #options: ListenerOptions;
  /** Cluster names by channel. */
  readonly #subscribed = new Map<string, string>();

  constructor(options: ListenerOptions) {
    super();
    this.#options = options;
    const { subscriber, clusters, log } = options;
    subscriber.on('error', (error) => log.debug(`Redis subscription: ${messageOf(error)}`));
    subscriber.on('smessageBuffer', (channel: Buffer, message: Buffer) => this.#hear(channel.toString(), message));
    subscriber.on('ready', () => {
      this.#subscribed.clear();
      this.#subscribeAll().catch(leaveToSweep);
    });
    clusters.on('change', (name) => {
      const cluster = clusters.get(name);
      if (cluster) this.#subscribe(cluster).catch(leaveToSweep);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { observed, agentTimeout, log } = this.#options;
    const heartbeatMs = agentTimeout / HEARTBEATS_PER_TIMEOUT;
    const onError = (error: unknown) => log.debug(`sweep failed: ${messageOf(error)}`);
    await Promise.all([
      every(heartbeatMs, signal, () => this.#sweep(heartbeatMs), onError),
      every(Math.min(500, heartbeatMs), signal, () => observed.checkLiveness(), onError),
    ]);
  }

  #subscribeAll(): Promise<unknown> {
    return Promise.all(this.#options.clusters.all().map((cluster) => this.#subscribe(cluster)));
  }

  async #subscribe({ name, keys }: Cluster): Promise<void> {
    const { subscriber } = this.#options;
    if (this.#subscribed.has(keys.notifications) || subscriber.status !== 'ready') return;
    this.#subscribed.set(keys.notifications, name);
    try {
      await subscriber.ssubscribe(keys.notifications);
    } catch (error) {
      this.#subscribed.delete(keys.notifications);
      throw error;
    }
  }

  #hear(channel: string, message: Buffer): void {
    const cluster = this.#options.clusters.get(this.#subscribed.get(channel) ?? '');
    const notification = decodeNotification(message);
    if (!cluster || !notification) return;
    const { field, envelope } = notification;
    if (field === HELLO_FIELD) {
      if (envelope) this.emit('hello', cluster, envelope);
      return;
    }
    this.#take(cluster, field, envelope);
  }

  /** Nothing waits for it: a cluster's reports may have to wait their turn. */
  #take(cluster: Cluster, field: string, envelope?: Buffer): void {
    const { observed, log } = this.#options;
    observed
      .take(cluster, field, envelope)
      .catch((error) => log.debug({ cluster: cluster.name }, `cannot read a report: ${messageOf(error)}`));
  }

  async #sweep(heartbeatMs: number): Promise<void> {
    const { subscriber, clusters, observed, health } = this.#options;
    for (const [channel, name] of this.#subscribed) {
      if (clusters.get(name)) continue;
      this.#subscribed.delete(channel);
      subscriber.sunsubscribe(channel).catch(() => undefined);
    }
    await health.check('subscriptions', () => this.#subscribeAll());
    // An idle subscription would never notice that its connection is dead.
    subscriber.ping().catch(() => undefined);
    for (const cluster of observed.quietFor(heartbeatMs * 1.5)) this.#take(cluster, HEARTBEAT_FIELD);
  }
}
