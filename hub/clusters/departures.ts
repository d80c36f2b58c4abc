import { splitKey } from '../../shared/kube/objects.ts';
import { ANNOTATIONS } from '../../shared/resources/names.ts';
import type { BundleController } from '../bundles/controller.ts';
import type { BundleServices } from '../bundles/services.ts';
import { REMEMBERS_ALL } from '../ledger/lineage.ts';
import { rightsOn } from '../placement/place.ts';
import { makeOrder } from '../publishing/order.ts';
import type { ClusterLink } from './link.ts';

/** The bundles that have yet to leave a cluster. One in a namespace that cannot be read counts, since it may be there. */
export function bundlesOn({ name }: ClusterLink, { ledgers }: BundleServices, bundles: BundleController): string[] {
  return ledgers.bundles().filter((key) => ledgers.get(key)?.members.has(name) && bundles.accountsFor(key, name));
}

/**
 * Carries out `spokesync forget`: the removal of a bundle that the cluster holds and the hub does not know.
 * Resolves with undefined while it is under way, and then with why it was refused, if it was.
 */
export async function forgetBundle(
  link: ClusterLink,
  { publisher }: BundleServices,
  bundles: BundleController,
): Promise<{ refusal?: string } | undefined> {
  const request = link.resource.metadata.annotations?.[ANNOTATIONS.forget] ?? '';
  const [, action, key = ''] = /^(delete|orphan) (\S+)$/.exec(request) ?? [];
  if (action !== 'delete' && action !== 'orphan')
    return { refusal: 'expected "delete" or "orphan", a space, and NAMESPACE/NAME' };
  if (!link.loaded || !link.connected) return undefined;
  const report = link.reports.get(key);
  if (bundles.accountsFor(key, link.name))
    return { refusal: `the hub knows ${key}; change its placement or delete it instead` };
  if (!report) return { refusal: `${link.name} holds no bundle ${key}` };
  if (report.outcome.removed) return {};
  const suspend = (action === 'delete' && link.resource.spec.suspend) || undefined;
  const { serviceAccount } = rightsOn(link.resource, splitKey(key).namespace) ?? {};
  const order = makeOrder(
    { action, revision: report.revision, lineage: REMEMBERS_ALL, serviceAccount, suspend },
    'forget',
  );
  await publisher.publish(key, publisher.due(key, [[link, order]]), Date.now());
  return undefined;
}
