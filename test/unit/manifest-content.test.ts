import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ContentReader } from '../../hub/sources/content.ts';
import { parseSelectKinds } from '../../hub/sources/select-kinds.ts';
import { labelsNamedBy } from '../../hub/sources/streams.ts';
import { MIB } from '../../shared/bytes.ts';
import { ManifestReader } from '../../shared/manifests/reader.ts';
import { asStream, objectsOf, readObjects, streamOf } from '../support/manifest-streams.ts';

const object = (kind: string, name: string, metadata = {}, rest = {}, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...rest,
});
const annotated = (name: string, annotations: object, kind = 'ConfigMap') => object(kind, name, { annotations });
const bundle = (spec = {}): any => ({ metadata: { namespace: 'team', name: 'web' }, spec: { sources: [], ...spec } });
const content = (objects: object[], spec = {}) =>
  new ContentReader('team').read(bundle(spec), [streamOf(asStream(objects))]);

describe('exports of live objects', () => {
  const live = { uid: 'u', resourceVersion: '7', generation: 2, creationTimestamp: '2030-01-01T00:00:00Z' };
  const stripped = async (value: object) => (await readObjects(asStream([value])))[0];

  test('lose what the server and spokesync wrote', async () => {
    const metadata = {
      ...live,
      managedFields: [{}],
      finalizers: ['a/b'],
      ownerReferences: [{ uid: 'o' }],
      labels: { 'spokesync.dev/managed': 'true' },
      annotations: {
        'spokesync.dev/origin': 'hub:a/b',
        'spokesync.dev/content-hash': 'h',
        'spokesync.dev/sequence': '1.1',
        'deployment.kubernetes.io/revision': '3',
        'kubectl.kubernetes.io/last-applied-configuration': '{}',
        mine: 'stays',
      },
    };
    expect(await stripped(object('ConfigMap', 'a', metadata, { status: {} }))).toEqual(
      annotated('a', { mine: 'stays' }),
    );
  });

  const chosen = { 'f:spec': { 'f:ports': { 'k:{"port":80,"protocol":"TCP"}': { 'f:nodePort': {} } } } };
  const port = (port: number, nodePort?: number) => ({ port, protocol: 'TCP', nodePort });
  test.each<[string, string, object, object, object]>([
    [
      'v1',
      'Service',
      { managedFields: [{ fieldsV1: chosen }] },
      {
        clusterIP: '10.0.0.9',
        clusterIPs: ['10.0.0.9'],
        ipFamilies: ['IPv4'],
        ports: [port(80, 30080), port(81, 31234)],
      },
      { ports: [port(80, 30080), port(81)] },
    ],
    ['v1', 'Service', {}, { clusterIP: 'None' }, { clusterIP: 'None' }],
    [
      'v1',
      'PersistentVolumeClaim',
      { annotations: { 'pv.kubernetes.io/bound-by-controller': 'yes' } },
      { volumeName: 'pv' },
      {},
    ],
    ['v1', 'PersistentVolume', {}, { claimRef: { name: 'a', uid: 'u' } }, { claimRef: { name: 'a' } }],
    [
      'v1',
      'Pod',
      {},
      { nodeName: 'n', volumes: [{ name: 'kube-api-access-x' }, { name: 'v' }] },
      { volumes: [{ name: 'v' }] },
    ],
    [
      'batch/v1',
      'Job',
      {},
      { selector: {}, template: { metadata: { labels: { 'controller-uid': 'u', app: 'a' } } } },
      { template: { metadata: { labels: { app: 'a' } } } },
    ],
  ])('%s %s loses what its cluster assigned', async (apiVersion, kind, metadata, spec, expected) => {
    const result = await stripped(object(kind, 'a', { ...live, ...metadata }, { spec }, apiVersion));
    expect(result).toEqual(object(kind, 'a', {}, { spec: expected }, apiVersion));
  });

  test('a hand-written manifest keeps those fields', async () => {
    const service = object(
      'Service',
      'a',
      { finalizers: ['a/b'] },
      { spec: { clusterIP: '10.0.0.10', ports: [port(53, 30053)] } },
    );
    expect(await stripped(service)).toEqual(service);
  });
});

