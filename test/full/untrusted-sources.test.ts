// What a repository can ask of helm, kustomize and sops. Each case is a folder of a commit, and goes through a renderer
// process as it would for a hub. The file and the server that lie outside the source are the test's own.

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { commitTree } from '../../hub/fetching/commit-tree.ts';
import { makeFileSet } from '../../hub/sources/file-set.ts';
import { localToolbox } from '../../hub/toolbox/local.ts';
import { LIMITS } from '../../hub/toolbox/offline.ts';
import { socketToolbox } from '../../hub/toolbox/socket-client.ts';
import type { Toolbox } from '../../hub/toolbox/toolbox.ts';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import { chartArchive } from '../support/chart-servers.ts';
import { type Changes, type GitRepository, startGitServer } from '../support/git-server.ts';
import { configMap, eventually, programPath, run, sandbox, unique } from '../support/index.ts';
import { rendererPlace } from '../support/renderer.ts';
import { startWebServer, type WebServer } from '../support/web-server.ts';

const SECRET = 'kept-out-of-sight';

let repository: GitRepository;
let toolbox: Toolbox;
let scratch: string;
let outside: { file: string; server: WebServer; marker: string };

beforeAll(async () => {
  const place = rendererPlace();
  const [git, server] = await Promise.all([
    startGitServer(),
    startWebServer((_, response) => response.end('{}')),
    place.start({ OF_THE_RENDERER: SECRET }),
  ]);
  repository = await git.repository();
  toolbox = socketToolbox(place.socket);
  scratch = join(place.scratch, readdirSync(place.scratch)[0]!);
  const file = sandbox().writeFile('outside.yaml', JSON.stringify(configMap('outside', { value: SECRET })));
  outside = { file, server, marker: join(sandbox().folder, 'ran') };
});

afterEach(() => {
  expect(outside.server.requests.splice(0)).toEqual([]);
  expect(existsSync(outside.marker)).toBe(false);
});

/** The cases are written before the places outside exist. */
const placed = (text: string) =>
  text
    .replaceAll('$FILE', outside.file)
    .replaceAll('$UP', '../'.repeat(20).slice(0, -1))
    .replaceAll('$HOST', outside.server.host)
    .replaceAll('$MARKER', outside.marker);

interface Options {
  valuesFiles?: string[];
  releaseName?: string;
  ageKeys?: string[];
  using?: Toolbox;
}

/** The output, or `refused: ` and the reason. Neither may have the secret. */
async function render(files: Changes, { valuesFiles, releaseName = 'web', ageKeys, using = toolbox }: Options = {}) {
  const path = unique('case');
  const changes = Object.entries(files).map(([name, content]) => {
    const link = content && typeof content === 'object' && 'link' in content && { link: placed(content.link) };
    return [`${path}/${name}`, link || (typeof content === 'string' ? placed(content) : content)];
  });
  const id = await repository.commit(Object.fromEntries(changes));
  const remote = { tenant: 'team', url: repository.url, credentials: {}, allowedHosts: ['127.0.0.1'], proxies: {} };
  const read = (blobs: string[]) => toolbox.readGit({ remote, id, blobs });
  const tree = commitTree(await toolbox.listGit({ remote, id }), { cached: () => undefined, read });
  const helm = { releaseName, valuesFiles: valuesFiles?.map(placed) ?? [], values: [] };
  const source: any = { git: { url: repository.url, path }, helm: valuesFiles && { valuesFiles: helm.valuesFiles } };
  const fetchDependency = () => Promise.reject(new UserError('the hub fetches it, from allowed hosts'));
  const input = { tree, source, position: 0, bundle: { namespace: 'team', name: 'web' }, valuesFrom: [], ageKeys };
  const text = await makeFileSet({ ...input, fetchDependency }, using)
    .then((set) => using.build({ bundle: 'team/web', files: set.files, path, helm }))
    .then(
      ({ streams }) => streams.map(({ content }) => content).join('\n'),
      (error) => (error instanceof UserError ? `refused: ${error.message}` : Promise.reject(error)),
    );
  expect(text).not.toContain(SECRET);
  return text;
}

