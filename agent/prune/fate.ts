import { groupOf } from '../../shared/kube/objects.ts';
import type { Live } from '../drift/live.ts';
import { CRD, groupKindOf, NAMESPACE } from '../reconcile/order.ts';
import type { Pass } from '../reconcile/pass.ts';
import type { Entry } from '../state/inventory.ts';
import { isClaimed } from './claimants.ts';
import { reasonToKeep } from './decide.ts';
import type { DroppedObject } from './waiting.ts';

export type Fate = { action: 'delete' | 'withdraw' } | { action: 'hand-over' | 'keep'; reason: string };

/** Whether deleting this Namespace or CRD would take along an object that some bundle still wants. */
function holdsWantedObjects(pass: Pass, container: Entry, resourceOf: (entry: Entry) => boolean): boolean {
  return pass.cluster.bundles.values().some((stored) => {
    // In a preview, the pass has its own copy of the bundle.
    const bundle = stored.name === pass.bundle.name ? pass.bundle : stored;
    return bundle.inventory
      .values()
      .some((entry) => entry !== container && entry.uid && resourceOf(entry) && bundle.claims(entry));
  });
}

function reasonInUse(pass: Pass, entry: Entry, definedKind: string | undefined): string | undefined {
  const groupKind = groupKindOf(entry);
  if (groupKind === NAMESPACE && entry.name === pass.cluster.options.namespace) return 'the agent runs in it';
  const group = entry.name.slice(entry.name.indexOf('.') + 1);
  const isInUse =
    (groupKind === NAMESPACE && holdsWantedObjects(pass, entry, ({ namespace }) => namespace === entry.name)) ||
    (groupKind === CRD &&
      holdsWantedObjects(pass, entry, ({ apiVersion, kind }) => kind === definedKind && groupOf(apiVersion) === group));
  return isInUse ? 'deleting it would delete objects that a bundle still wants' : undefined;
}

/** What becomes of a dropped object that is ours and due. For a CRD, `definedKind` is the kind that it serves. */
export async function fateOf(pass: Pass, object: DroppedObject, live: Live, definedKind?: string): Promise<Fate> {
  const entry = object.ref;
  if (entry.shared) return { action: 'withdraw' };
  if (live.sharers || (await isClaimed(pass, object))) {
    return { action: 'hand-over', reason: 'another bundle declares it' };
  }
  const reason = reasonToKeep(entry, entry.rules?.keep, live.keep) ?? reasonInUse(pass, entry, definedKind);
  return reason ? { action: 'keep', reason } : { action: 'delete' };
}
