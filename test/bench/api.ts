// What the summary and a 100-item page cost next to an empty route on the same server: `npm run bench -- api`.
// The cost is the server's CPU time for each request, so the client runs in another process.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism, cpus } from 'node:os';
import { Pool } from 'undici';
import { buildApp } from '../../hub/api/app.ts';
import { apiOptions, clusterFacts, filledView, placementView } from '../support/served-view.ts';

const MAX_RATIO = 5;
/** Up to this factor, a larger fleet's higher cost is taken for noise. */
const MAX_GROWTH = 1.5;
const REQUESTS = 2000;
const ROUNDS = 11;
const CONNECTIONS = 8;
const FLEETS = [
  [100, 100],
  [1000, 100],
  [1000, 1000],
] as const;

const EMPTY = '/empty';
const ROUTES = [
  EMPTY,
  '/api/v1/summary',
  '/api/v1/bundles?limit=100',
  '/api/v1/clusters?limit=100',
  '/api/v1/bundles/team-0/bundle-0000/clusters?limit=100',
];

async function serve(clusters: number, bundles: number): Promise<void> {
  const view = filledView(clusters, bundles);
  // Reviews are cached, so what a real API server takes to answer them is no part of a request's cost.
  const review = { status: { authenticated: true, user: { username: 'bench' }, allowed: true } };
  const client = { find: async () => undefined, unthrottled: () => ({ request: async () => review as never }) };
  const app = await buildApp(apiOptions(view, { auth: 'kubernetes', client }), new AbortController().signal);
  app.get(EMPTY, (_request, reply) => void reply.send());
  const origin = await app.listen({ host: '127.0.0.1', port: 0 });
  // A fleet is never still: heartbeats and reports keep changing what the pages hold.
  let tick = 0;
  setInterval(() => {
    const name = `cluster-${String(tick++ % clusters).padStart(4, '0')}`;
    view.setCluster(clusterFacts(name));
    view.setPlacement('team-0/bundle-0000', placementView(name, { message: `report ${tick}` }));
  }, 10);
  process.on('message', () => process.send?.(process.cpuUsage()));
  process.on('disconnect', () => process.exit());
  process.send?.(origin);
}

async function startServer(clusters: number, bundles: number) {
  const server = fork(import.meta.filename, [String(clusters), String(bundles)]);
  const [origin] = await once(server, 'message');
  const pool = new Pool(origin, { connections: CONNECTIONS });
  const cpuTime = async () => {
    server.send('cpu');
    const [{ user, system }] = await once(server, 'message');
    return user + system;
  };
  const ask = async (path: string) => {
    for (let count = 0; count < REQUESTS / CONNECTIONS; count++) {
      const { statusCode, body } = await pool.request({ method: 'GET', path, headers: { authorization: 'Bearer b' } });
      await body.arrayBuffer();
      if (statusCode !== 200) throw new Error(`${path} answered ${statusCode}`);
    }
  };
  return {
    /** Microseconds for each request. */
    async cost(path: string): Promise<number> {
      const before = await cpuTime();
      await Promise.all(Array.from({ length: CONNECTIONS }, () => ask(path)));
      return ((await cpuTime()) - before) / REQUESTS;
    },
    stop: () => pool.close().then(() => server.disconnect()),
  };
}

/** Median costs by fleet and route. All take turns, so that a busy moment of the machine falls on each alike. */
async function measure(): Promise<number[][]> {
  const servers = await Promise.all(FLEETS.map(([clusters, bundles]) => startServer(clusters, bundles)));
  const costs = FLEETS.map(() => ROUTES.map((): number[] => []));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [route, path] of ROUTES.entries()) {
      for (const [fleet, server] of servers.entries()) costs[fleet]?.[route]?.push(await server.cost(path));
    }
  }
  await Promise.all(servers.map((server) => server.stop()));
  return costs.map((routes) => routes.map((rounds) => rounds.sort((a, b) => a - b)[ROUNDS >> 1] as number));
}

async function report(): Promise<void> {
  console.log(`${availableParallelism()} x ${cpus()[0]?.model}, Node ${process.version}`);
  const results = await measure();
  console.log(`${'clusters x bundles'.padEnd(56)}${FLEETS.map((size) => size.join(' x ').padStart(18)).join('')}`);
  for (const [index, route] of ROUTES.entries()) {
    const ratios = results.map((costs) => (costs[index] as number) / (costs[0] as number));
    const cells = results.map((costs, fleet) => `${costs[index]?.toFixed(0)} us, ${ratios[fleet]?.toFixed(1)}x`);
    const [smallest = 0, ...larger] = results.map((costs) => costs[index] as number);
    const grows = route !== EMPTY && Math.max(...larger) > smallest * MAX_GROWTH;
    const missed = grows || Math.max(...ratios) > MAX_RATIO;
    console.log(`${route.padEnd(56)}${cells.map((cell) => cell.padStart(18)).join('')}${missed ? '  MISSED' : ''}`);
    if (missed) process.exitCode = 1;
  }
}

await (process.send ? serve(Number(process.argv[2]), Number(process.argv[3])) : report());