const refused = (reason: string) => new RegExp(`^refused: .*${reason}`, 's');
const metadata = (more = {}) => dump({ apiVersion: 'v2', name: 'web', version: '1.0.0', ...more });
/** A chart with one ConfigMap, whose value is the template. */
const chart = (value = 'plain', more: Changes = {}): Changes => ({
  'Chart.yaml': metadata(),
  'templates/a.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  value: "${value}"\n`,
  ...more,
});
const needing = (repository: string) => ({
  'Chart.yaml': metadata({ dependencies: [{ name: 'sub', version: '1.0.0', repository }] }),
});
const schema = (content: object) => ({ 'values.schema.json': JSON.stringify(content) });
const kustomization = (fields: object, more: Changes = {}): Changes => ({
  'kustomization.yaml': dump({ resources: ['a.yaml'], ...fields }),
  'a.yaml': dump(configMap('a')),
  ...more,
});
const ALIASES = Array.from(
  { length: 12 },
  (_, at) =>
    `  a${at}: &a${at} [${Array(9)
      .fill(at ? `*a${at - 1}` : 'x')
      .join()}]`,
);
const NESTED_ALIASES = `data:\n${ALIASES.join('\n')}\n`;

describe('links', () => {
  test.each<[string, Changes]>([
    ['a manifest', { 'a.yaml': { link: '$FILE' } }],
    ['a folder', { 'a.yaml': dump(configMap('a')), more: { link: '$UP' } }],
    ["a chart's file", chart('{{ .Files.Get `data` }}', { data: { link: '$UP$FILE' } })],
    ["a chart's values", chart('{{ .Values }}', { 'values.yaml': { link: '$FILE' } })],
    ["a kustomization's resource", kustomization({ resources: ['b.yaml'] }, { 'b.yaml': { link: '$FILE' } })],
  ])('%s cannot lead out of the repository', async (_, files) => {
    expect(await render(files)).toMatch(refused('leads out of the repository'));
  });
});

describe('helm', () => {
  test.each(['$FILE', '$UP$FILE', 'file://$FILE', 'http://$HOST/values.yaml'])(
    'reads no values from %s',
    async (file) => {
      expect(await render(chart('{{ .Values }}'), { valuesFiles: [file] })).toMatch(refused('outside the source'));
    },
  );

  test.each<[string, Changes, RegExp]>([
    ['files outside the chart', chart('{{ .Files.Get `$FILE` }}{{ .Files.Get `$UP$FILE` }}'), /value: ""/],
    ['env', chart('{{ env `OF_THE_RENDERER` }}'), refused('"env" not defined')],
    ['expandenv', chart('{{ expandenv `$OF_THE_RENDERER` }}'), refused('"expandenv" not defined')],
    ['getHostByName', chart('{{ getHostByName `localhost` }}'), /value: ""/],
    ['lookup', chart('{{ lookup `v1` `Secret` `` `` | len }}'), /value: "0"/],
    ['a dependency outside', chart('', needing('file://$UP$FILE')), refused('outside the source')],
    ['a dependency on the network', chart('', needing('http://$HOST')), refused('the hub fetches it')],
    ["a dependency of a downloader plugin's", chart('', needing('s3://$HOST')), refused('not a URL')],
    ['a $ref to a URL', chart('', schema({ $ref: 'http://$HOST/s.json' })), refused('leads out of the file')],
    ['a $ref to a file', chart('', schema({ not: { $ref: 'file://$FILE' } })), refused('leads out of the file')],
    ['a $schema', chart('', schema({ $schema: 'http://$HOST/s.json' })), refused('leads out of the file')],
    [
      'an escaped $ref',
      chart('', { 'values.schema.json': '{"\\u0024ref"\n:"http://$HOST/s.json"}' }),
      refused('leads out of the file'),
    ],
    [
      'a $ref from an $id elsewhere',
      chart('plain', schema({ $id: 'http://$HOST/s.json', allOf: [{ $ref: '#/$defs/a' }], $defs: { a: {} } })),
      /value: "plain"/,
    ],
    [
      "a subchart's $ref",
      chart('', { 'charts/sub/Chart.yaml': metadata(), 'charts/sub/values.schema.json': '{"$ref":"http://$HOST/"}' }),
      refused('leads out of the file'),
    ],
  ])('gets nothing through %s', async (_, files, outcome) => {
    expect(await render(files)).toMatch(outcome);
  });

  test.each<[string, () => Promise<Buffer>, string]>([
    ['a $ref', () => chartArchive('sub', '1.0.0', schema({ $ref: outside.server.url })), 'leads out of the file'],
    [
      'a link',
      () => chartArchive('sub', '1.0.0', {}, [{ name: 'sub/a', type: 'symlink', linkname: outside.file }]),
      'link',
    ],
    ['a path out of it', () => chartArchive('sub', '1.0.0', { [placed('$UP$MARKER')]: 'x' }), 'outside the chart'],
    ['too many bytes', () => chartArchive('sub', '1.0.0', { zeros: Buffer.alloc(65 * MIB) }), 'limit of 64 MiB'],
  ])('is given no packed subchart with %s', async (_, archive, reason) => {
    expect(await render(chart('', { 'charts/sub-1.0.0.tgz': await archive() }))).toMatch(refused(reason));
  });

  test('takes no option for the name of a release', async () => {
    expect(await render(chart(), { releaseName: '--enable-dns' })).toMatch(refused('not a valid name'));
  });
});

