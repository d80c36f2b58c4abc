import { readFileSync } from 'node:fs';
import { type TestContext, test } from 'vitest';
import { MIB } from '../../shared/bytes.ts';
import { eventually, KINDS, startFleet, startPrivatePlane } from '../support/index.ts';
import { bytesOfAnEdit, LargeBundle, PATIENT } from '../support/large-bundle.ts';

const SLOW = { timeout: 1_800_000 };
/** These bundles keep the API server of a small machine too busy to renew a Lease on time. */
const LONG_LEASE = ['--lease-duration=90s', '--renew-deadline=60s'];

function limitOf(chart: 'hub' | 'agent'): number {
  const values = readFileSync(new URL(`../../deploy/charts/spokesync-${chart}/values.yaml`, import.meta.url), 'utf8');
  const [, amount, unit] = /^ {2}limits: \{ memory: (\d+)(Mi|Gi) \}/m.exec(values)!;
  return Number(amount) * (unit === 'Gi' ? 1024 : 1);
}

/** The charts give the heap 70% of the limit. */
const asInChart = (chart: 'hub' | 'agent') => ({
  env: { NODE_OPTIONS: `--max-old-space-size=${Math.floor(limitOf(chart) * 0.7)}` },
});
const peakOf = ({ pid }) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) >> 10;

/** On an API server of its own, since these bundles would slow down every other test's lists. */
async function start({ annotate, expect, onTestFinished }: TestContext) {
  const plane = await startPrivatePlane({ crds: true });
  const fleet = await startFleet({
    hubPlane: plane,
    clusters: [{ name: 'two', plane }],
    hubArgs: LONG_LEASE,
    agentArgs: LONG_LEASE,
  });
  onTestFinished(() => fleet.stop());
  const cluster = fleet.clusters.two;

  async function restart(meanwhile?: () => Promise<unknown>) {
    await Promise.all([fleet.hub.stop(), cluster.agent.stop()]);
    await meanwhile?.();
    await Promise.all([fleet.startHub(asInChart('hub')), cluster.startAgent(asInChart('agent'))]);
  }

  async function expectToFit(step: string) {
    const peaks = { hub: peakOf(fleet.hub), agent: peakOf(cluster.agent) };
    await annotate(`peak MiB after ${step}: ${JSON.stringify(peaks)}`);
    expect.soft(peaks.hub, step).toBeLessThan(limitOf('hub'));
    expect.soft(peaks.agent, step).toBeLessThan(limitOf('agent'));
  }

  /** One character outside Latin-1 doubles the size of a string in V8, and injected labels make a copy of each object. */
  async function syncLargest(count: number, step: string) {
    const bundle = new LargeBundle(fleet, 'web', { count, bytes: 62 * MIB, mark: '€' });
    await bundle.sync({ injectLabels: { team: 'a' } });
    await expectToFit(step);
    return bundle;
  }

  /** The repair shows that the agent has opened its state, and the edit that the hub has read everything again. */
  async function expectRestartToFit(bundle: LargeBundle) {
    const { metadata, data } = bundle.objects.at(-1)!;
    const address = { namespace: fleet.namespace, name: metadata.name };
    await restart(() => cluster.client.delete(KINDS.configMap, address));
    await eventually(
      async () => (await cluster.client.find<any>(KINDS.configMap, address))?.data.value === data.value,
      PATIENT,
    );
    await bundle.edit();
    await expectToFit('a restart, a repair and an edit');
  }

  return { fleet, restart, syncLargest, expectRestartToFit };
}

test("62 MiB in 64 objects fit the charts' memory limits", SLOW, async (context) => {
  const { restart, syncLargest, expectRestartToFit } = await start(context);
  await restart();
  await syncLargest(64, 'the first sync');
  await expectRestartToFit(await syncLargest(64, 'an edit of every object'));
});

test('10,000 objects store under 256 KiB for an edit in 5 MB, and fit the limits at 62 MiB', SLOW, async (context) => {
  const { fleet, restart, syncLargest, expectRestartToFit } = await start(context);
  const small = new LargeBundle(fleet, 'web', { count: 10_000, bytes: 5e6 });
  await small.sync();
  const written = await bytesOfAnEdit(fleet, small);
  await context.annotate(`bytes written: ${JSON.stringify(written)}`);
  for (const bytes of Object.values(written)) {
    context.expect.soft(bytes).toBeGreaterThan(0);
    context.expect.soft(bytes).toBeLessThan(256 * 1024);
  }
  await restart();
  await expectRestartToFit(await syncLargest(10_000, 'growing to 62 MiB'));
});
