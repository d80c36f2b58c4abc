import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue, Worker } from 'bullmq';
import { Registry } from 'prom-client';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { RedisTransport } from '../../agent/transport/redis.ts';
import { Jobs } from '../../hub/delivery/jobs.ts';
import { dataRules } from '../../hub/redis/rules.ts';
import { TransportMetrics } from '../../shared/redis/metrics.ts';
import { blobName, decodeIndex, openBlob, sealBlob } from '../../shared/wire/blobs.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { clusterKeys, hubKeys, QUEUE_NAME } from '../../shared/wire/keys.ts';
import { encodeNotification } from '../../shared/wire/notification.ts';
import { configMap, eventually, type Fleet, redisClient, startFleet, TRANSPORT, unique } from '../support/index.ts';
import {
  credentialsOf,
  denials,
  expectEverywhere,
  expectUsers,
  keysOf,
  putValue,
  syncValue,
  valueOn,
} from '../support/transport.ts';

let fleet: Fleet;
let redis: Fleet['redis']['client'];
let blobPrefix: string;

beforeAll(async () => {
  fleet = await startFleet({
    redis: { args: ['--rdbcompression', 'no'] },
    hubArgs: ['--agent-timeout=4s', '--sync-period=1s'],
    // Without a Lease to lose, an agent can be frozen for as long as a test needs.
    agentArgs: ['--leader-elect=false', '--sync-period=1s'],
    clusters: ['one', 'two'].map((name) => ({ name, agentArgs: [`--cluster-id=id-${name}`] })),
  });
  redis = fleet.redis.client;
  blobPrefix = hubKeys(fleet.hubNamespace).blobPrefix;
});

/** Through the gateway an agent has no user, queue or connection in Redis. */
const isDirect = TRANSPORT === 'redis';

const agent = () => fleet.clusters.one!.agent;
const bundleKey = (name) => `${fleet.namespace}/${name}`;
const channelOf = (cluster) => new Channel({ ...credentialsOf(fleet, cluster), identity: `id-${cluster}` });
const storedRecord = (cluster, name) => redis.hgetBuffer(keysOf(fleet, cluster).records, bundleKey(name));
const storeRecord = (cluster, name, bytes) => redis.hset(keysOf(fleet, cluster).records, bundleKey(name), bytes);
const blobKey = (ref) => blobPrefix + blobName(ref);
const placement = (name) => fleet.api(`/api/v1/bundles/${bundleKey(name)}/clusters/one`);
const refusals = (name) =>
  agent()
    .logs()
    .filter(({ bundle, msg }) => bundle === bundleKey(name) && msg.startsWith('record refused'))
    .map(({ msg }) => msg);

/** Follows a record to its blobs, with nothing but that cluster's credentials. */
async function contentOf(cluster, name) {
  const record = channelOf(cluster).open('record', bundleKey(name), (await storedRecord(cluster, name))!);
  const index = record.index!;
  const { objects } = decodeIndex(openBlob(index, (await redis.getBuffer(blobKey(index)))!));
  return { record, index, objects, keys: [index, ...objects].map(blobKey) };
}

async function whileFrozen(action: () => Promise<unknown>) {
  agent().freeze();
  await action().finally(() => agent().thaw());
}

