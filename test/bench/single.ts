// One hub and one cluster on real API servers, against a bare client that does the same writes itself.
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { collectionPath } from '../../shared/kube/paths.ts';
import type { Audit } from '../support/audit.ts';
import { type Fleet, KINDS, type Plane } from '../support/index.ts';
import { Arrivals } from './arrivals.ts';
import { elapsed, inTurn, Meter, residentMiB, timeWhen } from './meter.ts';
import { progress, type Report, type Row } from './report.ts';
import { runningProcesses, startApiServers, startBareFleet } from './servers.ts';
import type { Settings } from './settings.ts';
import { Bundle, type ConfigMap, createBundles, forEachBundle, kibibyte, makeBundles } from './workload.ts';

const NEW_BUNDLES = 100;
const NEW_BUNDLE_SIZE = 10;
const EDITED_BUNDLE_SIZE = 200;
const APPLIES_AT_ONCE = 4;
const WARM_UP_EDITS = 5;
/** Edits are quick, and vary more than the rest. */
const EDITS_PER_ROUND = 9;
/** Long enough for the writes that the product puts off after an edit. */
const AFTERMATH_MS = 2000;

/** A way to get objects onto the target. */
interface Side {
  name: string;
  targetNamespace: string;
  create(bundles: Bundle[]): Promise<unknown>;
  update(bundle: Bundle, changed: ConfigMap): Promise<unknown>;
  /** Resolves once nothing of a `create` is outstanding. */
  finished(): Promise<unknown>;
  clear(): Promise<unknown>;
}

function deleteAll({ client }: Plane, kind, namespace: string): Promise<unknown> {
  return client.request('DELETE', collectionPath(kind, namespace));
}

/** Its Secrets are in a namespace that the hub does not watch, so the product adds nothing to its time. */
async function floorSide(hub: Plane, target: Plane): Promise<Side> {
  const [namespace, targetNamespace] = await Promise.all([
    hub.createNamespace('floor'),
    target.createNamespace('floor'),
  ]);
  const write = async (bundle: Bundle, changed: ConfigMap[]) => {
    await bundle.writeSource(hub, namespace);
    await pLimit(APPLIES_AT_ONCE).map(changed, (object) => target.client.apply(KINDS.configMap, object));
  };
  return {
    name: 'floor',
    targetNamespace,
    create: (bundles) => forEachBundle(bundles, (bundle) => write(bundle, bundle.objects)),
    update: (bundle, changed) => write(bundle, [changed]),
    finished: async () => {},
    clear: () =>
      Promise.all([deleteAll(hub, KINDS.secret, namespace), deleteAll(target, KINDS.configMap, targetNamespace)]),
  };
}

async function productSide(fleet: Fleet, target: Plane, agentEnv: NodeJS.ProcessEnv): Promise<Side> {
  // The tests shorten this delay; here it is the default again.
  const cluster = await fleet.addCluster({ name: 'one', plane: target, agent: false, agentArgs: ['--prune-delay=5s'] });
  await cluster.startAgent({ env: agentEnv });
  const until = (what: string, check: (summary) => boolean) =>
    timeWhen(what, 100, async () => check(await fleet.api('/api/v1/summary')));
  await until('the agent is connected', ({ clusters }) => clusters.connected === 1);
  return {
    name: 'spokesync',
    targetNamespace: await target.createNamespace('synced'),
    create: (bundles) => createBundles(fleet, bundles),
    update: (bundle) => bundle.writeSource(fleet.plane, fleet.namespace),
    finished: () => until('all bundles are Ready', ({ bundles }) => bundles.Ready === bundles.total),
    async clear() {
      await deleteAll(fleet.plane, KINDS.syncBundle, fleet.namespace);
      await until('all bundles are gone', ({ bundles }) => bundles.total === 0);
      await deleteAll(fleet.plane, KINDS.secret, fleet.namespace);
    },
  };
}

async function timeCreation(arrivals: Arrivals, side: Side, bundles: Bundle[]) {
  const objects = bundles.flatMap((bundle) => bundle.objects);
  const arrived = await arrivals.time(objects, () => side.create(bundles));
  return { arrived, finished: arrived + (await elapsed(() => side.finished())) };
}

function timeEdit(arrivals: Arrivals, side: Side, bundle: Bundle, round: number): Promise<number> {
  const changed = bundle.edit(round);
  return arrivals.time([changed], () => side.update(bundle, changed));
}

function timeRepair(arrivals: Arrivals, { client }: Plane, object: ConfigMap): Promise<number> {
  const patch = { data: { value: kibibyte() } };
  return arrivals.time([object], () =>
    client.mergePatch(KINDS.configMap, object.metadata, patch, { fieldManager: 'kubectl-edit' }),
  );
}

/** Hubs and agents write their profiles only when they are asked to stop. */
async function stop(fleet: Fleet): Promise<void> {
  await Promise.all([fleet.hub.stop(), fleet.clusters.one!.agent.stop()]);
  await fleet.stop();
}

