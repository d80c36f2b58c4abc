import { dump } from 'js-yaml';
import { crdManifests } from '../../shared/resources/crds.ts';

export function generate(): Record<string, string> {
  const header = '# Generated from shared/resources by `npm run generate`.\n';
  const text =
    header +
    crdManifests()
      .map((crd) => dump(crd, { lineWidth: 120, noRefs: true }))
      .join('---\n');
  // Helm packs only what is inside a chart.
  return { 'deploy/crds/crds.yaml': text, 'deploy/charts/spokesync-hub/crds/crds.yaml': text };
}
