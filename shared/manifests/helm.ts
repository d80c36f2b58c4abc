import { holdsOtherObjects } from '../deletion-rules.ts';
import type { KubeObject } from '../kube/objects.ts';
import { ANNOTATIONS } from '../resources/names.ts';

/** Far from any wave that people write, with room for hook weights on both sides. */
const HOOK_WAVE = 1_000_000;

/**
 * Adds, in place, the annotations that Helm's stand for; those that the manifest already has win.
 * Returns the events of a hook that has no counterpart and is to be skipped.
 */
export function translateHelm(object: KubeObject): string | undefined {
  const { annotations } = object.metadata;
  if (!annotations) return undefined;
  if (annotations['helm.sh/resource-policy']?.trim().toLowerCase() === 'keep') annotations[ANNOTATIONS.keep] ??= 'true';

  const events = annotations['helm.sh/hook']?.toLowerCase().match(/[^\s,]+/g);
  if (!events) return undefined;
  const runs = (when: string) => events.includes(`${when}-install`) || events.includes(`${when}-upgrade`);
  if (!runs('pre') && !runs('post')) return events.join(',').slice(0, 60);

  // Helm takes a weight that is not an integer as 0.
  const written = annotations['helm.sh/hook-weight'] ?? '';
  const weight = /^[-+]?\d+$/.test(written) ? Math.max(-HOOK_WAVE / 2, Math.min(Number(written), HOOK_WAVE / 2)) : 0;
  annotations[ANNOTATIONS.wave] ??= String((runs('pre') ? -HOOK_WAVE : HOOK_WAVE) + weight);
  if (!holdsOtherObjects(object)) annotations[ANNOTATIONS.recreate] ??= 'true';
  return undefined;
}
