// The life of one fleet: registration, first sync, edits, rest, restarts, losses of Redis's data, and silences.
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Client } from 'undici';
import { CREDENTIALS_KEY, clusterSecretName, decodeCredentials } from '../../shared/wire/credentials.ts';
import { eventually, type Fleet, KINDS } from '../support/index.ts';
import { queueBaseline, socketBaseline } from './baselines.ts';
import { DEFAULT_SECONDS, startFleetServers } from './fleet-servers.ts';
import { cpuMs, elapsed, inTurn, Meter, now, PATIENCE_MS, residentMiB, timeWhen } from './meter.ts';
import { RedisProbe } from './redis-probe.ts';
import { progress } from './report.ts';
import { runningProcesses } from './servers.ts';
import type { Settings } from './settings.ts';
import { SimulatedAgents } from './simulated-agents.ts';
import { type Bundle, createBundles, makeBundles } from './workload.ts';

const WARM_UP_EDITS = 3;
const JOINS_AT_ONCE = 16;
const FIRST_CONTACTS_AT_ONCE = 100;
const REPORTS = 100;
const SILENCES = 3;
/** Thousands of agents share an event loop here. With more to do at once, they miss their own heartbeats. */
const CLUSTERS_AT_ONCE = 1000;

interface Rig extends Settings {
  fleet: Fleet;
  agents: SimulatedAgents;
  probe: RedisProbe;
  meter: Meter;
  sources: Bundle[];
}

const announce = ({ clusters }: Settings, phase: string) => progress(`${clusters} simulated clusters: ${phase}`);
const clusterName = (index: number) => `cluster-${index}`;

/** As `spokesync join` does it: creates the TargetCluster, and waits for the hub to issue its credentials. */
export function register(fleet: Fleet, count: number, labelsOf?: (index: number) => Record<string, string>) {
  const { plane, hubNamespace: namespace, namespace: tenant } = fleet;
  const names = Array.from({ length: count }, (_, index) => clusterName(index));
  return pLimit(JOINS_AT_ONCE).map(names, async (name, index) => {
    await plane.client.create(KINDS.targetCluster, {
      apiVersion: KINDS.targetCluster.apiVersion,
      kind: 'TargetCluster',
      metadata: { namespace, name, labels: labelsOf?.(index) },
      spec: { tenants: [{ namespace: tenant, unrestricted: true }] },
    });
    const read = () => plane.client.get<any>(KINDS.secret, { namespace, name: clusterSecretName(name) });
    const { data } = await eventually(read, { timeoutMs: PATIENCE_MS });
    return decodeCredentials(name, Buffer.from(data[CREDENTIALS_KEY], 'base64').toString());
  });
}

function timeWhenAllReady({ fleet, clusters }: Rig, bundles: number): Promise<number> {
  return timeWhen('every bundle is Ready on every cluster', Math.max(100, clusters / 10), async () => {
    const summary = await fleet.api('/api/v1/summary');
    return (
      summary.clusters.connected === clusters &&
      summary.clusters.Ready === clusters &&
      summary.bundles.Ready === bundles
    );
  });
}

const connectedTo = async (fleet: Fleet): Promise<number> => (await fleet.api('/api/v1/summary')).clusters.connected;

/** The bundles select a label, which the clusters get a wave at a time. */
async function syncAll({ fleet, sources, clusters }: Rig): Promise<void> {
  const labels = { synced: 'yes' };
  for (let start = 0; start < clusters; start += CLUSTERS_AT_ONCE) {
    const end = Math.min(start + CLUSTERS_AT_ONCE, clusters);
    const wave = Array.from({ length: end - start }, (_, index) => clusterName(start + index));
    await pLimit(JOINS_AT_ONCE).map(wave, (name) => fleet.patchCluster(name, { metadata: { labels } }));
    if (start === 0) await createBundles(fleet, sources, { matchLabels: labels });
    await timeWhen('the wave is Ready', 250, async () => {
      const { items } = await fleet.api(`/api/v1/bundles?limit=${sources.length}`);
      return items.filter((bundle) => bundle.clusters.ready === end).length === sources.length;
    });
    progress(`  ${end} clusters, with a hub of ${Math.round(residentMiB(fleet.hub.pid).peak)} MiB`);
  }
}

