// The management cluster, Redis, hub and gateways of the fleet benchmark.
import { join } from 'node:path';
import { LOOPBACK } from '../../cli/local/ports.ts';
import type { AgentCredentials } from '../../shared/wire/credentials.ts';
import { eventually, freePort, programPath, run, startTestRedis } from '../support/index.ts';
import type { Meter } from './meter.ts';
import { startApiServers, startBareFleet } from './servers.ts';
import type { Settings } from './settings.ts';

/** The hub's flags that `--stretch` multiplies, beside the sync period. */
export const DEFAULT_SECONDS = { 'agent-timeout': 25, 'lease-duration': 15, 'renew-deadline': 10 };

async function startRedisCluster(shards: number) {
  const start = async () =>
    startTestRedis({ password: '', args: ['--cluster-enabled', 'yes', '--cluster-port', String(await freePort())] });
  const nodes = await Promise.all(Array.from({ length: shards }, start));
  const addresses = nodes.map(({ port }) => `${LOOPBACK}:${port}`);
  await run(join(programPath('redis-server'), '../redis-cli'), ['--cluster', 'create', ...addresses, '--cluster-yes']);
  for (const { client } of nodes) await eventually(async () => (await client.cluster('INFO')).includes('state:ok'));
  return { nodes, args: [`--redis-url=redis+cluster://${addresses.join()}`] };
}

/** In MiB: the hub chart's defaults, and twice those beyond 1,000 clusters. */
export function memoryLimits(clusters: number) {
  return clusters > 1000 ? { hub: 2048, gateway: 1024 } : { hub: 1024, gateway: 512 };
}

/** As in a Pod with that limit, where the chart gives the heap 70% of it. Left alone, V8 sizes it for the whole machine. */
function withinLimit(limitMiB: number, { NODE_OPTIONS = '' }: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { NODE_OPTIONS: `${NODE_OPTIONS} --max-heap-size=${Math.floor(limitMiB * 0.7)}` };
}

export async function startFleetServers({ clusters, transport, gateways, shards, stretch }: Settings, meter: Meter) {
  const [hubPlane] = await startApiServers({ name: 'hub' });
  const sharded = shards ? await startRedisCluster(shards) : undefined;
  const args = [...(sharded?.args ?? []), `--sync-period=${stretch}m`];
  const hubArgs = [...args, ...Object.entries(DEFAULT_SECONDS).map(([flag, each]) => `--${flag}=${each * stretch}s`)];
  const envOf = (name: 'hub' | 'gateway') => withinLimit(memoryLimits(clusters)[name], meter.profiling(name));
  const fleet = await startBareFleet(hubPlane, envOf('hub'), { hubArgs, transport, gateway: 'none' });
  const ports = await Promise.all(Array.from({ length: transport === 'gateway' ? gateways : 0 }, () => freePort()));
  const startGateway = (replica: number) => fleet.startGateway({ port: ports[replica], args, env: envOf('gateway') });
  for (const replica of ports.keys()) await startGateway(replica);
  const urls = ports.map((port) => `http://${LOOPBACK}:${port}`);
  /** Spreads the agents over the gateways, as a load balancer would. */
  const balance = (all: AgentCredentials[]) =>
    all.map((each, index) => (urls.length > 0 ? { ...each, gateway: { url: urls[index % urls.length] } } : each));
  return { fleet, redisNodes: sharded?.nodes ?? [fleet.redis], balance, startGateway };
}
