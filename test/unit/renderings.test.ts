import { expect, test } from 'vitest';
import { Renderings } from '../../hub/bundles/renderings.ts';
import { targetsOf } from '../../hub/bundles/targets.ts';
import { HubSecret } from '../../hub/hub-secret.ts';
import { emptyLedger } from '../../hub/ledger/ledger.ts';
import { Packer } from '../../hub/publishing/content.ts';
import { reviseBundle } from '../../hub/revisions/revision.ts';
import { syncBundleSpec } from '../../shared/resources/sync-bundle.ts';

test('a cluster that is relabelled during a pass is rendered with the labels that selected it', async () => {
  const cluster = (env) => ({ metadata: { name: 'edge', namespace: 'hub', labels: { env } }, spec: {} });
  const spec = syncBundleSpec.parse({
    substitute: true,
    placement: { clusterSelector: { matchLabels: { env: 'test' } } },
  });
  const bundle: any = { metadata: { name: 'web', namespace: 'hub' }, spec };
  const object = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'a' },
    data: { env: '${cluster.labels.env}' },
  };
  const content = {
    manifests: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'a', json: JSON.stringify(object) }],
    notes: [],
  };
  const secret = new HubSecret(Buffer.alloc(32));
  const revision = await reviseBundle(bundle, content, { namespace: 'hub', secret }, new Packer(secret, 'hub'));

  const link: any = { name: 'edge', resource: cluster('test'), channel: {} };
  const { targets } = targetsOf(bundle, 'active', undefined, [link]);
  link.resource = cluster('prod');
  const state: any = { revisions: new Map([[revision.id, revision]]) };
  const renderings = await Renderings.make(state, undefined as never, emptyLedger(), revision.id, targets);
  expect(JSON.parse(renderings.find(revision.id, 'edge')!.manifests[0]!.json).data).toEqual({ env: 'test' });
});