/** Milliseconds from the write of the source until the hub's first publish, the last arrival, and all Ready. */
async function timeEdit({ fleet, agents, probe, clusters, sources }: Rig, round: number) {
  const bundle = sources[round % sources.length]!;
  // Far cheaper than fetch, which matters at a hundred polls a second.
  const hub = new Client(fleet.hub.url);
  const path = `/api/v1/bundles/${fleet.namespace}/${bundle.name}`;
  const view = async (): Promise<any> => (await hub.request({ method: 'GET', path })).body.json();
  const before = await view();
  bundle.edit(round);
  return probe.withNextBlob(async (published) => {
    const start = now();
    await bundle.writeSource(fleet.plane, fleet.namespace);
    const end = await timeWhen('the edit is Ready everywhere', 10, async () => {
      const { revision, state, clusters: counts } = await view();
      return revision !== before.revision && state === 'Ready' && counts.ready === clusters;
    });
    await hub.close();
    const { lastAssignment } = await agents.observe();
    return { published: (await published) - start, arrived: lastAssignment - start, ready: end - start };
  });
}

async function measureEdits(rig: Rig) {
  const { agents, meter, fleet, clusters, rounds, transport } = rig;
  const baseline = await (transport === 'gateway'
    ? socketBaseline(agents, clusters)
    : queueBaseline(agents, clusters, fleet.redis.url));
  await meter.rest();
  const edits: Awaited<ReturnType<typeof timeEdit>>[] = [];
  for (let round = 0; round < WARM_UP_EDITS + rounds * 3; round++) {
    const edit = async () => {
      edits.push(await timeEdit(rig, round));
      return edits.at(-1)!.ready;
    };
    for (const [phase, work] of inTurn(round, Object.entries({ baseline: () => baseline.time(), edit }))) {
      await meter.run(phase, work, { warmUp: round < WARM_UP_EDITS });
    }
  }
  await baseline.stop();
  return edits.slice(WARM_UP_EDITS);
}

/** In cores. */
async function measureRest({ fleet, meter, stretch, ...settings }: Rig): Promise<number> {
  // A whole sync period.
  const restMs = settings.restMs * stretch;
  let cores = 0;
  await meter.run('rest', async () => {
    const before = cpuMs(fleet.hub.pid);
    await delay(restMs);
    return (cores = (cpuMs(fleet.hub.pid) - before) / restMs);
  });
  return cores;
}

/** Milliseconds from each of one cluster's reports until the hub shows it. */
async function measureReports({ fleet, agents, clusters, sources: [{ name }] }: Rig): Promise<number[]> {
  const key = `${fleet.namespace}/${name}`;
  const times: number[] = [];
  while (times.length < REPORTS) {
    const healthy = times.length % 2 === 1;
    const isShown = async () =>
      (await fleet.api(`/api/v1/bundles/${key}`)).clusters.ready === clusters - Number(!healthy);
    const start = now();
    await agents.ask('report', (host) => [host === 0 ? key : null, healthy]);
    times.push((await timeWhen('the report is shown', 1, isShown)) - start);
  }
  return times;
}

/**
 * The hub's CPU milliseconds from a cluster's turning Unknown until every bundle's resource says so, less those of as long
 * a time just after.
 */
