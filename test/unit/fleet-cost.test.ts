// Work and memory that must not be spent once more for each cluster.

import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { BundleController } from '../../hub/bundles/controller.ts';
import { forgetInterned, internValue } from '../../hub/common/intern.ts';
import { Records } from '../../hub/delivery/records.ts';
import { FleetReads } from '../../hub/gateway/fleet-reads.ts';
import { READS_AT_ONCE } from '../../hub/observed/observed.ts';
import { ClusterFactsCache } from '../../hub/status/cluster-facts.ts';
import { Group } from '../../hub/status/tally.ts';
import { WHOLE_FLEET } from '../../hub/status/view-scope.ts';
import { Random } from '../faults/random.ts';
import { AGENT_TIMEOUT_MS, startMemoryHub } from '../support/memory-hub.ts';
import { BUNDLE, MemoryWorld, specOf } from '../support/memory-world.ts';

test('bundles are planned once when clusters have stopped loading, also if one never loads', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    vi.useRealTimers();
  });
  const all = Array.from({ length: 1000 }, (_, index) => ({ name: `c${index}` }));
  const loaded = new Set();
  const records = Object.assign(new EventEmitter(), { isLoaded: (cluster) => loaded.has(cluster) });
  const observed = Object.assign(new EventEmitter(), { get: () => ({ outcome: {} }) });
  const reconcile = vi.fn(async () => ({}));
  const stages: any = {
    records,
    observed,
    reconciler: { reconcile },
    resync: {},
    clusters: { all: () => all },
    ledgers: new Map(),
  };
  const controller = new BundleController({
    ...stages,
    keys: () => [BUNDLE],
    workers: 1,
    log: pino({ level: 'silent' }),
  });
  void controller.run(stop.signal);
  for (const cluster of all.slice(1)) {
    observed.emit('report', BUNDLE, cluster);
    loaded.add(cluster);
    records.emit('loaded', cluster);
    vi.advanceTimersByTime(10);
    await controller.idle();
  }
  expect(reconcile).not.toHaveBeenCalled();
  vi.advanceTimersByTime(2000);
  await controller.idle();
  expect(reconcile).toHaveBeenCalledOnce();
});

test('a load of the whole fleet holds plans back until a read fails', async () => {
  const hub = await startMemoryHub();
  const { world } = hub;
  await hub.sync(specOf(1));
  const { readAll } = world.recordStore;
  const [asked, slow] = [Promise.withResolvers<void>(), Promise.withResolvers<never>()];
  world.recordStore.readAll = (cluster) => {
    if (cluster.name !== 'b') return readAll(cluster);
    asked.resolve();
    return slow.promise;
  };
  hub.resync.reloadAll();
  await asked.promise;
  hub.reconciles = 0;
  const settled = hub.settle();
  // A worker takes its key within two turns of the event loop.
  await setImmediate().then(() => setImmediate());
  expect(hub.reconciles).toBe(0);
  slow.reject(new Error('down'));
  await settled;
  expect(hub.reconciles).toBeGreaterThan(0);
});

test('no plan waits for a load that has records to write again', async () => {
  const hub = await startMemoryHub();
  const { world } = hub;
  await hub.sync(specOf(1));
  const written = Promise.withResolvers<void>();
  onTestFinished(() => written.resolve());
  world.recordStore.write = () => written.promise;
  world.agents.b!.records.clear();
  hub.resync.reloadAll();
  await hub.resync.loading;
  expect(hub.resync.loading).toBeUndefined();
});

test('a heartbeat at rest looks at no bundle, and a silence plans none', async () => {
  const hub = await startMemoryHub();
  const { world, observed, ownership, view } = hub;
  new ClusterFactsCache({ clusters: world.clusters, observed, redis: world.redis, ownership, view });
  await hub.sync(specOf(1));
  const beat = async () => {
    world.now += 1000;
    await hub.hear('a');
    return view.cluster(WHOLE_FLEET, 'a')!.lastSeen;
  };
  const lastSeen = await beat();
  const { reports } = observed.agent(world.clusters.get('a')!);
  const looks = [vi.spyOn(ownership, 'isMember'), vi.spyOn(reports, 'get'), vi.spyOn(reports, 'values')];
  expect(await beat()).not.toBe(lastSeen);
  for (const look of looks) expect(look).not.toHaveBeenCalled();

  hub.reconciles = 0;
  world.now += AGENT_TIMEOUT_MS;
  await beat();
  await observed.checkLiveness();
  await hub.answer({}, []);
  expect([hub.summary().clusters.unknown, hub.reconciles]).toEqual([1, 0]);
});

test('the gateway reads a blob that many agents ask for at once twice at most', async () => {
  const redis: any = {
    strlen: async () => 5,
    getrangeBuffer: vi.fn(async (key, from) => Buffer.from(`${key}@${from}`)),
  };
  const reads = new FleetReads(redis, { blobPrefix: 'blob:' } as any);
  const asked = [...Array(100).fill(['a', 0, 5]), ['a', 1, 5], ['b', 0, 5]];
  const answers = await Promise.all(asked.map((range) => reads.blob(range)));
  expect(answers.map(([, bytes]) => String(bytes))).toEqual(asked.map(([name, from]) => `blob:${name}@${from}`));
  expect(redis.getrangeBuffer).toHaveBeenCalledTimes(4);
});