describe('a bundle', () => {
  test("turns Helm's annotations into waves, and puts namespaces before the first", async () => {
    const hook = (name: string, events: string, more = {}) => annotated(name, { 'helm.sh/hook': events, ...more });
    const { manifests, notes } = await content([
      object('Namespace', 'ns'),
      annotated('own', { 'spokesync.dev/wave': '2' }, 'Namespace'),
      hook('before', 'pre-install, pre-upgrade', { 'helm.sh/hook-weight': '-5' }),
      hook('after', 'post-upgrade,pre-delete', { 'helm.sh/hook-weight': '3', 'spokesync.dev/recreate': 'false' }),
      hook('check', 'test'),
      hook('tidy', 'post-delete'),
      annotated('data', { 'helm.sh/resource-policy': 'keep', 'spokesync.dev/kep': 'true' }),
    ]);
    const marks = objectsOf(manifests).map(({ metadata: { name, annotations } }) => [
      name,
      ...['wave', 'recreate', 'keep'].map((key) => annotations[`spokesync.dev/${key}`]),
    ]);
    expect(marks).toEqual([
      ['ns', '-1000005', undefined, undefined],
      ['own', '2', undefined, undefined],
      ['before', '-1000005', 'true', undefined],
      ['after', '1000003', 'false', undefined],
      ['tidy', undefined, undefined, undefined],
      ['data', undefined, undefined, 'true'],
    ]);
    expect(notes).toEqual([
      'Skipped Helm hooks: ConfigMap check (test)',
      'Unknown annotations have no effect: spokesync.dev/kep on ConfigMap data',
    ]);
  });

  test.each([
    ['wave', 'first'],
    ['keep', 'yes'],
    ['mode', 'ignore'],
    ['finalize-after', '5'],
  ])('refuses the annotation %s: %s', async (key, value) => {
    const result = content([annotated('a', { [`spokesync.dev/${key}`]: value })]);
    await expect(result).rejects.toThrow(`line 1: ConfigMap a: annotation spokesync.dev/${key} must be`);
  });

  test('takes an expression for a namespace only when it substitutes', async () => {
    const objects = [object('ConfigMap', 'a', { namespace: '${cluster.name}' })];
    await expect(content(objects)).rejects.toThrow('expressions need substitute: true');
    expect(objectsOf((await content(objects, { substitute: true })).manifests)).toEqual(objects);
  });

  test.each([
    [object('ConfigMap', 'a'), object('ConfigMap', 'a', { namespace: 'team' })],
    [object('Namespace', 'a', { namespace: 'x' }), object('Namespace', 'a', { namespace: 'y' })],
    [object('Widget', 'a', {}, {}, 'example.com/v1'), object('Widget', 'a', {}, {}, 'example.com/v2')],
  ])('refuses the same object twice (%#)', async (first, second) => {
    await expect(content([first, second])).rejects.toThrow(
      /document 2, line 3: .* is in the bundle twice; it is also in a.yaml, document 1, line 1/,
    );
  });

  test('parses only the document that changed, wherever the others have moved', async () => {
    const reader = new ManifestReader();
    const objects = ['a', 'b', 'c'].map((name) => object('ConfigMap', name));
    const before = await reader.read([streamOf(`${asStream(objects)}\n`)]);
    await expect(reader.read([streamOf('[')])).rejects.toThrow('invalid YAML');
    const after = await reader.read([
      streamOf(`${asStream([objects[2]!, object('ConfigMap', 'd'), objects[0]!])}\n`, 'b.yaml'),
    ]);
    expect(after.map(({ parsed }) => before.findIndex((old) => old.parsed === parsed))).toEqual([2, -1, 0]);
    expect(after.map(({ line }) => line)).toEqual([1, 3, 5]);
  });

  test('keeps instances through an edit of a comment or of one item of a List', async () => {
    const reader = new ContentReader('team');
    const read = (comment: string, ...names: string[]) => {
      const list = { apiVersion: 'v1', kind: 'List', items: names.map((name) => object('ConfigMap', name)) };
      return reader.read(bundle(), [streamOf(`# ${comment}\n${JSON.stringify(list)}`)]);
    };
    const first = await read('one', 'a', 'b');
    expect(await read('two', 'a', 'b')).toBe(first);
    expect((await read('two', 'b', 'c')).manifests[0]).toBe(first.manifests[1]);
  });
});

