import { shortDigest } from '../../shared/digest.ts';
import type { BundleRecord } from '../../shared/wire/messages.ts';
import type { PackedContent } from './content.ts';

/** A record without its sequence. Clusters that are asked the same share one. */
export interface Order extends Omit<BundleRecord, 'sequence'> {
  /** Absent for a removal, and for a record that was read back from Redis. */
  content?: PackedContent;
}

/**
 * The lineage and `spare` are left out of the digest: an agent needs the new ones only together with a change of its
 * own. `occasion` makes an otherwise equal order count as new.
 */
export function makeOrder(fields: Omit<Order, 'digest'>, occasion: unknown): Order {
  const { action, revision, index, serviceAccount, suspend, reapply } = fields;
  const account = serviceAccount && [serviceAccount.namespace, serviceAccount.name];
  return { ...fields, digest: shortDigest([action, revision, index, account, suspend, reapply, occasion]) };
}