describe('storage', () => {
  test('an object is stored once for all clusters and bundles, and collected when no record leads to it', async () => {
    const name = unique('stored');
    const manifests = (last) => ['a', 'b', last].map((value, at) => configMap(`${name}-${at}`, { value }));
    await fleet.sync(name, manifests('c'));
    const before = await contentOf('one', name);
    expect((await contentOf('two', name)).keys).toEqual(before.keys);
    expect((await redis.keys(`${blobPrefix}*`)).toSorted()).toEqual(before.keys.toSorted());

    await fleet.sync(name, manifests('edited'));
    const after = await contentOf('one', name);
    expect(after.keys.filter((key) => !before.keys.includes(key))).toHaveLength(2);
    await eventually(async () =>
      expect((await redis.keys(`${blobPrefix}*`)).toSorted()).toEqual(after.keys.toSorted()),
    );

    await fleet.deleteBundle(name);
    await eventually(async () => expect(await redis.keys(`${blobPrefix}*`)).toEqual([]));
    await eventually(async () => expect(await storedRecord('one', name)).toBeNull());
  });

  test('a dump holds no clear text of manifests, reports or credentials', async () => {
    const [name, objectName, value, control] = [unique('dump'), unique('object'), unique('value'), unique('control')];
    const encoded = Buffer.from(value).toString('base64');
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: objectName }, data: { value: encoded } };
    await fleet.sync(name, [configMap(objectName, { value }), secret], {
      feedback: [{ name: 'echo', target: { kind: 'ConfigMap' }, value: 'object.data.value' }],
    });
    await eventually(async () => expect((await placement(name)).feedback).toEqual({ echo: value }));
    await redis.set('control', control.repeat(50));
    await redis.save();
    const dump = readFileSync(join(fleet.redis.folder, 'dump.rdb'), 'latin1');
    expect(dump).toContain(control.repeat(50));
    const { key, redis: login } = credentialsOf(fleet, 'one');
    const secrets = [objectName, value, encoded, 'ConfigMap', 'Ready', 'id-one', key, login?.password ?? key];
    expect(secrets.filter((text) => dump.includes(text))).toEqual([]);
  });
});

