// How long a standby takes to act, with default settings: `npm run bench -- failover`.
// The time runs from the signal until an edit made right after it is live on the cluster.
import { availableParallelism, cpus } from 'node:os';
import { closeSandbox, configMap, eventually, KINDS, startFleet, startPlanes } from '../support/index.ts';
import { standingBy } from '../support/takeover.ts';

const TARGET_SECONDS = { SIGTERM: 3, SIGKILL: 20 };
const ROUNDS = 3;

async function measure(role: 'hub' | 'agent') {
  const fleet = await startFleet({ clusters: ['two'] });
  const cluster = fleet.clusters.two;
  const address = { namespace: fleet.namespace, name: 'web' };
  await fleet.sync('web', [configMap('web')]);

  async function takeover(signal: NodeJS.Signals, value: string): Promise<number> {
    const leader = role === 'hub' ? fleet.hub : cluster.agent;
    await standingBy(role === 'hub' ? fleet.startHub() : cluster.startAgent());
    const start = performance.now();
    leader.signal(signal);
    // Otherwise the old leader could still carry the edit out.
    await leader.exited;
    await fleet.putBundle('web', { sources: [{ manifests: [configMap('web', { value })] }] });
    await eventually(async () => (await cluster.client.get<any>(KINDS.configMap, address)).data?.value === value);
    return (performance.now() - start) / 1000;
  }

  const rows: object[] = [];
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    const times: number[] = [];
    for (let round = 0; round < ROUNDS; round++) times.push(await takeover(signal, `${signal} ${round}`));
    const target = TARGET_SECONDS[signal];
    const met = Math.max(...times) <= target;
    if (!met) process.exitCode = 1;
    rows.push({ role, signal, seconds: times.map((time) => time.toFixed(1)).join(' '), target, met });
  }
  await fleet.stop();
  return rows;
}

try {
  if (!process.env.SPOKESYNC_TEST_PLANES) await startPlanes();
  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  console.table([...(await measure('hub')), ...(await measure('agent'))]);
} finally {
  await closeSandbox();
}