describe('limits', () => {
  const HEAD = 'apiVersion: v1\nkind: A\nmetadata: {name: a}\n';
  const nested = (depth: number) => `${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}`;
  const many = (count: number, rest = {}) =>
    asStream(Array.from({ length: count }, (_, at) => object('A', `a${at}`, {}, rest)));
  const laughs = (levels: number) =>
    `${HEAD}l0: &l0 [${'a'.repeat(100)}]\n${Array.from({ length: levels }, (_, at) => `l${at + 1}: &l${at + 1} [*l${at}, *l${at}]\n`).join('')}`;
  const zeros = Buffer.alloc(65 * MIB, ' ');

  test.each<[string, () => string | Uint8Array, string, string?]>([
    ['deep YAML', () => `${HEAD}v: ${nested(201)}`, 'deeper than the limit of 200'],
    ['very deep YAML', () => `${HEAD}v: ${nested(100_000)}`, 'deeper than the limit of 200'],
    ['deep JSON', () => `{"v": ${nested(201)}}`, 'deeper than the limit of 200'],
    ['very deep JSON', () => `{"a": 12345678901234567890, "v": ${nested(100_000)}}`, 'deeper than the limit of 200'],
    ['an alias of itself', () => `${HEAD}v: &v [*v]`, 'deeper than the limit of 200'],
    ['an alias bomb', () => laughs(40), 'aliases expand the document'],
    ['many small alias bombs', () => Array.from({ length: 200 }, () => laughs(11)).join('---\n'), '64 MiB'],
    ['a gzip bomb', () => gzipSync(zeros, { level: 1 }), '64 MiB', 'a.gz'],
    [
      'a Brotli bomb',
      () => brotliCompressSync(zeros, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }),
      '64 MiB',
      'a.br',
    ],
    ['a JSON document of countless values', () => `{"v": [${'{},'.repeat(5_000_000)}1]}`, '2,000,000 values and lines'],
    ['too many objects', () => many(10_001), '10,000 objects'],
    ['too many documents', () => '---\n'.repeat(100_001), '100,000 documents'],
    ['a huge object', () => many(1, { v: 'a'.repeat(3 * MIB) }), 'the object is larger than the limit of 3 MiB'],
  ])('refuses %s', async (_, make, message, file) => {
    await expect(readObjects(make(), file)).rejects.toThrow(message);
  });

  test('accepts what is just within them', async () => {
    expect(await readObjects(`${HEAD}v: ${nested(200)}`)).toHaveLength(1);
    expect(await readObjects(`${HEAD}v:\n${'- '.repeat(199)}a`)).toHaveLength(1);
    expect(await readObjects(many(10_000))).toHaveLength(10_000);
  });

  test('count across streams', async () => {
    const streams = ['a', 'b'].map((file) => streamOf(many(5001), file));
    await expect(new ManifestReader().read(streams)).rejects.toThrow('b: the bundle has more than the limit of 10,000');
  });

  test("a tenant's large documents delay neither small ones nor another tenant's", async () => {
    const finished: string[] = [];
    const read = async (lane: string, items: number) => {
      await new ManifestReader(lane).read([streamOf(`${HEAD}v: [${'{a: bcdefg}, '.repeat(items)}]`)]);
      finished.push(`${lane} ${items}`);
    };
    await Promise.all([read('noisy', 150_000), read('noisy', 150_001), read('quiet', 25_000), read('noisy', 1)]);
    expect(finished[0]).toBe('noisy 1');
    // Either large one may reach the lane first.
    expect(finished.at(-1)).toMatch(/^noisy 15000[01]$/);
  });

  test('a large stream is read on another thread, with the same results and places', async () => {
    const text = many(300, { v: 'a'.repeat(10_000) });
    expect((await readObjects(text)).map(({ metadata }) => metadata.name)).toEqual(
      Array.from({ length: 300 }, (_, at) => `a${at}`),
    );
    await expect(readObjects(`${text}\n---\nkind: [`)).rejects.toThrow('document 301, line 602: invalid YAML');
  });
});

describe('--select-kinds', () => {
  test.each([
    ['Secret', 'v1', 'Secret', true],
    ['Secret', 'vault.example.com/v1', 'Secret', false],
    ['service', 'v1', 'Service', true],
    ['Widget', 'example.com/v1', 'Widget', true],
    ['Widget.example.com', 'example.com/v2', 'Widget', true],
    ['Widget.example.com', 'example.org/v1', 'Widget', false],
    ['Widget.v1.example.com', 'example.com/v1', 'Widget', true],
    ['example.com/v1/Widget', 'example.com/v1', 'Widget', true],
    ['v1/Service', 'v1', 'Service', true],
    ['ConfigMap', 'v1', 'Secret', false],
  ])('%s for %s %s: %s', (entry, apiVersion, kind, allowed) => {
    expect(parseSelectKinds([entry])(apiVersion, kind)).toBe(allowed);
  });

  test('refuses an entry that is no kind', () => {
    expect(() => parseSelectKinds(['*'])).toThrow('--select-kinds: "*" is not like');
  });
});

test('the labels that a source selector names', () => {
  expect(labelsNamedBy('a.io/b=c, d in (e,f),!g,h')).toEqual(['a.io/b', 'd', 'h']);
});
