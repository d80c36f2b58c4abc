import { MIB } from '../../shared/bytes.ts';
import type { Outcome } from '../../shared/wire/bundle.ts';

export type Placement = Pick<Outcome, 'namespaces' | 'namespaceLabels'>;

/** A report must stay small enough for the hub to open it. */
const MAX_LABELS_BYTES = MIB;
/** It only repeats the name. */
const NAME_LABEL = 'kubernetes.io/metadata.name';

/** The namespaces with the labels of all of them, or of none if those are too large. */
export function placementOf(
  namespaces: string[],
  labelsOf: (namespace: string) => Record<string, string> | null | undefined,
): Placement {
  const namespaceLabels = namespaces.map((name) => {
    const { [NAME_LABEL]: _, ...labels } = labelsOf(name) ?? {};
    return labels;
  });
  const fits = Buffer.byteLength(JSON.stringify(namespaceLabels)) <= MAX_LABELS_BYTES;
  return fits ? { namespaces, namespaceLabels } : { namespaces };
}
