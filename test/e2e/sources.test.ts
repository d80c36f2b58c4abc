import { brotliCompressSync, gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseJson } from '../../shared/json.ts';
import {
  conditionOf,
  configMap,
  deployment,
  eventually,
  type Fleet,
  gadgetDefinition,
  KINDS,
  planes,
  startFleet,
  unique,
} from '../support/index.ts';
import { asStream } from '../support/manifest-streams.ts';

const SOURCE = { 'spokesync.dev/source': 'true' };
let fleet: Fleet;

beforeAll(async () => {
  fleet = await startFleet({
    tenants: ['team', 'noisy'],
    labels: { one: { size: 'large' }, two: { size: 'small' } },
    hubArgs: ['--select-kinds=ConfigMap,Secret,Service,Gadget'],
  });
});

const live = (cluster: string, name: string, kind = KINDS.configMap, namespace = fleet.namespace) =>
  fleet.clusters[cluster]!.client.find<any>(kind, { namespace, name });

const failsWith = (key: string, cause: string) =>
  fleet.waitFor(key, (bundle) => {
    const ready = conditionOf(bundle, 'Ready');
    return ready?.status === 'False' && ready.message.includes(cause);
  });

describe.concurrent('sources', () => {
  test('every kind of source and packing arrives, with values as kubectl reads them', async () => {
    const [name, group] = [unique('all'), `${unique('read')}.example.com`];
    const gadget = `apiVersion: ${group}/v1\r\nkind: Gadget\r\nmetadata: {name: ${name}}\r\nspec: {mode: 0644, flag: on, big: 9007199254740993}\r\n`;
    await fleet.putSource(name, {
      'a.yaml.gz': gzipSync(asStream([configMap(`${name}-gz`)])),
      'b.yaml.br': brotliCompressSync(asStream([configMap(`${name}-br`)])),
      'c.yaml': Buffer.from(`\uFEFF${gadget}`, 'utf16le'),
    });
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [configMap(`${name}-list`)] });
    await planes.hub.apply(configMap(name, { 'list.json': list }, { namespace: fleet.namespace, labels: SOURCE }));
    await fleet.putBundle(name, {
      sources: [{ manifests: [gadgetDefinition(group)] }, { secretRef: { name } }, { configMapRef: { name } }],
    });
    await fleet.ready(name);
    for (const suffix of ['gz', 'br', 'list']) expect(await live('two', `${name}-${suffix}`)).toBeDefined();
    const kind = await planes.two.kindOf({ apiVersion: `${group}/v1`, kind: 'Gadget' });
    expect((await live('two', name, kind)).spec).toEqual(parseJson('{"mode":420,"flag":true,"big":9007199254740993}'));
  });

  test('selected objects are copied without what the hub assigned, and followed', async () => {
    const [name, group] = [unique('shared'), `${unique('select')}.example.com`];
    const metadata = { namespace: fleet.namespace, name, labels: { ...SOURCE, share: name } };
    const gadget = { apiVersion: `${group}/v1`, kind: 'Gadget', metadata };
    await Promise.all([planes.hub, planes.two].map((plane) => plane.apply(gadgetDefinition(group))));
    const { uid } = (await planes.hub.apply({ ...gadget, spec: { n: 1 }, status: { seen: true } })).metadata;
    const service = await planes.hub.apply({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { ...metadata, ownerReferences: [{ apiVersion: gadget.apiVersion, kind: 'Gadget', name, uid }] },
      spec: { ports: [{ port: 80 }] },
    });
    await fleet.putBundle(name, {
      placement: { clusterNames: ['two'] },
      sources: [
        { select: { apiVersion: 'v1', kind: 'Service', labelSelector: { matchLabels: { share: name } } } },
        { select: { apiVersion: gadget.apiVersion, kind: 'Gadget', name } },
      ],
    });
    await fleet.ready(name);
    const copy = await live('two', name, KINDS.service);
    expect(copy.metadata.ownerReferences).toBeUndefined();
    expect(copy.metadata.labels).toEqual({ share: name, 'spokesync.dev/managed': 'true' });
    const applied = await planes.two.kubectl([
      'get',
      'service',
      name,
      '-n',
      fleet.namespace,
      '-o',
      'jsonpath={.metadata.managedFields}',
    ]);
    expect(applied.stdout).toContain('f:ports');
    expect(applied.stdout).not.toContain('clusterIP');

    const kind = await planes.two.kindOf(gadget);
    expect((await live('two', name, kind)).status).toBeUndefined();
    await planes.hub.apply({ ...gadget, spec: { n: 2 } });
    await planes.hub.client.mergePatch(KINDS.service, service.metadata, { metadata: { labels: { share: null } } });
    await eventually(
      async () => (await live('two', name, kind)).spec.n === 2 && !(await live('two', name, KINDS.service)),
    );
  });

  test('a source that breaks, loses its label or goes changes nothing, and the cause is named', async () => {
    const name = unique('fragile');
    const stream = (value: string) => asStream([configMap(name, { value }), configMap(`${name}-b`)]);
    const { metadata } = await fleet.putSource(name, { 'a.yaml': stream('good') });
    await fleet.putBundle(name, { sources: [{ secretRef: { name } }] });
    const { revision } = (await fleet.ready(name)).status;
    const audit = fleet.clusters.two!.audit({ name: [name, `${name}-b`] });

    await fleet.putSource(name, {
      'a.yaml': `${asStream([configMap(name, { value: 'bad' })])}\n---\n\npassword: *hunter2\n`,
    });
    const broken = await failsWith(name, `Secret ${name}, key a.yaml, document 2, line 4: invalid YAML`);
    expect(JSON.stringify(broken.status) + fleet.hub.output()).not.toContain('hunter2');
    await planes.hub.client.mergePatch(KINDS.secret, metadata, { metadata: { labels: null } });
    await failsWith(name, 'or lacks the label spokesync.dev/source=true');
    await planes.hub.client.delete(KINDS.secret, metadata);
    await fleet.putSource(name, { 'a.yaml': stream('bad'), 'b.yaml': [configMap(name)] });
    expect((await failsWith(name, 'is in the bundle twice')).status.revision).toBe(revision);
    expect(await audit.writes()).toEqual([]);

    await fleet.putSource(name, { 'a.yaml': stream('mended') });
    await fleet.ready(name, { notRevision: revision });
    expect((await live('two', name)).data).toEqual({ value: 'mended' });
  });

  test('an export of a synced object can be pushed to another cluster', async () => {
    const name = unique('export');
    await fleet.sync(name, [deployment(name)], { placement: { clusterNames: ['one'] } });
    const { stdout } = await planes.one.kubectl([
      'get',
      'deployments',
      '-n',
      fleet.namespace,
      '--field-selector',
      `metadata.name=${name}`,
      '-o',
      'yaml',
    ]);
    await fleet.cli(['push', `${name}-copy`, '-f', '-', '--cluster-name', 'two'], { input: stdout });
    const copy = await eventually(async () => (await live('two', name, KINDS.deployment)) ?? false);
    expect(copy.spec).toEqual((await live('one', name, KINDS.deployment)).spec);
    expect(copy.metadata.annotations['spokesync.dev/origin']).toMatch(/-copy$/);
  });
});