test('a report that is read again is not opened again, and a new one is', async () => {
  const { world, sync, observed } = await startMemoryHub();
  await sync(specOf(1));
  const cluster = world.clusters.get('a')!;
  const open = vi.spyOn(cluster.channel!, 'open');
  const reportsOpened = () => open.mock.calls.filter(([kind]) => kind === 'report').length;
  await observed.readAll(cluster);
  expect(reportsOpened()).toBe(0);
  world.agents.a!.answer({ state: 'Failed', message: 'broken' });
  await observed.readAll(cluster);
  expect([reportsOpened(), observed.get(BUNDLE, cluster)!.outcome.message]).toEqual([1, 'broken']);
});

test('records that are read from Redis are shared by the clusters that were asked the same, and by no others', async () => {
  const { world, sync, settle, observed } = await startMemoryHub();
  const read = () => {
    const records = new Records(world.clusters, observed);
    return world.clusters
      .all()
      .map((each) => records.open(BUNDLE, each, world.agents[each.name]!.records.get(BUNDLE)!)!);
  };
  await sync(specOf(1));
  const [a, b] = read();
  expect(a!.desired).toBe(b!.desired);
  expect(a!.sequence).toBe(b!.sequence);
  world.setCluster('b', { suspend: true });
  await settle();
  expect(read().map(({ desired }) => desired.suspend)).toEqual([undefined, true]);
});

test('clusters that stand alike share their member and their outcome, yet each keeps its own time of health', async () => {
  const { world, sync, answer, observed, ledgers } = await startMemoryHub();
  await sync(specOf(1));
  await answer({ healthySince: 100 }, ['a']);
  await answer({ healthySince: 300 }, ['b']);
  const [a, b] = world.clusters.all().map((cluster): any => observed.get(BUNDLE, cluster));
  expect(a.outcome).toBe(b.outcome);
  expect([a.healthySince, b.healthySince]).toEqual([100, 300]);
  const { members } = ledgers.get(BUNDLE)!;
  expect(members.get('a')).toBe(members.get('b'));
});

test("when all agents have news at once, a few clusters' reports are read at a time, and each cluster's once", async () => {
  const names = Array.from({ length: 3 * READS_AT_ONCE }, (_, index) => `c${index}`);
  const { world, sync, hear, observed } = await startMemoryHub(
    new MemoryWorld(Object.fromEntries(names.map((name) => [name, {}]))),
  );
  await sync(specOf(1));
  const { readAll } = world.reportStore;
  const reading = new Set<string>();
  let most = 0;
  world.reportStore.readAll = async (cluster) => {
    expect(reading).not.toContain(cluster.name);
    most = Math.max(most, reading.add(cluster.name).size);
    await setImmediate();
    return readAll(cluster).finally(() => reading.delete(cluster.name));
  };
  for (const name of names) world.agents[name]!.answer({ state: 'Failed', message: 'broken' });
  await Promise.all([...names, ...names].map(hear));
  expect(most).toBe(READS_AT_ONCE);
  expect(world.clusters.all().filter((each) => observed.get(BUNDLE, each)!.outcome.state !== 'Failed')).toEqual([]);
});

test('news of a bundle has its cluster shown again only while a bundle there is unknown', async () => {
  const { world, sync, observed, ownership, view } = await startMemoryHub();
  await sync(specOf(1));
  const facts = new ClusterFactsCache({ clusters: world.clusters, observed, redis: world.redis, ownership, view });
  const shown = vi.spyOn(view, 'setCluster');
  const { bundle } = world;
  for (const each of [bundle, undefined, bundle, bundle]) {
    world.bundle = each;
    facts.noteBundle(BUNDLE, 'a');
    await setImmediate();
  }
  expect(shown.mock.calls.map(([{ unknownBundles }]) => unknownBundles.map(({ name }) => name))).toEqual([['web'], []]);
});

test('a group of more clusters than it keeps in order names its first, whichever come and go', () => {
  const random = new Random(3);
  const [group, present] = [new Group(), new Set<string>()];
  const toggle = (cluster: string) => {
    const hasLeft = present.delete(cluster);
    if (!hasLeft) present.add(cluster);
    group.change(cluster, {} as never, hasLeft ? -1 : 1);
    expect(group.first.map((each) => each.cluster)).toEqual([...present].sort().slice(0, 5));
  };
  for (let step = 0; step < 1000; step++) toggle(`c${random.between(0, 999)}`);
  for (let step = 1; present.size > 0; step++) {
    toggle(step % 4 === 0 ? `c${random.between(0, 999)}` : group.first[0]!.cluster);
  }
});

test('equal values are shared until the pools are emptied', () => {
  const first = internValue({ revision: 'a' });
  expect(internValue({ revision: 'a', next: undefined })).toBe(first);
  forgetInterned();
  expect(internValue({ revision: 'a' })).not.toBe(first);
});