describe('kustomize', () => {
  test.each<[string, object]>([
    ['resources', { resources: ['http://$HOST/a.yaml'] }],
    ['a base in Git', { bases: ['ssh://git@$HOST/base.git'] }],
    ['a component', { components: ['git::http://$HOST/base.git//part?ref=main'] }],
    ['a repository on this machine', { resources: ['file://$FILE'] }],
    ['a field in capitals', { RESOURCES: ['http://$HOST/a.yaml'] }],
    ['a patch', { patches: [{ path: 'http://$HOST/a.yaml' }] }],
    ['an older patch', { patchesStrategicMerge: ['http://$HOST/a.yaml'] }],
    ['a generator', { configMapGenerator: [{ name: 'b', files: ['key=http://$HOST/a'] }] }],
    ['openapi', { openapi: { path: 'http://$HOST/a.json' } }],
    ['crds', { crds: ['http://$HOST/a.json'] }],
    ['configurations', { configurations: ['http://$HOST/a.yaml'] }],
    ['replacements', { replacements: [{ path: 'http://$HOST/a.yaml' }] }],
    [
      'a builtin transformer',
      { transformers: ['{apiVersion: builtin, kind: PatchTransformer, path: "http://$HOST/a"}'] },
    ],
  ])('fetches nothing for %s', async (_, fields) => {
    expect(await render(kustomization(fields))).toMatch(refused('rendering uses no network'));
  });

  test.each<[string, object]>([
    ['an absolute path', { resources: ['$FILE'] }],
    ['a path upwards', { resources: ['$UP$FILE'] }],
    ['a generator', { secretGenerator: [{ name: 'b', files: ['$UP$FILE'] }] }],
  ])('reads nothing outside through %s', async (_, fields) => {
    expect(await render(kustomization(fields))).toMatch(refused('outside the source'));
  });

  const annotations = { 'config.kubernetes.io/function': 'exec: {path: /usr/bin/touch, args: [$MARKER]}' };
  const plugin = (apiVersion: string, kind: string) => ({
    'plugin.yaml': dump({ apiVersion, kind, metadata: { name: 'p', annotations } }),
  });

  test.each<[string, Changes, RegExp]>([
    ['a function', kustomization({ generators: ['plugin.yaml'] }, plugin('example.com/v1', 'Run')), refused('not run')],
    [
      'a function that claims to be builtin',
      kustomization({ transformers: ['plugin.yaml'] }, plugin('builtin', 'Run')),
      refused('kustomize: '),
    ],
    ['helmCharts', kustomization({ helmCharts: [{ name: 'a', repo: 'http://$HOST' }] }), refused('not supported')],
    [
      'the generator of charts',
      kustomization({ generators: ['plugin.yaml'] }, plugin('builtin', 'HelmChartInflationGenerator')),
      refused('not run'),
    ],
  ])('starts no program for %s', async (_, files, outcome) => {
    expect(await render(files)).toMatch(outcome);
  });

  test("has none of the renderer's variables", async () => {
    const files = kustomization({ configMapGenerator: [{ name: 'b', envs: ['env'] }] }, { env: 'OF_THE_RENDERER\n' });
    expect(await render(files)).toContain('OF_THE_RENDERER: ""');
  });
});