async function measureTimes(meter: Meter, hub: Plane, target: Plane, { rounds }: Settings): Promise<Row[]> {
  const fleet = await startBareFleet(hub, meter.profiling('hub'));
  const product = await productSide(fleet, target, meter.profiling('agent'));
  const sides = [await floorSide(hub, target), product];
  const arrivals = await Arrivals.open(target);

  const untilReady: number[] = [];
  for (let round = 0; round <= rounds; round++) {
    progress(round === 0 ? 'new bundles: warm-up' : `new bundles: round ${round} of ${rounds}`);
    if (round > 0) await Promise.all(sides.map((side) => side.clear()));
    for (const side of inTurn(round, sides)) {
      const bundles = makeBundles(`round-${round}`, NEW_BUNDLES, NEW_BUNDLE_SIZE, side.targetNamespace);
      await meter.rest(1000);
      const create = async () => {
        const { arrived, finished } = await timeCreation(arrivals, side, bundles);
        if (side === product && round > 0) untilReady.push(finished);
        return arrived;
      };
      await meter.run(`new ${side.name}`, create, { warmUp: round === 0 });
    }
  }

  progress('edits and hand edits');
  const large = new Map(sides.map((side) => [side, new Bundle('large', EDITED_BUNDLE_SIZE, side.targetNamespace)]));
  for (const [side, bundle] of large) await timeCreation(arrivals, side, [bundle]);
  await meter.rest(AFTERMATH_MS);
  for (let round = 0; round < WARM_UP_EDITS + rounds * EDITS_PER_ROUND; round++) {
    const warmUp = round < WARM_UP_EDITS;
    for (const side of inTurn(round, sides)) {
      await meter.run(`edit ${side.name}`, () => timeEdit(arrivals, side, large.get(side)!, round), { warmUp });
    }
    // Another object each time: the agent backs off from one that is edited again and again.
    const object = large.get(product)!.objects.at(-1 - (round % EDITED_BUNDLE_SIZE))!;
    await meter.run('hand edit', () => timeRepair(arrivals, target, object), { warmUp });
  }
  await stop(fleet);

  const compare = (measure: string, phase: string, floor: string, atMost: number): Row => {
    return { measure, unit: 'ms', measured: meter.results(phase), reference: meter.results(floor), atMost };
  };
  return [
    compare('100 new bundles of 10 objects, all arrived', 'new spokesync', 'new floor', 2),
    { measure: '  and all are shown Ready', unit: 'ms', measured: untilReady, reference: meter.results('new floor') },
    compare('one object edited in a bundle of 200', 'edit spokesync', 'edit floor', 1.5),
    compare('a hand edit undone', 'hand edit', 'edit floor', 1),
  ];
}

/** On a target that keeps an audit log, with a new agent that has only ever held these 1,200 objects. */
async function measureCosts(meter: Meter, hub: Plane, target: Plane, { rounds, restMs }: Settings): Promise<Row[]> {
  progress('requests and memory');
  const fleet = await startBareFleet(hub, {});
  const side = await productSide(fleet, target, {});
  const cluster = fleet.clusters.one!;
  const arrivals = await Arrivals.open(target);
  const large = new Bundle('large', EDITED_BUNDLE_SIZE, side.targetNamespace);
  const small = makeBundles('small', NEW_BUNDLES, NEW_BUNDLE_SIZE, side.targetNamespace);
  await timeCreation(arrivals, side, [...small, large]);
  await meter.rest(AFTERMATH_MS);

  const count = async (audit: Audit) => (await audit.requests()).filter(({ resource }) => resource !== 'leases').length;
  const perEdit: number[] = [];
  for (let round = 0; round < rounds; round++) {
    const audit = cluster.audit();
    await timeEdit(arrivals, side, large, round);
    await meter.rest(AFTERMATH_MS);
    perEdit.push(await count(audit));
  }
  progress(`at rest for ${restMs / 1000} s`);
  const audit = cluster.audit();
  await delay(restMs);
  const perMinute = ((await count(audit)) * 60_000) / restMs;
  const memory = residentMiB(cluster.agent.pid);
  await stop(fleet);
  return [
    { measure: 'target API requests per edit, leases aside', unit: '', measured: perEdit, atMost: 3 },
    { measure: 'target API requests a minute at rest, leases aside', unit: '', measured: [perMinute], atMost: 2 },
    { measure: 'agent memory with these 1,200 objects', unit: 'MiB', measured: [memory.current], atMost: 120 },
    { measure: '  at its peak', unit: 'MiB', measured: [memory.peak] },
  ];
}

export async function* benchSingle(settings: Settings): AsyncGenerator<Report> {
  const profileFolder = settings.profile && join(settings.profile, 'single');
  const meter = new Meter({ processes: runningProcesses, idleCores: 0.15, quietMs: 600, profileFolder });
  const [hub, target, audited] = await startApiServers(
    { name: 'hub' },
    { name: 'target' },
    { name: 'audited', audit: true },
  );
  const rows = [
    ...(await measureTimes(meter, hub!, target!, settings)),
    ...(await measureCosts(meter, hub!, audited!, settings)),
  ];
  yield { title: 'One hub, one cluster, real API servers, default settings', rows, ...meter.finish() };
}
