import { isDeepStrictEqual } from 'node:util';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import type { BundleServices } from '../bundles/services.ts';
import type { BundleState } from '../bundles/state.ts';
import { statusOf } from './conditions.ts';

/** Lets the change itself go first, and spares most edits a status that would be outdated at once. */
const SETTLED_DELAY_MS = 100;
const PROGRESSING_DELAY_MS = 500;
const UNANSWERED_DELAY_MS = 3000;
/** Agents answer a burst of new bundles only when they are through it. */
const UNANSWERED_BURST_DELAY_MS = 10_000;
/** Between writes about the same generation and revision, per write. */
const MIN_GAP_MS = 1100;
const WORKERS = 2;

/** Writes to the hub's API server what publishing does not wait for: revisions, ordinary ledger changes, status and Events. */
export class Recorder {
  readonly #services: BundleServices;
  readonly #states: ReadonlyMap<string, BundleState>;
  readonly #queue: WorkQueue;
  readonly #last = new WeakMap<BundleState, { about: string; nextAt: number }>();

  constructor(services: BundleServices, states: ReadonlyMap<string, BundleState>) {
    this.#services = services;
    this.#states = states;
    const { log, registry } = services.hub;
    this.#queue = new WorkQueue({
      name: 'status',
      workers: WORKERS,
      log,
      registry,
      reconcile: (key) => this.#record(key),
    });
  }

  /** At a stop, what is owed to the ledgers is written before the Lease goes. */
  async run(signal: AbortSignal): Promise<void> {
    await this.#queue.run(signal);
    const { finalizers } = this.#services;
    await Promise.allSettled(this.#states.keys().flatMap((key) => [finalizers.setIfOwed(key), this.#archive(key)]));
  }

  schedule(key: string): void {
    const { result, awaited } = this.#states.get(key) ?? {};
    if (result?.summary.state !== 'Progressing') return this.#queue.addAfter(key, SETTLED_DELAY_MS);
    // A new bundle's status claims nothing that could be stale, so it can wait for the agents' first answers.
    const isBlank = result.bundle.status?.state === undefined;
    const patience = this.#services.finalizers.isOwed(key) ? UNANSWERED_BURST_DELAY_MS : UNANSWERED_DELAY_MS;
    this.#queue.addAfter(key, isBlank && awaited?.size ? patience : PROGRESSING_DELAY_MS);
  }

  /** Writes the status at once, unless it says that already. Resolves with the number of writes. */
  async writeStatus({ key, result }: BundleState, bundle: SyncBundle | undefined): Promise<number> {
    const { hub, writer, events } = this.#services;
    if (!result || !hub.controllers.has('status') || bundle?.metadata.uid !== result.bundle.metadata.uid || !bundle)
      return 0;
    const { summary } = result;
    const status = statusOf(summary, result.bundle, bundle.status);
    if (isDeepStrictEqual(status, bundle.status)) return 0;
    await writer.setStatus(bundle, status);
    const { state, revision, message } = summary;
    if (state === 'Progressing' || (state === bundle.status?.state && revision === bundle.status.revision)) return 1;
    hub.log.info({ bundle: key, revision, state }, message);
    const type = state === 'Failed' || state === 'Drifted' || state === 'Unknown' ? 'Warning' : 'Normal';
    return (await events.record(bundle, type, state, message)) ? 2 : 1;
  }

  async #record(key: string): Promise<void> {
    const state = this.#states.get(key);
    if (!state?.result) return this.#archive(key);
    const { bundle, summary, informed } = state.result;
    const { hub, bundles, clusters, finalizers } = this.#services;
    const about = `${bundle.metadata.generation} ${summary.revision} ${summary.pendingApproval?.id}`;
    const last = this.#last.get(state);
    if (last?.about === about && Date.now() < last.nextAt) return this.#queue.addAfter(key, last.nextAt - Date.now());
    // Just after the hub's own start, agents have had no chance to be heard, and that is no news about them.
    const written = bundles.get(key)?.status;
    const unchanged =
      written?.observedGeneration === bundle.metadata.generation && written?.revision === summary.revision;
    const uninformed = !informed && hub.redis.status === 'ready';
    if (unchanged && (uninformed || (summary.clusters.unknown > 0 && !clusters.warm)))
      return this.#queue.addAfter(key, 1000);

    await finalizers.setIfOwed(key);
    let writes = 0;
    try {
      // First, so that a revision that status names can be rolled back to, and outlives this replica.
      await this.#archive(key);
    } finally {
      writes = await this.writeStatus(state, bundles.get(key));
      if (writes > 0)
        this.#last.set(state, { about, nextAt: Date.now() + MIN_GAP_MS * (last?.about === about ? writes : 1) });
    }
  }

  async #archive(key: string): Promise<void> {
    const { ledgers, revisions } = this.#services;
    if (ledgers.newerFormat(key)) return;
    const listed = (id: string) => ledgers.get(key)?.history.some(({ revision }) => revision === id) ?? false;
    for (const revision of this.#states.get(key)?.revisions.values() ?? []) {
      if (listed(revision.id)) await revisions.save(key, revision);
    }
    await ledgers.flush(key);
    await revisions.trim(key, (id) => listed(id) || this.#states.get(key)?.revisions.has(id) === true);
  }
}
