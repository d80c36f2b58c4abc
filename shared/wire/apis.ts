import { hash } from 'node:crypto';
import * as z from 'zod';
import { MIB } from '../bytes.ts';

/** Together these keep the list within a heartbeat's limit. */
export const MAX_APIS = 20_000;
export const MAX_APIS_BYTES = MIB;
export const ALL_APIS = '*';

const names = z.array(z.string().max(512)).max(MAX_APIS);

/** What a cluster serves. */
const apiList = z.object({
  /** As Helm names them: `GROUP/VERSION` and `GROUP/VERSION/Kind`. Sorted. */
  served: names,
  /** The group versions of which `served` may lack something, since their discovery failed; or `ALL_APIS`. */
  unsure: names,
});
export type ApiList = z.infer<typeof apiList>;

/** A heartbeat has only the digest, unless the hub has asked for the list. Before the first discovery it has neither. */
export const apiReport = z.object({ digest: z.string().max(64).optional(), list: apiList.optional() });

/** A hub takes this for the list itself, whichever cluster it first had that from, so it must resist collisions. */
export function digestOfApis({ served, unsure }: ApiList): string {
  return hash('sha256', JSON.stringify([served, unsure]), 'hex');
}