describe.runIf(isDirect)("a cluster's Redis user", () => {
  test('is refused nothing in normal work', async () => {
    await syncValue(fleet, unique('normal'), '1');
    expect(await denials(fleet.redis)).toEqual([]);
  });

  test.for([
    ['in pieces', []],
    ['whole, with the rights that an earlier hub gives', ['getrange', 'strlen', 'append', 'rename', 'getdel']],
  ] as const)('moves large values %s', async ([, withheld]) => {
    const hubId = unique('pieces');
    const [hub, keys] = [hubKeys(hubId), clusterKeys(hubId, 'edge')];
    const login = { url: credentialsOf(fleet, 'one').redis.url, username: hubId, password: unique('password') };
    const rules = dataRules(hub, keys, login.password, { sharded: false, db: 0 }).map((rule) =>
      withheld.reduce((rest, command) => rest.replace(` +${command}`, ''), rule),
    );
    await redis.acl('SETUSER', login.username, ...rules);
    const credentials = { ...credentialsOf(fleet, 'one'), hubId, cluster: 'edge', redis: login };
    const transport = new RedisTransport(credentials, () => ({}), new TransportMetrics(new Registry()));
    const connection = transport.connect({ onLost() {}, onProgress() {} });
    onTestFinished(async () => {
      connection.close();
      await redis.acl('LOG', 'RESET');
    });
    const value = randomBytes(200_000);
    const isValue = (found: Buffer | null) => found?.equals(value);

    await redis.set(`${hub.blobPrefix}large`, value);
    const heads = await connection.blobHeads(['large', 'missing'], 10);
    expect(heads.map(({ size }) => size)).toEqual([value.length, 0]);
    expect(heads[0]!.bytes.length).toBe(withheld.length > 0 ? value.length : 10);
    const ranges = [5, value.length - 2].map((start) => ({ name: 'large', start, length: 4 }));
    expect(await connection.blobRanges(ranges)).toEqual([value.subarray(5, 9), value.subarray(-2)]);

    await connection.report(new Map([['team/large', value]]), { notify: false });
    await connection.answerPreview('id', value);
    expect(isValue(await redis.hgetBuffer(keys.reports, 'team/large'))).toBe(true);
    expect(isValue(await redis.getBuffer(keys.previewAnswer('id')))).toBe(true);
    expect(await redis.pttl(keys.previewAnswer('id'))).toBeGreaterThan(0);
    expect(await redis.keys(`${keys.upload('')}*`)).toEqual([]);
    expect((await denials(fleet.redis)).length > 0).toBe(withheld.length > 0);
  });

  test('may run what BullMQ needs for jobs that stall, fail, or come while they are active', async () => {
    const keys = clusterKeys('queue-test', 'edge');
    const login = { username: 'queue-test', password: unique('password') };
    const rules = dataRules(hubKeys('queue-test'), keys, login.password, { sharded: false, db: 0 });
    await redis.acl('SETUSER', login.username, ...rules);
    const options = { prefix: keys.queuePrefix, skipVersionCheck: true };
    const queue = new Queue(QUEUE_NAME, { ...options, connection: redis });
    const add = (id) => queue.add(id, {}, { deduplication: { id, keepLastIfActive: true } });
    const list = (state) => `${keys.queuePrefix}:${QUEUE_NAME}:${state}`;
    await add('stalls');
    await redis.rpoplpush(list('wait'), list('active'));
    await Promise.all([add('fails'), add('twice')]);

    const seen: string[] = [];
    const handle = async ({ name }) => {
      if (name === 'twice' && !seen.includes(name)) await add(name);
      seen.push(name);
      if (name === 'fails') throw new Error('failed');
    };
    const quiet = { enableReadyCheck: false, disableClientInfo: true, maintNotifications: 'disabled' } as const;
    const worker = new Worker(QUEUE_NAME, handle, {
      ...options,
      connection: redisClient(credentialsOf(fleet, 'one').redis.url, { ...login, ...quiet }),
      stalledInterval: 200,
      removeOnComplete: { count: 0 },
      removeOnFail: { count: 0 },
    });
    await eventually(() => expect(seen.toSorted()).toEqual(['fails', 'stalls', 'twice', 'twice']));
    await Promise.all([worker.close(), queue.close()]);
    expect(await denials(fleet.redis)).toEqual([]);
  });

  test("is refused another's keys and channel, key listings, and writes to what the hub sends", async () => {
    const name = unique('acl');
    await syncValue(fleet, name, '1');
    const { url, username, password } = credentialsOf(fleet, 'one').redis;
    const client = redisClient(url, { username, password, enableReadyCheck: false, disableClientInfo: true });
    const [own, other, hub] = [keysOf(fleet, 'one'), keysOf(fleet, 'two'), hubKeys(fleet.hubNamespace)];
    const [blob] = (await contentOf('one', name)).keys;
    expect(await client.hgetBuffer(own.records, bundleKey(name))).toEqual(await storedRecord('one', name));
    expect(await client.getBuffer(blob!)).not.toBeNull();
    const script = (command) => ['eval', `return redis.call(${command})`, '0'];
    const forbidden = [
      ['hgetall', other.records],
      ['hgetall', other.reports],
      ['hset', other.reports, 'heartbeat', 'x'],
      ['lpush', `${other.queuePrefix}:sync:wait`, '1'],
      ['spublish', other.notifications, 'x'],
      ['ssubscribe', other.notifications],
      ['psubscribe', '*'],
      ['pubsub', 'shardchannels'],
      ['keys', '*'],
      ['scan', '0'],
      ['randomkey'],
      ['dbsize'],
      ['client', 'list'],
      ['acl', 'users'],
      ['config', 'get', 'requirepass'],
      ['hset', own.records, bundleKey(name), 'x'],
      ['hdel', own.records, bundleKey(name)],
      ['del', own.records],
      ['set', own.accept('x'), 'x'],
      ['set', blob, 'x'],
      ['del', blob],
      ['pexpire', blob, '1'],
      ['set', hub.livenessNonce, 'x'],
      ['get', hub.dataLossMarker],
      script(`'hgetall', '${other.records}'`),
      script(`'set', '${blob}', 'x'`),
      script("'keys', '*'"),
    ];
    for (const [command, ...args] of forbidden) {
      await expect(client.call(command!, ...(args as string[])), [command, ...args].join(' ')).rejects.toThrow(
        /NOPERM|ACL/,
      );
    }
    client.disconnect();
  });

  test("is all that an agent is given: not the hub's password", async () => {
    const { stdout } = await fleet.cli(['join', 'one', '-n', fleet.hubNamespace]);
    const decoded = stdout.replace(/[A-Za-z0-9+/=]{40,}/g, (text) => Buffer.from(text, 'base64').toString());
    expect(decoded).toContain(credentialsOf(fleet, 'one').redis.password);
    const file = readFileSync(fleet.clusters.one!.credentialsFile, 'utf8');
    for (const text of [decoded, file, fleet.hub.output()]) expect(text).not.toContain(fleet.redis.password);
  });
});

