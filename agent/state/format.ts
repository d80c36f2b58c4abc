import * as z from 'zod';
import { isRecord } from '../../shared/kube/objects.ts';
import { applyPolicy, directive } from '../../shared/wire/bundle.ts';
import { entry, stayed } from './inventory.ts';

export const STATE_FORMAT = 1;

const bundleState = z.object({
  assignment: z
    .object({
      bundle: z.string(),
      directive,
      content: z
        .object({ policy: applyPolicy, objects: z.array(z.object({ hash: z.string(), json: z.string() })) })
        .optional(),
    })
    .refine((assignment) => (assignment.directive.action === 'apply') === (assignment.content !== undefined)),
  inventory: z.array(entry),
  stayed: z.array(stayed),
  /** The inventory began from nothing, and the cluster has yet to be searched for objects of an earlier one. */
  unsearched: z.boolean(),
  /** When a delete or orphan finished. */
  removedAt: z.number().optional(),
});
export type BundleState = z.infer<typeof bundleState>;

export type Decoded = { state: BundleState } | { newerFormat: number } | { damage: string };

export function encodeState(state: BundleState): string {
  return JSON.stringify({ format: STATE_FORMAT, ...state });
}

/** The reasons for damage never quote the text, which holds Secrets. */
export function decodeState(text: string): Decoded {
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    return { damage: 'it is not JSON' };
  }
  if (!isRecord(document) || typeof document.format !== 'number') return { damage: 'it has no format version' };
  if (document.format > STATE_FORMAT) return { newerFormat: document.format };
  const parsed = bundleState.safeParse(document);
  return parsed.success ? { state: parsed.data } : { damage: `${parsed.error.issues[0]?.path.join('.')} is not valid` };
}
