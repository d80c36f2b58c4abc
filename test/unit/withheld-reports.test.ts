// An agent's real reporter and the hub's real reader, with a Redis between them that keeps some reports back.

import { expect, onTestFinished, test, vi } from 'vitest';
import { Reporter } from '../../agent/link/reporter.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import { Random } from '../faults/random.ts';
import { startMemoryHub } from '../support/memory-hub.ts';

const HEARTBEAT_MS = 1000;
const BUNDLES = ['team/a', 'team/b', 'team/c'];

async function startPair() {
  const { world, observed, nonces } = await startMemoryHub(undefined, { heard: [] });
  const cluster = world.clusters.get('a')!;
  const stored = world.agents.a!.reports;
  const versions = new Map(BUNDLES.map((bundle) => [bundle, 0]));
  const outcome = { state: 'Ready', message: '', applied: true, healthy: true, objects: [] };
  const outcomes: any = {
    complete: true,
    bundles: () => [...versions.keys()],
    get: (bundle) => ({ sequence: [1, 1], digest: '', revision: String(versions.get(bundle)), outcome }),
  };
  const withheld = new Set<string>();
  const connection = {
    nonce: async () => nonces.make(),
    reported: async () => [...stored.keys()].filter((field) => field !== HEARTBEAT_FIELD),
    dropReports: async (bundles) => bundles.forEach((bundle) => void stored.delete(bundle)),
    lastHeartbeat: async () => stored.get(HEARTBEAT_FIELD),
    async report(batch) {
      for (const [bundle, envelope] of batch) if (!withheld.has(bundle)) stored.set(bundle, envelope);
    },
    async heartbeat(envelope) {
      stored.set(HEARTBEAT_FIELD, envelope);
      return { replaced: true };
    },
  };
  vi.useFakeTimers();
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    vi.useRealTimers();
  });
  const session: any = { id: 1, heartbeatMs: HEARTBEAT_MS, channel: cluster.channel, connection };
  const reporter = new Reporter(session, outcomes, { version: 'v1' } as any);
  void reporter.run(stop.signal, () => {});
  const resends = vi.fn(() => reporter.resendAll());
  observed.on('incomplete', resends);
  return {
    stored,
    versions,
    resends,
    read: () => observed.readAll(cluster),
    withheld,
    async change(bundle: string) {
      versions.set(bundle, versions.get(bundle)! + 1);
      outcomes.onChange(bundle);
      await vi.advanceTimersByTimeAsync(0);
    },
    async beat() {
      world.now += HEARTBEAT_MS;
      await vi.advanceTimersByTimeAsync(HEARTBEAT_MS);
    },
    /** Returns whether the hub took the last heartbeat. */
    async isHeard() {
      await observed.take(cluster, HEARTBEAT_FIELD);
      return observed.agent(cluster).heardAt === world.now;
    },
  };
}

test.each([1, 2, 3])('a heartbeat is taken however many reports have followed it (seed %d)', async (seed) => {
  const [pair, random] = [await startPair(), new Random(seed)];
  for (let round = 0; round < 30; round++) {
    await pair.beat();
    for (let left = random.between(0, 6); left > 0; left--) await pair.change(BUNDLES[random.between(0, 2)]!);
    expect(await pair.isHeard()).toBe(true);
  }
});

test.each([0, 1, 2, 5])('%d newer reports of another bundle do not make up for a withheld one', async (newer) => {
  const pair = await startPair();
  await pair.beat();
  expect(await pair.isHeard()).toBe(true);
  pair.withheld.add('team/c');
  await pair.change('team/c');
  for (let round = 0; round < 5; round++) {
    await pair.beat();
    for (let left = newer; left > 0; left--) await pair.change('team/a');
    expect(await pair.isHeard()).toBe(false);
  }
  pair.withheld.clear();
  await pair.change('team/c');
  await pair.beat();
  expect(await pair.isHeard()).toBe(true);
});

test('a heartbeat that is read after the reports of a later one asks for nothing', async () => {
  const pair = await startPair();
  await pair.beat();
  const old = pair.stored.get(HEARTBEAT_FIELD)!;
  await pair.change('team/a');
  await pair.beat();
  await pair.change('team/a');
  pair.stored.set(HEARTBEAT_FIELD, old);
  await pair.read();
  expect(pair.resends).not.toHaveBeenCalled();
});

test("a dropped bundle's report that Redis gets back is dropped again", async () => {
  const pair = await startPair();
  await pair.beat();
  const dropped = pair.stored.get('team/a')!;
  pair.versions.delete('team/a');
  await pair.beat();
  pair.stored.set('team/a', dropped);
  expect(await pair.isHeard()).toBe(false);
  await pair.beat();
  expect([await pair.isHeard(), pair.stored.has('team/a')]).toEqual([true, false]);
});

test('other reports with the same count and sum do not pass for those of a heartbeat', async () => {
  const pair = await startPair();
  await pair.beat();
  const [b, c] = [pair.stored.get('team/b')!, pair.stored.get('team/c')!];
  await pair.change('team/b');
  pair.versions.delete('team/c');
  await pair.beat();
  // The serials 1 and 4 stand, and Redis shows 2 and 3.
  pair.stored.set('team/b', b).set('team/c', c).delete('team/a');
  expect(await pair.isHeard()).toBe(false);
});