describe('tampering', () => {
  // The first apply in a namespace also has to create it.
  beforeAll(() => syncValue(fleet, unique('first'), '1'));

  const forge = async (name, { objects: [ref] }) => {
    const genuine = openBlob(ref, (await redis.getBuffer(blobKey(ref)))!);
    await redis.set(blobKey(ref), sealBlob(ref, genuine.replaceAll(name, `${name}-forged`)));
  };

  test.for([
    ['swapped by another recipient', /does not match its hash/, forge],
    ['missing', /is missing from (Redis|the gateway)/, (_, { objects }) => redis.del(blobKey(objects[0]))],
    ['damaged', /is not genuine/, (_, { index }) => redis.append(blobKey(index), 'x')],
  ] as const)('a blob that is %s is refused and stored again', async ([, refusal, tamper]) => {
    const name = unique('blob');
    const audit = fleet.clusters.one!.audit({ namespace: fleet.namespace });
    const envelopes = async () => Promise.all((await contentOf('two', name)).keys.map((key) => redis.getBuffer(key)));
    let before: (Buffer | null)[] = [];
    await whileFrozen(async () => {
      await putValue(fleet, name, 'genuine');
      await eventually(async () => (await valueOn(fleet, 'two', name)) === 'genuine');
      before = await envelopes();
      await tamper(name, await contentOf('two', name));
    });
    await expectEverywhere(fleet, name, 'genuine');
    // The sound one of the two is left alone, since another agent may be half-way through it.
    expect((await envelopes()).filter((envelope, at) => envelope!.equals(before[at]!))).toHaveLength(1);
    expect(refusals(name)[0]).toMatch(refusal);
    await eventually(async () => expect((await audit.writes()).map((write) => write.name)).toEqual([name]));
  });

  test.for([
    ['missing', (name) => redis.hdel(keysOf(fleet, 'one').records, bundleKey(name))],
    ['damaged', (name) => storeRecord('one', name, 'damaged')],
    ["another cluster's", async (name) => storeRecord('one', name, await storedRecord('two', name))],
  ] as const)('a record that is %s is mended', async ([, tamper]) => {
    const name = unique('record');
    await whileFrozen(async () => {
      await putValue(fleet, name, '1');
      await eventually(async () => (await valueOn(fleet, 'two', name)) === '1');
      await tamper(name);
    });
    await expectEverywhere(fleet, name, '1');
  });

  test.runIf(isDirect)("an edit's job names its new blobs, and a job that names others does no harm", async () => {
    const name = unique('hinted');
    await syncValue(fleet, name, 'old');
    const old = await contentOf('one', name);
    const queue = new Queue(QUEUE_NAME, { connection: redis, prefix: keysOf(fleet, 'one').queuePrefix });
    const jobs = async () => (await queue.getJobs()).filter((job) => job?.data.bundle === bundleKey(name));
    await eventually(async () => (await jobs()).length === 0);
    await whileFrozen(async () => {
      await putValue(fleet, name, 'new');
      await eventually(async () => (await jobs()).length === 1);
      const [job] = await jobs();
      const { index, objects } = await contentOf('one', name);
      expect(job!.data.blobs).toEqual([...objects, index].map(blobName));
      await job!.updateData({ ...job!.data, blobs: [...[old.index, ...old.objects].map(blobName), 'absent'] });
    });
    await expectEverywhere(fleet, name, 'new');
    expect(refusals(name)).toEqual([]);
    await queue.close();
  });

  test('a replayed record is refused; the next hub mends it and sends no unchanged record', async () => {
    const name = unique('replay');
    await syncValue(fleet, name, 'old');
    const old = await storedRecord('one', name);
    await syncValue(fleet, name, 'new');
    const { record } = await contentOf('one', name);
    const untouched = await redis.hgetallBuffer(keysOf(fleet, 'two').records);
    const audit = fleet.clusters.one!.audit({ namespace: fleet.namespace });
    await fleet.hub.stop();
    expect(fleet.hub.logs().filter(({ level }) => level === 'error')).toEqual([]);
    await storeRecord('one', name, old);
    await eventually(() => expect(refusals(name)).toContain('record refused: it is older than the one held'));
    expect(await valueOn(fleet, 'one', name)).toBe('new');

    await fleet.startHub();
    await eventually(async () => expect((await contentOf('one', name)).record.digest).toBe(record.digest));
    await eventually(async () =>
      expect((await fleet.api('/api/v1/bundles?state=Ready')).items).toHaveLength(Object.keys(untouched).length),
    );
    expect(await redis.hgetallBuffer(keysOf(fleet, 'two').records)).toEqual(untouched);
    expect(await fleet.hub.metric('spokesync_records_published_total')).toBe(1);
    expect(await fleet.hub.metric('spokesync_redis_requests_total', { operation: 'store_blobs' })).toBe(0);
    expect(await audit.writes()).toEqual([]);
  });

  test('replayed heartbeats and reports never show Ready, even for content that was Ready before', async () => {
    const name = unique('stale');
    const keys = keysOf(fleet, 'one');
    await syncValue(fleet, name, 'A');
    const readyAtA = await redis.hgetallBuffer(keys.reports);
    await syncValue(fleet, name, 'B');
    await whileFrozen(async () => {
      const { heartbeat } = await redis.hgetallBuffer(keys.reports);
      await putValue(fleet, name, 'A');
      await fleet.waitFor(name, ({ metadata, status }) => status.observedGeneration === metadata.generation);
      const states = new Set();
      await eventually(async () => {
        await redis.hset(keys.reports, readyAtA);
        for (const [field, envelope] of [...Object.entries(readyAtA), ['heartbeat', heartbeat!] as const]) {
          await redis.spublish(keys.notifications, encodeNotification(field, envelope));
        }
        return states.add((await placement(name)).state).has('Unknown');
      });
      expect(states).not.toContain('Ready');

      // A new hub has seen nothing newer to compare them with.
      await fleet.hub.stop();
      await fleet.startHub();
      await eventually(async () => (await fleet.api('/api/v1/clusters/two')).connected);
      expect((await eventually(() => placement(name))).state).toBe('Unknown');
      expect((await fleet.api('/api/v1/clusters/one')).connected).toBe(false);
    });
    await expectEverywhere(fleet, name, 'A');
  });

  test('a record of a newer format is refused clearly, and left intact with its blobs', async () => {
    const name = unique('newer');
    await syncValue(fleet, name, '1');
    const { record, keys } = await contentOf('one', name);
    const newer = channelOf('one').seal('record', bundleKey(name), { ...record, format: 2 } as any);
    await storeRecord('one', name, newer);
    const message = expect.stringContaining('has format 2, and this release reads up to 1; upgrade spokesync');
    await eventually(() => expect(refusals(name)).toContainEqual(message));
    const audits = () => fleet.hub.metric('spokesync_redis_requests_total', { operation: 'read_records' });
    const afterSyncPeriods = async (count) => {
      const target = (await audits()) + count * 2;
      await eventually(async () => (await audits()) > target);
    };
    await afterSyncPeriods(1);
    expect(await placement(name)).toMatchObject({ state: 'Failed', message });

    await putValue(fleet, name, '2');
    await eventually(async () => (await valueOn(fleet, 'two', name)) === '2');
    await afterSyncPeriods(2);
    expect(await storedRecord('one', name)).toEqual(newer);
    expect(await redis.exists(keys)).toBe(keys.length);
    expect(await valueOn(fleet, 'one', name)).toBe('1');

    await redis.hdel(keysOf(fleet, 'one').records, bundleKey(name));
    await expectEverywhere(fleet, name, '2');
  });
});

