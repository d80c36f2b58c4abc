import { messageOf } from '../shared/errors.ts';
import { backoffDelay } from '../shared/runtime/backoff.ts';
import { every, sleep } from '../shared/runtime/timers.ts';
import { type Hub, tickMs } from './hub.ts';
import type { Order } from './publishing/order.ts';

/** How long a new leader waits for slow namespaces, before it reads around their caches instead. */
const REFRESH_PATIENCE_MS = 1500;

/** What a replica does while it holds the Lease. `begin` tells the rest of the hub that it may write from now on. */
export async function lead(parts: Hub, begin: () => void, signal: AbortSignal): Promise<void> {
  const { hub, auditor, blobs, users, health, board, controller, clusterController } = parts;
  const { log, options } = hub;
  for (let attempt = 0; !signal.aborted; attempt++) {
    try {
      await catchUp(parts, signal);
      break;
    } catch (error) {
      log.error(`cannot take over yet: ${messageOf(error)}`);
      await sleep(backoffDelay(attempt, { baseMs: 200, maxMs: 5000 }), signal);
    }
  }
  if (signal.aborted) return;
  begin();
  controller.addAll();
  clusterController.addAll();

  const onError = (error: unknown) => log.warn(messageOf(error));
  const tend = async () => {
    await health.check('users', () => users.sync());
    await health.check('witness', () => auditor.checkWitness());
  };
  const resync = async () => {
    clusterController.addAll();
    // Some damage is announced by nothing, such as a deposed leader's late record, which agents just refuse.
    auditor.requestAll();
    if (hub.redis.status === 'ready' && hub.controllers.has('blob-collector')) await collectBlobs();
  };
  const collectBlobs = async () => {
    // A record that has not been read, or cannot be, may need any blob.
    if (!parts.clusters.loaded || parts.clusters.all().some((link) => link.newerRecords.size > 0)) return;
    const orders = () =>
      new Set<Order>(parts.clusters.all().flatMap((link) => [...link.records.values()].map(({ order }) => order)));
    const count = await blobs.collect(orders);
    if (count > 0) log.debug({ count }, 'collected blobs');
  };
  await Promise.all([
    board.recorder.run(signal),
    clusterController.run(signal),
    every(tickMs(hub), signal, tend, onError),
    every(options.syncPeriod, signal, resync, onError),
  ]).finally(() => users.close());
}

/** A standby's caches may be behind what the last leader acted on, and old content must never get a new sequence. */
async function catchUp(
  { hub, sequencer, clusters, bundles, sources, ledgers, revisions, blobs, auditor, controller }: Hub,
  signal: AbortSignal,
): Promise<void> {
  controller.readsFresh = true;
  const refreshed = Promise.all([bundles.refresh(), sources.refresh()]).then(() => {
    controller.readsFresh = false;
  });
  await Promise.all([sequencer.begin(), clusters.refresh(), ledgers.takeOver(), revisions.survey()]);
  // With its Lease lost and a clock behind, a restored hub would go on counting in an epoch that had later changes.
  const epochs = ledgers.bundles().map((bundle) => ledgers.get(bundle)?.lineage.stamps.at(-1)?.[0] ?? 0);
  await sequencer.pass([epochs.reduce((a, b) => Math.max(a, b), 0), Number.MAX_SAFE_INTEGER]);
  if (hub.redis.status === 'ready') await blobs.survey().catch(() => undefined);
  // What was read as a standby is read again before anything is published, so that nothing unchanged is sent twice.
  for (const link of clusters.all()) link.loaded = false;
  auditor.requestAll();
  await Promise.race([refreshed, sleep(REFRESH_PATIENCE_MS, signal)]);
}