describe('rendering', () => {
  test('a missing value fails its cluster alone, and a new value is applied only where it is read', async () => {
    const name = unique('vary');
    await fleet.patchCluster('one', { spec: { values: { db: { host: 'db-1' } } } });
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name },
      stringData: { url: 'pg://${cluster.values.db.host}' },
    };
    await fleet.putBundle(name, {
      substitute: true,
      injectLabels: { size: '${cluster.labels.size}' },
      overrides: [
        {
          clusterSelector: { matchLabels: { size: 'small' } },
          target: { kind: 'ConfigMap' },
          mergePatch: { data: { cache: 'off' } },
        },
      ],
      sources: [{ manifests: [secret, configMap(name, { cache: 'on', cluster: '${cluster.name}' })] }],
    });
    const { status } = await fleet.waitFor(
      name,
      ({ status }) => status.clusters?.ready === 1 && status.clusters.failed === 1,
    );
    expect(status.problems).toMatchObject([
      { cluster: 'two', message: expect.stringContaining('cluster.values.db.host is not set') },
    ]);
    expect(await live('two', name)).toBeUndefined();

    await fleet.patchCluster('two', { spec: { values: { db: { host: 'db-2' } } } });
    await fleet.ready(name);
    expect(await live('one', name)).toMatchObject({
      metadata: { labels: { size: 'large' } },
      data: { cache: 'on', cluster: 'one' },
    });
    expect(await live('two', name)).toMatchObject({
      metadata: { labels: { size: 'small' } },
      data: { cache: 'off', cluster: 'two' },
    });

    const audits = [fleet.clusters.one!, fleet.clusters.two!].map((cluster) => cluster.audit({ name }));
    await fleet.patchCluster('two', { spec: { values: { db: { host: 'db-3' } } } });
    await eventually(async () => atob((await live('two', name, KINDS.secret)).data.url) === 'pg://db-3');
    await fleet.ready(name);
    await eventually(async () => {
      expect(await Promise.all(audits.map((audit) => audit.writes()))).toMatchObject([[], [{ resource: 'secrets' }]]);
    });
  });
});

