import { dump } from 'js-yaml';

export function yamlStream(documents: readonly object[]): string {
  return documents.map((document) => dump(document, { lineWidth: -1, noRefs: true })).join('---\n');
}
