import { Queue } from 'bullmq';
import { QUEUE_NAME } from '../../shared/wire/keys.ts';
import type { Job } from '../../shared/wire/messages.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { HubContext } from '../context.ts';

/** Tells agents where to look. Only `add` is ever called: an agent can write its queue, and could steer other calls. */
export class Jobs {
  readonly #hub: HubContext;
  readonly #queues = new Map<string, Queue<Job>>();

  constructor(hub: HubContext) {
    this.#hub = hub;
    // Each queue listens on the one shared connection. Not zero: BullMQ adds to the limit.
    hub.redis.setMaxListeners(Infinity);
  }

  /**
   * Jobs for the same thing are merged, except that one which comes while another is active is kept. The session is part
   * of the id, so a job that a killed agent left active holds nothing up.
   */
  async add(link: ClusterLink, job: Job): Promise<void> {
    const id = `${link.session}.${job.bundle ?? job.preview ?? (job.resend ? 'resend' : 'all')}`;
    await this.#queueOf(link).add('look', job, { deduplication: { id, keepLastIfActive: true } });
  }

  /** Nothing reads a queue's event stream, which would grow to 400 KB. The limit is lost with Redis's data. */
  async limitEvents({ keys }: ClusterLink): Promise<void> {
    await this.#hub.redis.hset(`${keys.queuePrefix}:${QUEUE_NAME}:meta`, 'opts.maxLenEvents', 1);
  }

  async close(cluster: string): Promise<void> {
    const queue = this.#queues.get(cluster);
    this.#queues.delete(cluster);
    await queue?.close();
  }

  #queueOf({ name, keys }: ClusterLink): Queue<Job> {
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue<Job>(QUEUE_NAME, {
        connection: this.#hub.redis,
        prefix: keys.queuePrefix,
        // With these checks on, add() hangs when Redis has never been reachable.
        skipVersionCheck: true,
        skipWaitingForReady: true,
        skipMetasUpdate: true,
      });
      // The connection's own listener reports its errors, once instead of once per cluster.
      queue.on('error', () => undefined);
      this.#queues.set(name, queue);
    }
    return queue;
  }
}
