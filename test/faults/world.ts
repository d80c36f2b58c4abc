import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LOOPBACK } from '../../cli/local/ports.ts';
import { type Fleet, type Plane, sandbox, startFleet, startPrivatePlane, startProxy } from '../support/index.ts';
import { AUDIT_POLICY } from './audit-log.ts';
import { CLUSTERS, HUBS, tokenOf, WORK } from './model.ts';
import { Supervised } from './supervised.ts';

const SHORT_LEASE = ['--lease-duration=4s', '--renew-deadline=3s', '--retry-period=500ms'];
const SYNC_PERIOD = '--sync-period=10s';

type PrivatePlane = Awaited<ReturnType<typeof startPrivatePlane>>;
type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** Everything that a fault can strike, under the names that schedules use. */
export interface World {
  fleet: Fleet;
  services: Record<string, Supervised>;
  apiServers: Record<string, PrivatePlane>;
  links: Record<string, Proxy>;
}

export const auditLogOf = (cluster: string) => join(sandbox().folder, `${cluster}-writes.jsonl`);

async function startTarget(cluster: string): Promise<PrivatePlane> {
  const policy = sandbox().writeFile(`${cluster}-policy.json`, JSON.stringify(AUDIT_POLICY));
  const args = [
    `--audit-policy-file=${policy}`,
    `--audit-log-path=${auditLogOf(cluster)}`,
    '--audit-log-maxsize=100000',
  ];
  const plane = await startPrivatePlane({ audit: false, args });
  await plane.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: WORK } });
  return plane;
}

/** Gives a service proxies of its own to Redis and to its API server. */
async function link({ fleet, links }: World, service: string, plane: Plane, token: string) {
  const redis = (links[`${service}>redis`] = await startProxy(fleet.redis.port));
  const api = (links[`${service}>api`] = await startProxy(plane.port));
  return {
    throughProxy: (redisUrl: string) => Object.assign(new URL(redisUrl), { port: redis.port }).href,
    kubeconfig: `--kubeconfig=${plane.kubeconfigFor(token, `https://${LOOPBACK}:${api.port}`)}`,
  };
}

async function addHub(world: World, name: string): Promise<void> {
  const { fleet } = world;
  const { throughProxy, kubeconfig } = await link(world, name, fleet.plane, fleet.hubAccount.token);
  const args = [
    kubeconfig,
    `--redis-url=${throughProxy(fleet.redis.url)}`,
    `--agent-redis-url=redis://${LOOPBACK}:${fleet.redis.port}`,
  ];
  world.services[name] = new Supervised(() => fleet.startHub({ args, wait: false }));
}

async function addAgent(world: World, name: string, plane: Plane): Promise<void> {
  const cluster = await world.fleet.addCluster({ name, plane, agent: false });
  await world.fleet.patchCluster(name, { spec: { values: { token: tokenOf(name) } } });
  const { throughProxy, kubeconfig } = await link(world, `agent-${name}`, plane, cluster.account.token);
  const credentials = JSON.parse(readFileSync(cluster.credentialsFile, 'utf8'));
  credentials.redis.url = throughProxy(credentials.redis.url);
  writeFileSync(cluster.credentialsFile, JSON.stringify(credentials));
  world.services[`agent-${name}`] = new Supervised(() => cluster.startAgent({ args: [kubeconfig], wait: false }));
}

export interface WorldOptions {
  /** Leases and heartbeats that run out within one fault. */
  shortTimings: boolean;
  /** A borrowed management cluster, which no fault may strike. */
  hubPlane?: Plane;
}

/** Two hub replicas, Redis, and an API server and an agent for each cluster. */
export async function startWorld({ shortTimings, hubPlane }: WorldOptions): Promise<World> {
  const agentArgs = [SYNC_PERIOD, ...(shortTimings ? SHORT_LEASE : [])];
  const hubArgs = [...agentArgs, '--deletion-window=10s', ...(shortTimings ? ['--agent-timeout=4s'] : [])];
  const apiServers: World['apiServers'] = {};
  const startManagement = async () => {
    hubPlane ??= apiServers['api-management'] = await startPrivatePlane({ crds: true, audit: false });
    return startFleet({ clusters: [], hubPlane, hubArgs, agentArgs });
  };
  const [fleet] = await Promise.all([
    startManagement(),
    ...CLUSTERS.map(async (cluster) => (apiServers[`api-${cluster}`] = await startTarget(cluster))),
  ]);
  const world: World = { fleet, services: {}, apiServers, links: {} };
  await Promise.all([
    ...HUBS.map((name) => addHub(world, name)),
    ...CLUSTERS.map((name) => addAgent(world, name, apiServers[`api-${name}`])),
  ]);
  // The fleet's first hub has no proxies, and was only needed for joining.
  await fleet.hub.stop();
  await Promise.all(Object.values(world.services).map((service) => service.start()));
  return world;
}
