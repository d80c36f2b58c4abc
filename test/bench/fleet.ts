// A real hub, API server and Redis with simulated agents, at a tenth of the fleet's size and then in full.
import { plural } from '../../shared/text.ts';
import { closeSandbox } from '../support/index.ts';
import { type FleetRun, type Loss, runFleet } from './fleet-run.ts';
import { memoryLimits } from './fleet-servers.ts';
import type { Report, Row } from './report.ts';
import type { Settings } from './settings.ts';

const GROWTH = 10;
const MAX_GROWTH = 12;

function single(measure: string, value: number, unit: string, atMost?: number): Row {
  return { measure, unit, measured: [value], atMost };
}

function lossRows(name: string, losses: Loss[], clusters: number, editAtMost?: number): Row[] {
  const row = (measure: string, unit: string, of: (loss: Loss) => number): Row => {
    return { measure, unit, measured: losses.map(of) };
  };
  if (losses.length === 0) return [];
  const reference = losses.map(({ backlog }) => backlog);
  return [
    row(`${name}: recovery`, 'ms', ({ recovery }) => recovery),
    row('  agents that reconnected', '', ({ reconnects }) => reconnects),
    row('  first to last reconnect', 'ms', ({ reconnectSpread }) => reconnectSpread),
    row('  reconnects in the busiest second', '%', ({ busiestSecond }) => (100 * busiestSecond) / clusters),
    {
      ...row('  a new edit has arrived, against the backlog', 'ms', ({ edit }) => edit.arrived),
      reference,
      atMost: editAtMost,
    },
    { ...row('  and is shown Ready', 'ms', ({ edit }) => edit.ready), reference },
  ];
}

function rowsOf(run: FleetRun): Row[] {
  const { settings, meter, redis, edits, hubMiB, hubPeak, connectionKiB, sentAgain, flushes, restarts } = run;
  const { clusters, bundles, objects, transport } = settings;
  const edit = (measure: string, part: (times: FleetRun['edits'][number]) => number): Row => {
    return { measure, unit: 'ms', measured: edits.map(part), reference: meter.results('baseline') };
  };
  return [
    { ...edit('one edit, from its write until Ready on all clusters', ({ ready }) => ready), atMost: 3 },
    edit("  from the hub's first publish", ({ ready, published }) => ready - published),
    edit('  from the last arrival at an agent', ({ ready, arrived }) => ready - arrived),
    { measure: 'first sync of every bundle', unit: 'ms', measured: meter.results('first sync') },
    single('hub memory at its peak', hubPeak, 'MiB', memoryLimits(clusters).hub),
    single('  after the edits', hubMiB, 'MiB'),
    ...(transport === 'gateway' ? [single('gateway memory gained, per connection', connectionKiB, 'KiB', 64)] : []),
    {
      ...single('blobs in Redis, against distinct objects and indexes', redis.blobs, '', 1),
      reference: [bundles * (objects + 1)],
    },
    single('all other bytes in Redis, per pair', (redis.bytes - redis.blobBytes) / (clusters * bundles), 'B', 1024),
    single("the hub's CPU at rest", 100 * run.restingCores, '%', 20),
    { measure: "one cluster's report, until it is shown", unit: 'ms', measured: run.reports },
    { measure: "one cluster's silence: the hub's CPU beyond rest", unit: 'ms', measured: run.silences },
    single('hub restart: until the API answers', run.answersMs, 'ms', 60_000),
    single('hub restart: records sent again', sentAgain, '', 0),
    { measure: 'hub restart: recovery', unit: 'ms', measured: meter.results('hub restart') },
    ...meter.results('gateway restart').map((ms) => single('gateway killed: until its agents are back', ms, 'ms')),
    ...(run.mostUnknown === undefined ? [] : [single('  clusters that were Unknown at once', run.mostUnknown, '')]),
    ...lossRows('flush', flushes, clusters, 1),
    // No edit can arrive before its agent has reconnected, and reconnects are spread out on purpose.
    ...lossRows('Redis restart', restarts, clusters),
  ];
}

function growthRows(small: FleetRun, large: FleetRun): Row[] {
  const grown = (measure: string, unit: string, of: (run: FleetRun) => number[]): Row => ({
    measure: `growth from ${small.settings.clusters} clusters: ${measure}`,
    unit,
    measured: of(large),
    reference: of(small),
    atMost: MAX_GROWTH,
  });
  return [
    ...['edit', 'first sync', 'hub restart', 'flush', 'Redis restart']
      .filter((phase) => large.meter.results(phase).length > 0)
      .map((phase) => grown(phase, 'ms', ({ meter }) => meter.results(phase))),
    grown('hub memory', 'MiB', ({ hubPeak }) => [hubPeak]),
    grown('Redis', 'MiB', ({ redis }) => [redis.bytes / 2 ** 20]),
  ];
}

function reportOf(run: FleetRun, rows: Row[]): Report {
  const { clusters, bundles, objects, transport, gateways, shards } = run.settings;
  const way = `${transport === 'gateway' ? plural(gateways, 'gateway') : transport}${shards ? ` and ${shards} shards` : ''}`;
  const title = `${clusters} simulated clusters, each with ${bundles} bundles of ${objects} objects, over ${way}`;
  return { title, rows, ...run.meter.finish() };
}

export async function* benchFleet(settings: Settings): AsyncGenerator<Report> {
  if (settings.alone) return yield await runFleet(settings).then((run) => reportOf(run, rowsOf(run)));
  const small = await runFleet({ ...settings, clusters: Math.ceil(settings.clusters / GROWTH) });
  await closeSandbox();
  // The targets are set for the full size.
  yield reportOf(
    small,
    rowsOf(small).map((row) => ({ ...row, atMost: undefined })),
  );
  const large = await runFleet(settings);
  yield reportOf(large, [...rowsOf(large), ...growthRows(small, large)]);
}