describe('loss of Redis', () => {
  test.for([
    ['killed and restarted empty', () => fleet.redis.restart()],
    ['flushed', () => redis.flushall()],
    ['restarted from an old dump', () => fleet.redis.restart({ keepDump: true })],
  ] as const)('%s: nothing is deleted and everything converges', async ([, lose]) => {
    const [kept, edited] = [unique('kept'), unique('edited')];
    await Promise.all([syncValue(fleet, kept, 'old'), syncValue(fleet, edited, '1')]);
    await redis.save();
    await syncValue(fleet, kept, 'new');
    const audits = Object.values(fleet.clusters).map((cluster) => cluster.audit({ namespace: fleet.namespace }));
    await lose();
    await syncValue(fleet, edited, '2');
    await expectEverywhere(fleet, kept, 'new');
    await expectUsers(fleet, fleet.redis);
    // What did not change is back too, for an agent that has yet to fetch it.
    await eventually(async () => {
      const { objects } = await contentOf('one', kept);
      expect(openBlob(objects[0]!, (await redis.getBuffer(blobKey(objects[0])))!)).toContain('"new"');
    });
    for (const audit of audits) {
      await eventually(async () => expect(await audit.writes()).toMatchObject([{ verb: 'patch', name: edited }]));
    }
  });

  test('blobs are stored again when a restart has lost them and spared the witness', async () => {
    const name = unique('tail');
    await syncValue(fleet, name, '1');
    const { keys } = await contentOf('one', name);
    await redis.del(keys);
    await redis.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await eventually(async () => expect(await redis.exists(keys)).toBe(keys.length));
    await syncValue(fleet, name, '2');
  });

  /** Throws until Redis has exactly the reports that the agent's heartbeat vouches for. */
  const storedReports = async () => {
    const { heartbeat, ...sealed } = await redis.hgetallBuffer(keysOf(fleet, 'one').reports);
    const channel = channelOf('one');
    const { session, reports: count, serialSum } = channel.open('heartbeat', '', heartbeat!);
    const reports = Object.entries(sealed).map(([key, bytes]) => [key, channel.open('report', key, bytes)] as const);
    expect(reports.map(([, report]) => report.session)).toEqual(Array(count).fill(session));
    expect(reports.reduce((sum, [, { serial }]) => sum + serial, 0)).toBe(serialSum);
    // A report that is repeated replaces itself.
    const said = reports.map(([key, report]) => [key, { ...report, replaces: 0, counted: 0 }]);
    return { session, reports: Object.fromEntries(said) };
  };

  test('an agent keeps its session through a flush, and stores the same reports again', async () => {
    // An old dump may have left outdated reports, which stay until a hub needs them. After a flush there are none.
    await redis.flushall();
    await syncValue(fleet, unique('flushed'), '1');
    const before = await eventually(storedReports);
    const losses = () =>
      agent()
        .logs()
        .filter(({ msg }) => msg.includes('has lost data')).length;
    const lossesBefore = losses();
    await redis.flushall();
    await eventually(async () => expect(await storedReports()).toEqual(before));
    expect(losses()).toBeGreaterThan(lossesBefore);
  });

  test("a heartbeat's clock tells for how long a bundle has been healthy", async () => {
    const name = unique('streak');
    const start = performance.now();
    await syncValue(fleet, name, '1');
    await eventually(async () => {
      const sealed = await redis.hgetallBuffer(keysOf(fleet, 'one').reports);
      const { clock } = channelOf('one').open('heartbeat', '', sealed.heartbeat!);
      const { outcome } = channelOf('one').open('report', bundleKey(name), sealed[bundleKey(name)]!);
      const healthyFor = clock! - outcome.healthySince!;
      expect(healthyFor).toBeGreaterThan(0);
      expect(healthyFor).toBeLessThan(performance.now() - start);
    });
  });

  test('an agent whose heartbeat alone is gone makes contact again', async () => {
    const { session } = await eventually(storedReports);
    await eventually(async () => {
      await redis.hdel(keysOf(fleet, 'one').reports, 'heartbeat');
      const next = await eventually(storedReports);
      expect(next.session).toBeGreaterThan(session);
    });
  });

  test.runIf(isDirect)("the limit on a queue's events comes back without a new contact", async () => {
    const meta = `${keysOf(fleet, 'one').queuePrefix}:${QUEUE_NAME}:meta`;
    await redis.del(meta);
    await eventually(async () => expect(await redis.hget(meta, 'opts.maxLenEvents')).toBe('1'));
  });

  test("queues leave the hub's connection without a limit on listeners, whose warning would break the JSON log", async () => {
    const connection = redis.duplicate();
    const jobs = new Jobs(connection, () => 1, { add: async () => undefined });
    await jobs.add({ name: 'idle', keys: clusterKeys(unique('hub'), 'idle') } as any, {});
    expect(connection.getMaxListeners()).toBe(Infinity);
    await jobs.close('idle');
    connection.disconnect();
  });

  test('agents leave no connection behind', async () => {
    if (!isDirect) {
      await eventually(async () => expect(await fleet.gateway.metric('spokesync_gateway_connections')).toBe(2));
      return;
    }
    const user = `user=${credentialsOf(fleet, 'one').redis.username} `;
    await eventually(async () => expect(String(await redis.client('LIST')).split(user).length - 1).toBe(2));
  });
});