async function timeSilence({ fleet, clusters }: Rig, silent: number): Promise<number> {
  const sample = () => ({ at: now(), cpu: cpuMs(fleet.hub.pid) });
  let start = sample();
  await timeWhen('the cluster is Unknown', 100, async () => {
    const asked = sample();
    if ((await connectedTo(fleet)) <= clusters - silent) return true;
    start = asked;
    return false;
  });
  await timeWhen('every status says so', 250, async () => {
    const bundles = await fleet.plane.client.list<any>(KINDS.syncBundle, { namespace: fleet.namespace });
    return bundles.every(({ status }) => status.clusters.unknown >= silent);
  });
  const end = sample();
  await delay(end.at - start.at);
  return end.cpu - start.cpu - (sample().cpu - end.cpu);
}

async function measureSilences(rig: Rig): Promise<number[]> {
  const silence = async () => {
    for (let count = 0; count < SILENCES; count++) {
      await rig.agents.ask('silence', (host) => [host === 0]);
      // More than a heartbeat apart, so that each is over before the next begins.
      await delay(5000 * rig.stretch + 10_000);
    }
  };
  void silence();
  const costs: number[] = [];
  while (costs.length < SILENCES) costs.push(await timeSilence(rig, costs.length + 1));
  return costs;
}

/**
 * Kills a gateway and starts another, and times the return of its agents from that start. It then waits until the
 * heartbeats from before have expired, since only a fleet that is Ready after that has been heard again.
 */
async function measureReturn(rig: Rig, startGateway: () => Promise<unknown>) {
  const { fleet, agents, meter, clusters, stretch } = rig;
  announce(rig, 'gateway restart');
  fleet.gateways[0]!.signal('SIGKILL');
  const expiry = now() + DEFAULT_SECONDS['agent-timeout'] * 1000 * stretch;
  const isConnected = async () => (await agents.observe()).connected;
  await timeWhen('its agents have noticed', 100, async () => !(await isConnected()));
  let mostUnknown = 0;
  const isHeard = async () => {
    const unknown = clusters - (await connectedTo(fleet));
    mostUnknown = Math.max(mostUnknown, unknown);
    return unknown === 0 && now() > expiry;
  };
  const comeBack = () => startGateway().then(() => timeWhen('all agents are back', 500, isConnected));
  await Promise.all([
    meter.run('gateway restart', () => elapsed(comeBack)),
    timeWhen('the hub hears all agents', 500, isHeard),
  ]);
  await timeWhenAllReady(rig, rig.bundles);
  await meter.rest();
  return mostUnknown;
}

async function measureRestart(rig: Rig) {
  const { fleet, probe, meter, bundles } = rig;
  const before = await probe.recordFingerprints();
  await fleet.hub.stop();
  let answersMs = 0;
  await meter.run('hub restart', async () => {
    const start = now();
    await fleet.startHub({ wait: false });
    const answers = () =>
      fleet.fetch('/api/v1/summary').then(
        ({ ok }) => ok,
        () => false,
      );
    answersMs = (await timeWhen('the hub answers', 250, answers)) - start;
    return (await timeWhenAllReady(rig, bundles)) - start;
  });
  return { answersMs, sentAgain: (await probe.recordFingerprints()).difference(before).size };
}

/** An edit is made as soon as the hub has begun to store everything again. Times count from the loss. */
async function timeLoss(rig: Rig, lose: () => Promise<unknown>) {
  const { probe, agents, clusters, bundles } = rig;
  const pairs = clusters * bundles;
  const start = now();
  await lose();
  await timeWhen('the hub stores records again', 50, async () => (await probe.count('records')) > 0);
  const editAt = now() - start;
  const [edit, recordsBack] = await Promise.all([
    timeEdit(rig, 0),
    timeWhen('all records are back', 250, async () => (await probe.count('records')) === pairs),
  ]);
  await timeWhen('all agents have reported again', 250, async () => {
    return (await agents.observe()).connected && (await probe.count('reports')) === pairs + clusters;
  });
  const recovered = await timeWhenAllReady(rig, bundles);
  const reconnects = (await agents.observe()).dialled.filter((time) => time > start);
  const inSecondFrom = (from: number) => reconnects.filter((time) => time >= from && time < from + 1000).length;
  return {
    recovery: recovered - start,
    edit,
    /** From the edit until the last record was back. */
    backlog: recordsBack - start - editAt,
    reconnects: reconnects.length,
    reconnectSpread: reconnects.length > 0 ? Math.max(...reconnects) - Math.min(...reconnects) : 0,
    busiestSecond: Math.max(0, ...reconnects.map(inSecondFrom)),
  };
}

