import { expect, test, vi } from 'vitest';
import { MAX_HELD_BYTES } from '../../hub/observed/allowance.ts';
import { MIB } from '../../shared/bytes.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import { AGENT_TIMEOUT_MS, startMemoryHub } from '../support/memory-hub.ts';

const REPORT_BYTES = 3 * MIB;

/** Cluster `a` sends reports that are a few KiB when sealed. */
async function withLargeReports(count: number, bytes = REPORT_BYTES) {
  const hub = await startMemoryHub();
  const { world, observed, nonces } = hub;
  const cluster = world.clusters.get('a')!;
  const stored = world.agents.a!.reports;
  let serial = 0;
  const serials = new Map<string, number>();
  const write = (bundle: string) => {
    const feedback = { padding: 'x'.repeat(bytes) };
    const outcome: any = { state: 'Ready', message: '', applied: true, healthy: true, objects: [], feedback };
    const report: any = { session: 1, serial: ++serial, sequence: [1, 1], digest: '', revision: '', outcome };
    serials.set(bundle, serial);
    stored.set(bundle, cluster.channel!.seal('report', bundle, report));
  };
  for (let at = 0; at < count; at++) write(`team/large-${at}`);
  const beat = async () => {
    world.now += AGENT_TIMEOUT_MS;
    const standing = [...serials].filter(([bundle]) => stored.has(bundle));
    const sums = { reports: standing.length, serialSum: standing.reduce((sum, [, each]) => sum + each, 0) };
    const facts = { session: 1, nonce: nonces.make(), agentVersion: '1', kubernetesVersion: '1', refused: [] };
    stored.set(HEARTBEAT_FIELD, cluster.channel!.seal('heartbeat', '', { ...facts, ...sums }));
    await observed.take(cluster, HEARTBEAT_FIELD);
    await observed.checkLiveness();
  };
  const notify = async () => {
    for (const bundle of serials.keys()) await observed.take(cluster, bundle);
  };
  return { hub, cluster, stored, agent: observed.agent(cluster), beat, notify };
}

test("reports over a cluster's rate are passed over, and read at a later heartbeat", async () => {
  const { hub, agent, beat, notify } = await withLargeReports(10);
  await notify();
  expect(agent.reports.size).toBe(6);
  hub.world.now += 1;
  await hub.hear('b');
  expect(hub.observed.agent(hub.world.clusters.get('b')!).heardAt).toBe(hub.world.now);
  await beat();
  expect([agent.reports.size, agent.connected]).toEqual([10, true]);
});

test('reports that unpack past their limit count against the rate too', async () => {
  const { hub, cluster, agent, notify } = await withLargeReports(5, 5 * MIB);
  const { heardAt } = agent;
  hub.world.now += 1;
  await notify();
  await hub.hear(cluster.name);
  expect([agent.reports.size, agent.heardAt]).toEqual([0, heardAt]);
});

test('a cluster whose reports do not fit is not taken as connected, until they do', async () => {
  const { stored, agent, beat } = await withLargeReports(24);
  await beat();
  expect([agent.reports.size, agent.connected]).toEqual([Math.floor(MAX_HELD_BYTES / REPORT_BYTES), false]);
  for (let at = 0; at < 20; at++) stored.delete(`team/large-${at}`);
  await beat();
  await beat();
  expect([agent.reports.size, agent.connected]).toEqual([4, true]);
});

test('reports that are nested too deeply to compare are held like any other', async () => {
  const { hub, cluster, agent } = await withLargeReports(0);
  const feedback = { deep: 'here' };
  const outcome: any = { state: 'Ready', message: '', applied: true, healthy: true, objects: [], feedback };
  for (const serial of [1, 2]) {
    const report = { format: 1, session: 1, serial, sequence: [1, 1], digest: '', revision: '', outcome };
    const text = JSON.stringify(report).replace('"here"', '['.repeat(100_000) + ']'.repeat(100_000));
    vi.spyOn(cluster.channel!, 'openText').mockImplementationOnce((_kind, _subject, _envelope, onUnpacked) => {
      onUnpacked!(text.length);
      return text;
    });
    await hub.observed.take(cluster, 'team/deep', Buffer.of(serial));
    expect(agent.reports.get('team/deep')!.serial).toBe(serial);
  }
});
