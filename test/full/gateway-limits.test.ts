// An agent with good credentials misbehaves against this file's own hub, gateway and Redis.

import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { beforeAll, expect, test, vi } from 'vitest';
import { LOOPBACK } from '../../cli/local/ports.ts';
import { BEFORE_LOGIN } from '../../hub/gateway/limits.ts';
import { MIB } from '../../shared/bytes.ts';
import { MAX_READ_BYTES } from '../../shared/wire/blobs.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { hubKeys } from '../../shared/wire/keys.ts';
import { configMap, eventually, type Fleet, startFleet, unique } from '../support/index.ts';
import { RawAgent } from '../support/raw-agent.ts';
import { credentialsOf, keysOf, putValue, valueOn } from '../support/transport.ts';

const STORED_MIB = 8;
/** For each kind of misbehaviour, which lasts as long as they take. */
const EDITS = Number(process.env.SPOKESYNC_TEST_EDITS ?? 20);

let fleet: Fleet;
let channel: Channel;
let largeBlob: string;
const edited = unique('edited');
let edits = 0;

const open = () => RawAgent.open(fleet.gatewayPort, credentialsOf(fleet, 'rogue'));
const times = <T>(count: number, make: (at: number) => T) => Array.from({ length: count }, (_, at) => make(at));
const blobRequest = (name: string) => ({ ranges: [[name, 0, MAX_READ_BYTES]] });
const residentMib = async (service) => (await service.metric('process_resident_memory_bytes')) / MIB;
const allocatedMib = async (service) =>
  ((await service.metric('nodejs_heap_size_used_bytes')) + (await service.metric('nodejs_external_memory_bytes'))) /
  MIB;
const onlyTwo = { placement: { clusterNames: ['two'] } };

beforeAll(async () => {
  // V8 doubles its young generation under load, up to a limit. Those steps would pass for growth, or hide it.
  vi.stubEnv('NODE_OPTIONS', '--max-semi-space-size=4');
  fleet = await startFleet({
    transport: 'gateway',
    gatewayArgs: [`--gateway-max-stored-mib=${STORED_MIB}`],
    clusters: ['two', { name: 'rogue', agent: false }],
  }).finally(() => vi.unstubAllEnvs());
  await fleet.patchCluster('rogue', { spec: { identity: 'rogue' } });
  channel = new Channel({ ...credentialsOf(fleet, 'rogue'), identity: 'rogue' });
  await fleet.sync('large', [configMap('large', { value: randomBytes(600_000).toString('base64') })], onlyTwo);
  const { blobPrefix } = hubKeys(fleet.hubNamespace);
  for (const key of await fleet.redis.client.keys(`${blobPrefix}*`))
    if ((await fleet.redis.client.strlen(key)) > 500_000) largeBlob = key.slice(blobPrefix.length);
});

/**
 * Makes edits for the other cluster, one after another. Returns figures to print, of which only what the processes hold
 * is asserted: the least that was allocated in the second half. Peaks and resident memory depend on when garbage is
 * collected, and on what the allocator gives back.
 */
async function editOthers() {
  const [latencies, resident, gateway, hub] = [[], [], [], []] as number[][];
  for (let count = 0; count < EDITS; count++) {
    const [value, start] = [String(++edits), performance.now()];
    await putValue(fleet, edited, value, onlyTwo);
    await eventually(async () => (await valueOn(fleet, 'two', edited)) === value);
    latencies.push(performance.now() - start);
    resident.push(await residentMib(fleet.gateway));
    gateway.push(await allocatedMib(fleet.gateway));
    hub.push(await allocatedMib(fleet.hub));
  }
  const held = (samples: number[]) => Math.round(Math.min(...samples.slice(EDITS >> 1)));
  return {
    medianMs: Math.round(latencies.toSorted((a, b) => a - b)[EDITS >> 1]!),
    gatewayPeakResidentMib: Math.round(Math.max(...resident)),
    gatewayMib: held(gateway),
    hubMib: held(hub),
  };
}

