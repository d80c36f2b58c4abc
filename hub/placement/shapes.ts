import { isCollectableKind, isKeptByDefault } from '../../shared/deletion-rules.ts';
import { shortDigest } from '../../shared/digest.ts';
import { isBuiltInClusterScoped } from '../../shared/kube/kinds.ts';
import { describeObject, groupOf, identityOf, type KubeObject } from '../../shared/kube/objects.ts';
import type { Manifest } from '../../shared/manifests/manifest.ts';
import { ANNOTATIONS, GROUP } from '../../shared/resources/names.ts';
import type { ApplyPolicy } from '../../shared/wire/bundle.ts';
import type { Shape } from '../ledger/ledger.ts';

const prunability = new WeakMap<Manifest, boolean>();

/** Garbage-collectable objects do not count: they go only when nothing uses them. */
function countsAsDeletion(manifest: Manifest): boolean {
  const marks = manifest.json.includes(`${GROUP}/`)
    ? (JSON.parse(manifest.json) as KubeObject).metadata.annotations
    : {};
  const mode = marks?.[ANNOTATIONS.mode];
  if (mode === 'release' || mode === 'observe') return false;
  if (isCollectableKind(manifest) && marks?.[ANNOTATIONS.garbageCollectable] === 'true') return false;
  const keep = marks?.[ANNOTATIONS.keep];
  return keep ? keep === 'false' : !isKeptByDefault(manifest);
}

/** The hub cannot know the scope of a custom kind. Taking it as namespaced can only count a deletion too many. */
export function shapeOf(manifests: readonly Manifest[], policy: ApplyPolicy): Shape {
  const { targetNamespaceSelector: selector, targetNamespace } = policy;
  const fallback = selector ? `(selector ${shortDigest(selector).slice(0, 6)})` : targetNamespace;
  const prunable: string[] = [];
  const kept: string[] = [];
  for (const manifest of manifests) {
    const { apiVersion, kind, name } = manifest;
    const namespace = isBuiltInClusterScoped(groupOf(apiVersion), kind) ? undefined : (manifest.namespace ?? fallback);
    const counts = prunability.get(manifest) ?? countsAsDeletion(manifest);
    prunability.set(manifest, counts);
    (counts ? prunable : kept).push(identityOf({ apiVersion, kind, namespace, name }));
  }
  return { id: shortDigest([prunable.sort(), kept.sort()]), prunable, kept };
}

export function sizeOf(shape: Shape): number {
  return shape.prunable.length + shape.kept.length;
}

/** What going from one shape to another, or to nothing, deletes. */
export function prunedBetween(from: Shape, to: Shape | undefined): string[] {
  const staying = new Set([...(to?.prunable ?? []), ...(to?.kept ?? [])]);
  return from.prunable.filter((identity) => !staying.has(identity));
}

export function describeIdentity(identity: string): string {
  const [, kind = '', namespace, ...name] = identity.split('/');
  return describeObject({ kind, namespace, name: name.join('/') });
}
