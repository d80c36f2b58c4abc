import { EventEmitter, on } from 'node:events';
import { watch } from '../../shared/kube/watch.ts';
import { KINDS, type Plane, sandbox } from '../support/index.ts';
import { now, PATIENCE_MS } from './meter.ts';
import type { ConfigMap } from './workload.ts';

const identity = ({ metadata, data }: ConfigMap) => `${metadata.namespace}/${metadata.name}=${data?.value}`;

/** Sees ConfigMaps arrive on a target, through one watch that serves both sides. */
export class Arrivals {
  readonly #events = new EventEmitter();
  #failure: unknown;

  static async open({ client }: Plane): Promise<Arrivals> {
    const arrivals = new Arrivals();
    const stop = new AbortController();
    sandbox().defer(() => stop.abort());
    let resourceVersion = '';
    for await (const page of client.pages(KINDS.configMap)) ({ resourceVersion } = page);
    const follow = async () => {
      while (!stop.signal.aborted) {
        for await (const event of watch(client, KINDS.configMap, { resourceVersion, signal: stop.signal })) {
          if (event.type === 'OPENED') continue;
          resourceVersion = event.object.metadata.resourceVersion!;
          if (event.type === 'ADDED' || event.type === 'MODIFIED') arrivals.#events.emit('object', event.object);
        }
      }
    };
    follow().catch((error) => {
      arrivals.#failure = error;
      arrivals.#events.emit('close');
    });
    return arrivals;
  }

  /** Milliseconds from the start of `write` until each of the objects has been seen with its data. */
  async time(objects: ConfigMap[], write: () => Promise<unknown>): Promise<number> {
    if (this.#failure) throw this.#failure;
    const awaited = new Set(objects.map(identity));
    const seen = on(this.#events, 'object', { close: ['close'], signal: AbortSignal.timeout(PATIENCE_MS) });
    const lastArrival = async () => {
      for await (const [object] of seen) if (awaited.delete(identity(object)) && awaited.size === 0) return now();
      throw this.#failure;
    };
    const start = now();
    const [end] = await Promise.all([lastArrival(), write()]);
    return end - start;
  }
}
