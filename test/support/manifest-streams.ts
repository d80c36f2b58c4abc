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
