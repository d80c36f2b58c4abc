import { hasStatus } from '../../shared/kube/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { splitKey } from '../../shared/kube/objects.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { makeOrder } from '../publishing/order.ts';
import type { Delivery } from '../publishing/publisher.ts';
import { summarizeObstacle } from '../status/bundle-summary.ts';
import { statusOf } from '../status/conditions.ts';
import type { BundleServices } from './services.ts';

/** Lets a bundle go without waiting for any cluster. One that misses the record just goes on keeping the objects. */
export async function abandon({ ledgers, clusters, publisher, hub }: BundleServices, key: string): Promise<void> {
  const ledger = ledgers.get(key);
  if (!ledger) return;
  const now = Date.now();
  const deliveries = [...ledger.members].flatMap(([name, { revision }]): Delivery[] => {
    const link = clusters.get(name);
    return link ? [[link, makeOrder({ action: 'orphan', revision, lineage: ledger.lineage }, now)]] : [];
  });
  if (hub.redis.status === 'ready') await publisher.publish(key, publisher.due(key, deliveries), now);
  await ledgers.remove(key);
  hub.log.info({ bundle: key }, 'orphaned its objects');
}

/**
 * For a bundle in a namespace that is no longer watched: its clusters keep what they have, and its finalizer goes,
 * so that deleting it cannot hang. Where the hub has lost its rights too, it can only say so.
 */
export async function releaseUnwatched(services: BundleServices, key: string): Promise<void> {
  const { hub, writer, finalizers, ledgers } = services;
  try {
    const bundle = await hub.client.find<SyncBundle>(KINDS.syncBundle, splitKey(key));
    if (!bundle || bundle.metadata.deletionTimestamp) await abandon(services, key);
    if (!bundle || !finalizers.isOn(bundle)) return;
    const obstacle = {
      state: 'Unknown' as const,
      message: 'the hub no longer watches this namespace; updates have stopped and nothing was deleted',
    };
    const summary = summarizeObstacle(bundle.spec, obstacle, ledgers.get(key));
    if (hub.controllers.has('status')) await writer.setStatus(bundle, statusOf(summary, bundle, bundle.status));
    await finalizers.remove(bundle);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    hub.log.warn({ bundle: key }, 'cannot release it without rights in its namespace; remove its finalizer by hand');
  }
}