describe('sops', () => {
  let key: string;
  let recipient: string;
  beforeAll(async () => {
    key = (await run(programPath('age-keygen'), [])).stdout;
    recipient = /age1\w+/.exec(key)![0];
  });

  async function encrypted(text: string): Promise<string> {
    const file = sandbox().writeFile(`${unique('plain')}.yaml`, text);
    return (await run(programPath('sops'), ['--config=/dev/null', 'encrypt', `--age=${recipient}`, file])).stdout;
  }

  test('asks no key service that a file names, whether or not the age key opens it', async () => {
    const vault =
      '{vault_address: "http://$HOST", engine_path: sops, key_name: a, enc: "vault:v1:a", created_at: "2024-01-01T00:00:00Z"}';
    const file = (await encrypted('value: opened\n')).replace(/^sops:\n( +)/m, `sops:\n$1hc_vault: [${vault}]\n$1`);
    const files = chart('{{ .Values.value }}', { 'values.yaml': file });
    expect(load(file)).toHaveProperty('sops.hc_vault');
    expect(await render(files, { ageKeys: [key] })).toContain('value: "opened"');
    const other = (await run(programPath('age-keygen'), [])).stdout;
    expect(await render(files, { ageKeys: [other] })).toMatch(refused("none of the bundle's age keys opens it"));
  });

  test("takes no identity of a plugin's", async () => {
    const files = chart('', { 'values.yaml': await encrypted('value: opened\n') });
    expect(await render(files, { ageKeys: ['AGE-PLUGIN-RUN-1QQQQQQ'] })).toMatch(refused('has no age key'));
  });

  test('says that a file was changed, without its values', async () => {
    const files = chart('', {
      'values.yaml': (await encrypted(`first: a\nvalue: ${SECRET}\n`)).replace(/^first: .*\n/, ''),
    });
    expect(await render(files, { ageKeys: [key] })).toMatch(refused('changed after it was encrypted'));
  });

  test("a decrypted value stays out of helm's complaint about its output", async () => {
    const values = await encrypted(`value: "${SECRET}: ["\n`);
    const files = chart('', { 'values.yaml': values, 'templates/b.yaml': 'a: {{ .Values.value }}' });
    expect(await render(files, { ageKeys: [key] })).toMatch(refused('YAML parse error'));
  });
});

describe('limits', () => {
  const within = (limits: object) => ({ using: localToolbox(sandbox().makeFolder('cache'), { ...LIMITS, ...limits }) });
  const ENDLESS = chart('{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}');

  test.each<[string, Changes]>([
    ["a chart's values", chart('', { 'values.yaml': NESTED_ALIASES })],
    ['a kustomization', { 'kustomization.yaml': NESTED_ALIASES }],
  ])('aliases that multiply are refused in %s', async (_, files) => {
    expect(await render(files)).toMatch(refused('alias'));
  });

  test('a chart is stopped at the limit on time', async () => {
    expect(await render(ENDLESS, within({ timeoutMs: 500 }))).toMatch(refused('limit of 0.5s'));
  });

  test('a chart is stopped at the limit on output', async () => {
    const files = chart('{{ repeat 2000000 `x` }}');
    expect(await render(files, within({ maxOutputBytes: MIB }))).toMatch(refused(`limit of ${MIB} bytes`));
  });

  test.runIf(process.platform === 'linux')('a chart is stopped at the limit on memory', async () => {
    expect(await render(chart('{{ repeat 2000000000 `x` }}'))).toMatch(refused('limit of 1024 MiB of memory'));
  });

  test("a slow chart holds up no other bundle's, and an abort ends it and removes its files", async () => {
    const jobOf = (bundle: string, texts: Changes) => ({
      bundle,
      files: new Map(Object.entries(texts).map(([path, text]) => [path, Buffer.from(text as string)])),
      path: '',
      helm: { releaseName: 'web', valuesFiles: [], values: [] },
    });
    const running = () => readdirSync(scratch).filter((name) => name.startsWith('spokesync-job-')).length;
    const stop = new AbortController();
    const slow = Array.from({ length: 20 }, () => toolbox.build(jobOf('team/slow', ENDLESS), stop.signal));
    const outcomes = Promise.allSettled(slow);
    await eventually(() => running() === 2);
    expect((await toolbox.build(jobOf('team/quick', chart()))).streams).toHaveLength(1);
    stop.abort('superseded');
    expect(await outcomes).toEqual(slow.map(() => ({ status: 'rejected', reason: 'superseded' })));
    await eventually(() => running() === 0, { timeoutMs: 30_000 });
  });
});
