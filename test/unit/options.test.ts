import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { checkLeaseTimings, commonFlags, enabledControllers } from '../../shared/runtime/common-flags.ts';
import { flag } from '../../shared/runtime/flags.ts';
import { helpText, parseOptions } from '../../shared/runtime/options.ts';

const flags = {
  ...commonFlags,
  watchNamespace: flag.list('Namespaces.', { env: 'WATCH_NAMESPACE' }),
  pin: flag.integer('A secret number.', { secret: true }),
};
const parse = (line: string, env = {}) => parseOptions(flags, line.split(' ').filter(Boolean), env);
const folder = mkdtempSync(join(tmpdir(), 'spokesync-options-'));
afterAll(() => rmSync(folder, { recursive: true }));

function config(text: string) {
  writeFileSync(join(folder, 'config.yaml'), text);
  return join(folder, 'config.yaml');
}

test('the defaults', () => {
  expect(parse('')).toMatchObject({
    leaderElect: true,
    leaseDuration: 15_000,
    renewDeadline: 10_000,
    retryPeriod: 2000,
    maxConcurrentWorkers: 10,
    syncPeriod: 60_000,
    metricsListen: { port: 8384 },
    controllers: ['*'],
    dryRun: false,
    logLevel: 'info',
    watchNamespace: [],
    clusterId: undefined,
  });
});

test.each([
  ['--dry-run --leader-elect=false', { dryRun: true, leaderElect: false }],
  ['--leader-elect false', { leaderElect: false }],
  ['--sync-period 1m30s --kube-qps=0.5', { syncPeriod: 90_000, kubeQps: 0.5 }],
  ['--watch-namespace a,b, --watch-namespace=c,a', { watchNamespace: ['a', 'b', 'c'] }],
  ['--controllers -prune', { controllers: ['-prune'] }],
  ['--cluster-id=a=b', { clusterId: 'a=b' }],
  ['--metrics-listen [::1]:0', { metricsListen: { host: '::1', port: 0 } }],
])('%s', (line, expected) => expect(parse(line)).toMatchObject(expected));

test('a flag beats the environment, which beats the file', () => {
  const file = config('context: file\nlog-level: warn\nsyncPeriod: 5s\nwatch-namespace: [a, b]\ndry-run: true');
  const env = {
    SPOKESYNC_CONFIG: file,
    SPOKESYNC_CONTEXT: 'env',
    SPOKESYNC_LOG_LEVEL: 'debug',
    SPOKESYNC_SYNC_PERIOD: '',
  };
  expect(parse('--context flag', env)).toMatchObject({
    context: 'flag',
    logLevel: 'debug',
    syncPeriod: 5000,
    watchNamespace: ['a', 'b'],
    dryRun: true,
  });
});

test("a flag's own variable beats its other names", () => {
  expect(parse('', { POD_NAMESPACE: 'pod' }).namespace).toBe('pod');
  expect(parse('', { POD_NAMESPACE: 'pod', SPOKESYNC_NAMESPACE: 'own' }).namespace).toBe('own');
});

test.each([
  ['--nope=1', 'unknown flag --nope'],
  ['--context', '--context needs a value'],
  ['--context --dry-run', '--context needs a value'],
  ['stray', 'unexpected argument "stray"'],
  ['redis://:password@host', 'unexpected argument at position 1'],
  ['--dry-run=maybe', 'invalid value "maybe" for --dry-run: expected true or false'],
  ['--sync-period=10', '"10" for --sync-period: expected a duration'],
  ['--sync-period=0s', 'expected at least 1ms'],
  ['--max-concurrent-workers=0', 'expected at least 1'],
  ['--max-concurrent-workers=1.5', 'expected a whole number'],
  ['--kube-qps=-1', 'expected at least 0'],
  ['--log-level=loud', 'expected one of trace, debug'],
  ['--metrics-listen=:70000', 'expected HOST:PORT'],
  ['--pin=hunter2', 'invalid value for --pin: expected a whole number'],
  ['--config=/no/such/file', 'cannot read --config file /no/such/file'],
])('%s is refused', (line, message) => expect(() => parse(line)).toThrow(message));

test.each([
  ['sync-priod: 1m', /unknown key "sync-priod"/],
  ['context: {a: b}', /invalid value for context/],
  ['dryRun: true\ndry-run: false', /given twice/],
  ['- a', /expected keys and values/],
  ['pin: "hunter2\n', /config.yaml: invalid YAML at line \d$/],
])('the file %j is refused', (text, message) => expect(() => parse(`--config ${config(text)}`)).toThrow(message));

test('a message names the variable that is wrong or missing', () => {
  expect(() => parse('', { SPOKESYNC_KUBE_QPS: 'x' })).toThrow('--kube-qps (from SPOKESYNC_KUBE_QPS)');
  const required = { redisUrl: flag.string('Redis.', { required: true }) };
  expect(() => parseOptions(required, [], {})).toThrow('--redis-url is required (or set SPOKESYNC_REDIS_URL)');
});

test('lease timings must leave room for each other', () => {
  expect(() => checkLeaseTimings(parse(''))).not.toThrow();
  expect(() => checkLeaseTimings(parse('--lease-duration 10s'))).toThrow('--renew-deadline (10s) must be shorter');
  expect(() => checkLeaseTimings(parse('--retry-period 10s'))).toThrow('--retry-period (10s) must be shorter');
});

test.each([
  [['*'], ['a', 'b']],
  [['*', '-a'], ['b']],
  [['-a'], ['b']],
  [['a'], ['a']],
])('--controllers %j runs %j', (setting, names) => expect([...enabledControllers(setting, ['a', 'b'])]).toEqual(names));

test('an unknown controller is refused', () => {
  expect(() => enabledControllers(['*', '-c'], ['a', 'b'])).toThrow('"-c" for --controllers: expected *, a, b');
});

test('help shows defaults and variables', () => {
  expect(helpText(flags)).toContain('--sync-period <duration>  (default 1m; SPOKESYNC_SYNC_PERIOD)');
  expect(helpText(flags)).toContain('--config');
});