describe('hard cases', () => {
  test("one tenant's huge and bad bundles are refused by name, and hold up nobody else", async () => {
    const noisy = (name: string) => `${fleet.tenants[1]}/${name}`;
    const head = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n';
    const item = `- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: [${'{a: 1}, '.repeat(40)}]}\n`;
    const aliases = Array.from({ length: 40 }, (_, at) => `l${at + 1}: &l${at + 1} [*l${at}, *l${at}]\n`).join('');
    const loop = `[${Array.from({ length: 100 }, (_, at) => at).join()}]`;
    const cases: [string, string, string][] = [
      ['huge', `apiVersion: v1\nkind: List\nitems:\n${item.repeat(10_001)}`, '10,000 objects'],
      ['bomb', ' '.repeat(65 << 20), '64 MiB'],
      ['aliases', `${head}l0: &l0 [a]\n${aliases}`, 'aliases expand'],
      ['deep', `${head}data: ${'['.repeat(300)}`, '200 levels'],
      ['runaway', `${head}data: {a: "\${${`${loop}.all(x, `.repeat(5)}true)))))}"}`, 'takes too long'],
    ];
    const name = unique('quiet');
    for (const [key, text] of cases) await fleet.putSource(noisy(key), { 'a.gz': gzipSync(text, { level: 1 }) });
    for (const [key] of cases)
      await fleet.putBundle(noisy(key), { substitute: true, sources: [{ secretRef: { name: key } }] });
    await fleet.sync(name, [configMap(name)]);
    expect((await fleet.api(`/api/v1/bundles/${fleet.namespace}/${name}`)).state).toBe('Ready');
    for (const [key, , cause] of cases)
      await fleet.waitFor(noisy(key), ({ status }) => JSON.stringify(status).includes(cause));
    expect(fleet.hub.running).toBe(true);
    await Promise.all(cases.map(([key]) => fleet.deleteBundle(noisy(key))));
  });

  test('the last good revision reaches a new cluster after a hub restart and a Redis flush', async () => {
    const name = unique('last-good');
    const placement = { clusterSelector: { matchLabels: { wants: name } }, clusterNames: ['two'] };
    await fleet.putSource(name, { 'a.yaml': [configMap(name, { value: 'good' })] });
    await fleet.putBundle(name, { placement, sources: [{ secretRef: { name } }] });
    await fleet.ready(name);
    await fleet.putSource(name, { 'a.yaml': '[' });
    await failsWith(name, 'invalid YAML');

    await fleet.hub.stop();
    await fleet.redis.client.flushall();
    await fleet.startHub();
    await fleet.patchCluster('one', { metadata: { labels: { wants: name } } });
    await eventually(async () => expect((await live('one', name)).data).toEqual({ value: 'good' }));
    expect((await live('two', name)).data).toEqual({ value: 'good' });
    await failsWith(name, 'invalid YAML');
  });
});