let serial = 0;
function sealedReport(bundle: string, padding: string): Buffer {
  const outcome = { state: 'Ready', message: '', applied: true, healthy: true, objects: [], feedback: { padding } };
  const report: any = { session: 1, serial: ++serial, sequence: [1, 1], digest: '', revision: '', outcome };
  return channel.seal('report', bundle, report);
}

/** Sends as fast as the socket takes it, until the gateway ends the connection. */
async function flood(agent: RawAgent, send: () => void): Promise<void> {
  while (agent.isOpen) {
    for (let count = 0; count < 100 && agent.socket.bufferedAmount < MIB; count++) send();
    await delay(5);
  }
}

/** Keeps as many requests open as the protocol allows, so that only the rate holds it back. */
async function keepAsking(agent: RawAgent, op: string, fields: object): Promise<void> {
  const ask = async () => {
    while (agent.isOpen) await agent.ask(op, fields).catch(() => undefined);
  };
  await Promise.all(times(16, ask));
}

function reportsOf(count: number, padding: string) {
  const bundles = times(count, (at) => `${fleet.namespace}/made-up-${at}`);
  return { bundles, parts: bundles.map((bundle) => sealedReport(bundle, padding)), notify: true };
}

const ABUSES: Record<string, () => (agent: RawAgent) => Promise<unknown>> = {
  'floods requests': () => (agent) => flood(agent, () => agent.tell('records')),
  'floods pings and never reads': () => (agent) => {
    agent.socket.pause();
    return flood(agent, () => agent.socket.ping(Buffer.alloc(125)));
  },
  'asks for blobs and never reads': () => (agent) => {
    agent.acknowledges = false;
    // As much as it may leave unread, and a while later more.
    times(60, () => agent.tell('blobs', blobRequest(largeBlob)));
    return delay(500).then(() => flood(agent, () => agent.tell('blobs', blobRequest(largeBlob))));
  },
  'downloads without end': () => (agent) => keepAsking(agent, 'blobs', blobRequest(largeBlob)),
  'floods small reports': () => {
    const reports = reportsOf(500, '');
    return (agent) => keepAsking(agent, 'report', reports);
  },
  'floods reports that unpack to 4 MB': () => {
    const reports = reportsOf(40, 'x'.repeat(4e6));
    return (agent) => keepAsking(agent, 'report', reports);
  },
};

/** Grows whenever the gateway slows an agent down or cuts it off. */
async function interventions(): Promise<number> {
  const violations = await fleet.gateway.metric('spokesync_gateway_disconnects_total', { reason: 'violation' });
  return violations + (await fleet.gateway.metric('spokesync_gateway_throttled_seconds_total'));
}

let atRest: Awaited<ReturnType<typeof editOthers>>;

test('at rest', async () => {
  await editOthers();
  atRest = await editOthers();
  console.log('at rest', atRest);
  expect(await interventions()).toBe(0);
});

async function expectOthersUnharmed(during: string) {
  const figures = await editOthers();
  console.log(during, figures);
  expect(atRest.gatewayMib).toBeGreaterThan(0);
  // A cluster's limits, and the buffers that V8 lets pile up before it collects them.
  expect(figures.gatewayMib).toBeLessThan(atRest.gatewayMib + 128);
  expect(figures.hubMib).toBeLessThan(atRest.hubMib + 256);
  const contacts = fleet.clusters.two!.agent.logs().filter(({ msg }) => msg === 'in contact with the hub');
  expect(contacts).toHaveLength(1);
}