export type Loss = Awaited<ReturnType<typeof timeLoss>>;

async function measureLosses(rig: Rig, phase: string, lose: () => Promise<unknown>): Promise<Loss[]> {
  const losses: Loss[] = [];
  for (let round = 0; round < rig.losses; round++) {
    announce(rig, phase);
    await rig.meter.run(phase, async () => {
      losses.push(await timeLoss(rig, lose));
      return losses.at(-1)!.recovery;
    });
  }
  return losses;
}

export async function runFleet(settings: Settings) {
  const { clusters, bundles, objects, profile, shards, stretch } = settings;
  const step = (phase: string) => announce(settings, phase);
  const meter: Meter = new Meter({
    processes: () => [...runningProcesses(), ...agents.processes()],
    // Heartbeats never stop.
    idleCores: 0.15 + clusters / 4000 / stretch,
    quietMs: 700,
    profileFolder: profile && join(profile, `fleet-${clusters}`),
  });
  const agents = new SimulatedAgents(clusters, meter.profiling('simulated-agents'));
  const { fleet, redisNodes, balance, startGateway } = await startFleetServers(settings, meter);

  step('registering');
  const credentials = await register(fleet, clusters);
  const gatewayMiB = () => fleet.gateways.reduce((sum, { pid }) => sum + residentMiB(pid).current, 0);
  const unconnectedMiB = gatewayMiB();
  step('connecting');
  const balanced = balance(credentials);
  for (let start = 0; start < clusters; start += FIRST_CONTACTS_AT_ONCE) {
    const end = Math.min(start + FIRST_CONTACTS_AT_ONCE, clusters);
    await agents.start(balanced.slice(start, end), stretch);
    await timeWhen('the agents are connected', 250, async () => (await connectedTo(fleet)) === end);
  }
  const probe = new RedisProbe(redisNodes, credentials);
  const sources = makeBundles('bundle', bundles, objects, 'default');
  const rig = { ...settings, fleet, agents, probe, meter, sources };
  await meter.rest();

  step('first sync');
  await meter.run('first sync', () => elapsed(() => syncAll(rig)));
  const redis = await probe.usage();
  step('edits');
  const edits = await measureEdits(rig);
  step('rest');
  const restingCores = await measureRest(rig);
  step('reports');
  const reports = await measureReports(rig);
  const firstHub = residentMiB(fleet.hub.pid);
  const connectionKiB = ((gatewayMiB() - unconnectedMiB) * 1024) / clusters;
  step('hub restart');
  const restart = await measureRestart(rig);
  await meter.rest();
  const flushes = await measureLosses(rig, 'flush', () =>
    Promise.all(redisNodes.map(({ client }) => client.flushall())),
  );
  const restarts = shards ? [] : await measureLosses(rig, 'Redis restart', () => fleet.redis.restart());
  const mostUnknown = fleet.gateways.length > 0 ? await measureReturn(rig, () => startGateway(0)) : undefined;
  step('silence');
  const silences = await measureSilences(rig);
  const hubPeak = Math.max(firstHub.peak, residentMiB(fleet.hub.pid).peak);
  await Promise.all([agents.stop(), fleet.hub.stop(), ...fleet.gateways.map((each) => each.stop())]);
  return {
    settings,
    meter,
    redis,
    edits,
    hubMiB: firstHub.current,
    hubPeak,
    connectionKiB,
    restingCores,
    reports,
    silences,
    mostUnknown,
    ...restart,
    flushes,
    restarts,
  };
}

export type FleetRun = Awaited<ReturnType<typeof runFleet>>;
