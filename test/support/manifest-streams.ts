import { parseJson } from '../../shared/json.ts';
import { ManifestReader } from '../../shared/manifests/reader.ts';

export const streamOf = (content: string | Uint8Array, file = 'a.yaml') => ({
  label: file,
  file,
  load: () => Buffer.from(content),
});

export const objectsOf = (manifests: readonly { json: string }[]): any[] =>
  manifests.map(({ json }) => parseJson(json));

/** The objects of one stream, before the rules that hold across a bundle. */
export async function readObjects(content: string | Uint8Array, file?: string) {
  const located = await new ManifestReader().read([streamOf(content, file)]);
  return objectsOf(located.map(({ parsed }) => parsed.manifest));
}

export const asStream = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join('\n---\n');

/** A namespaced kind `Gadget` in that group, whose spec may hold anything. */
export function gadgetDefinition(group: string) {
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `gadgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}
