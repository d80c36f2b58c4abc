import { KINDS } from '../../shared/kube/kinds.ts';
import type { KubeObject } from '../../shared/kube/objects.ts';
import { labelSelector } from '../../shared/resources/fields.ts';
import { ANNOTATIONS } from '../../shared/resources/names.ts';
import { matchesSelector } from '../../shared/resources/selectors.ts';
import { field, items, text } from '../health/fields.ts';
import { keepOf } from '../reconcile/desired.ts';
import { groupKindOf } from '../reconcile/order.ts';
import type { Pass } from '../reconcile/pass.ts';
import type { Entry } from '../state/inventory.ts';

export function takesClaimsAlong(entry: Entry): boolean {
  return entry.rules?.deleteClaims === true && groupKindOf(entry) === 'apps/StatefulSet';
}

/** The controller names a claim `<template>-<set>-<ordinal>` and gives it the selector's labels. Names alone can collide. */
export function isClaimOf(statefulSet: KubeObject, { metadata }: KubeObject): boolean {
  const { matchLabels } = labelSelector.parse(field(statefulSet, 'spec', 'selector'));
  const stem = /^(.*)-\d+$/.exec(metadata.name)?.[1];
  return (
    items(statefulSet, 'spec', 'volumeClaimTemplates').some(
      (template) => stem === `${text(template, 'metadata', 'name')}-${statefulSet.metadata.name}`,
    ) &&
    matchesSelector({ matchLabels }, metadata.labels) &&
    keepOf(metadata.annotations) !== true &&
    metadata.annotations?.[ANNOTATIONS.origin] === undefined
  );
}

export async function findClaims(pass: Pass, statefulSet: KubeObject): Promise<NonNullable<Entry['claims']>> {
  const { namespace } = statefulSet.metadata;
  const claims = await pass.client.list<KubeObject>(KINDS.persistentVolumeClaim, { namespace, metadataOnly: true });
  return claims
    .filter((claim) => isClaimOf(statefulSet, claim))
    .map(({ metadata: { name, uid = '' } }) => ({ name, uid }));
}

/** Call only once the StatefulSet is gone. A claim that was replaced or marked to keep since it was noted stays. */
export async function deleteClaims(pass: Pass, { namespace, claims = [] }: Entry): Promise<void> {
  if (pass.directive.action === 'orphan') return;
  for (const { name, uid } of claims) {
    const ref = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name };
    const claim = await pass.read(KINDS.persistentVolumeClaim, ref, { metadataOnly: true });
    if (claim?.metadata.uid !== uid || keepOf(claim.metadata.annotations)) continue;
    pass.assertCurrent('remove');
    await pass.client.delete(KINDS.persistentVolumeClaim, ref, { uid });
    pass.log('info', 'pruned with its StatefulSet', ref);
  }
}