test.for(Object.keys(ABUSES))(
  "another cluster's edits arrive and memory is bounded while an agent %s",
  async (name) => {
    const abuse = ABUSES[name]!();
    const before = await interventions();
    let agent = await eventually(open);
    const over = new AbortController();
    const abusing = (async () => {
      while (!over.signal.aborted) {
        await abuse(agent);
        agent = await open().catch(() => delay(20, agent));
        if (over.signal.aborted) agent.socket.terminate();
      }
    })();
    const isHeldBack = eventually(async () => (await interventions()) > before);
    await isHeldBack
      .then(() => expectOthersUnharmed(name))
      .finally(() => {
        over.abort();
        agent.socket.terminate();
      });
    await abusing;
  },
);

test('connections that never log in are bounded, and keep no agent out', async () => {
  const dropped = () => fleet.gateway.metric('spokesync_gateway_anonymous_dropped_total');
  const room = BEFORE_LOGIN.connections + Object.keys(fleet.clusters).length;
  const sockets = times(room + 200, () =>
    connect(fleet.gatewayPort, LOOPBACK)
      .on('error', () => undefined)
      .resume(),
  );
  await eventually(async () => (await dropped()) >= 200);
  const anonymous = await fleet.gateway.metric('spokesync_gateway_connections', { state: 'anonymous' });
  expect(anonymous).toBeLessThanOrEqual(room);
  (await eventually(open)).socket.terminate();
  await expectOthersUnharmed('connections that never log in');
  await eventually(() => sockets.every(({ destroyed }) => destroyed));
});

test('its reports in Redis stay within --gateway-max-stored-mib, and removing some makes room', async () => {
  const agent = await eventually(open);
  await agent.ask('dropReports', { bundles: times(500, (at) => `${fleet.namespace}/made-up-${at}`) });
  const store = (at: number, bytes = MIB - 100) =>
    agent.ask('report', { bundles: [`team/filler-${at}`], parts: [Buffer.alloc(bytes)], notify: false });
  for (let at = 0; at < STORED_MIB; at++) await store(at);
  await expect(store(STORED_MIB)).rejects.toThrow('--gateway-max-stored-mib');
  expect(await fleet.redis.client.hlen(keysOf(fleet, 'rogue').reports)).toBe(STORED_MIB);
  await agent.ask('dropReports', { bundles: ['team/filler-0'] });
  await store(STORED_MIB);

  await agent.ask('answerPreview', { id: 'unasked', parts: [Buffer.alloc(100)] });
  expect(await fleet.redis.client.exists(keysOf(fleet, 'rogue').previewAnswer('unasked'))).toBe(0);
  await expect(store(1, 5 * MIB)).rejects.toThrow('a report is too large');
});

test("it can neither read nor change another cluster's data", async () => {
  const agent = await eventually(open);
  const [bundle, theirs] = [`${fleet.namespace}/large`, keysOf(fleet, 'two')];
  const before = await fleet.redis.client.hgetBuffer(theirs.reports, bundle);
  expect(before).not.toBeNull();
  const asThem = { cluster: 'two', key: theirs.records };
  expect(await agent.ask('records', asThem)).toMatchObject({ bundles: [], parts: [] });
  expect((await agent.ask('record', { ...asThem, bundle })).parts).toEqual([]);
  expect((await agent.ask('lastHeartbeat', asThem)).parts).toEqual([]);
  const { dataLossMarker } = hubKeys(fleet.hubNamespace);
  for (const name of [theirs.records, dataLossMarker, '../witness', '*'])
    expect(Buffer.concat((await agent.ask('blobs', blobRequest(name))).parts)).toHaveLength(0);
  await agent.ask('dropReports', { ...asThem, bundles: [bundle] });
  await agent.ask('report', { ...asThem, bundles: [bundle], parts: [sealedReport(bundle, '')], notify: true });
  expect(await fleet.redis.client.hgetBuffer(theirs.reports, bundle)).toEqual(before);
  await expect(agent.ask('record', { bundle: 7 })).rejects.toThrow('not valid');
  const stolenName = { ...credentialsOf(fleet, 'two'), key: credentialsOf(fleet, 'rogue').key };
  await expect(RawAgent.open(fleet.gatewayPort, stolenName)).rejects.toThrow('these credentials are unknown');
});
