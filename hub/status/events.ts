import { LRUCache } from 'lru-cache';
import { messageOf } from '../../shared/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import type { KubeObject } from '../../shared/kube/objects.ts';
import type { HubContext } from '../context.ts';

const PER_OBJECT = { burst: 8, refillMs: 60_000 };
const OVERALL = { burst: 200, refillMs: 200 };

/** When the bucket will be full again, after taking one more from it; undefined when it is empty. */
function take(fullAt: number, { burst, refillMs }: typeof OVERALL, now: number): number | undefined {
  const next = Math.max(fullAt, now) + refillMs;
  return next - now <= burst * refillMs ? next : undefined;
}

/** Kubernetes Events for transitions. Beyond the rate they are dropped: status always has the present. */
export class Events {
  readonly #hub: HubContext;
  readonly #buckets = new LRUCache<string, number>({ max: 20_000 });
  #overall = 0;

  constructor(hub: HubContext) {
    this.#hub = hub;
  }

  /** Resolves with whether it wrote one. */
  async record(object: KubeObject, type: 'Normal' | 'Warning', reason: string, message: string): Promise<boolean> {
    const { writer, controllers, log } = this.#hub;
    const { name, namespace, uid = '' } = object.metadata;
    const now = Date.now();
    const own = take(this.#buckets.get(uid) ?? 0, PER_OBJECT, now);
    const overall = take(this.#overall, OVERALL, now);
    if (!controllers.has('events') || own === undefined || overall === undefined) return false;
    this.#buckets.set(uid, own);
    this.#overall = overall;
    const time = new Date(now).toISOString();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: {
        namespace,
        name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${own.toString(16)}${uid.slice(0, 4)}`,
      },
      involvedObject: { apiVersion: object.apiVersion, kind: object.kind, namespace, name, uid },
      source: { component: 'spokesync-hub' },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    };
    await writer
      .create(KINDS.event, event, { metadataOnly: true })
      .catch((error) => log.debug(`cannot record an Event: ${messageOf(error)}`));
    return true;
  }
}
