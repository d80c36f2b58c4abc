import { messageOf } from '../../shared/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { splitKey } from '../../shared/kube/objects.ts';
import { FINALIZER_PREFIX, type State } from '../../shared/resources/names.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { every } from '../../shared/runtime/timers.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import { emptyLedger } from '../ledger/ledger.ts';
import { Packer } from '../publishing/content.ts';
import { differsBeyondStatus } from '../resources.ts';
import { summarize } from '../status/bundle-summary.ts';
import type { FleetView } from '../status/fleet-view.ts';
import { Recorder } from '../status/recorder.ts';
import { abandon, releaseUnwatched } from './abandon.ts';
import { type PassResult, runPass } from './pass.ts';
import type { BundleServices } from './services.ts';
import type { BundleState } from './state.ts';
import type { Phase } from './targets.ts';
import { isTearingDown } from './teardown.ts';

const SOON_MS = 500;
const MAX_GATHER_MS = 2000;
const BURST_GAP_MS = 200;

function asDeleted(bundle: SyncBundle): SyncBundle {
  return { ...bundle, metadata: { ...bundle.metadata, deletionTimestamp: new Date().toISOString() } };
}

/** Decides when each bundle gets a pass and of what kind, and shows the result. It runs on every replica. */
export class BundleController {
  readonly states = new Map<string, BundleState>();
  readonly recorder: Recorder;
  /** Set while this replica leads with caches that it has not been able to list again yet. */
  readsFresh = false;
  readonly #services: BundleServices;
  readonly #view: FleetView;
  readonly #queue: WorkQueue;
  /** Bundles with news from clusters that no pass has seen yet. */
  readonly #gathering = new Set<string>();
  #sweep: NodeJS.Timeout | undefined;
  #lastNewAt = -Infinity;

  constructor(services: BundleServices, view: FleetView) {
    this.#services = services;
    this.#view = view;
    this.recorder = new Recorder(services, this.states);
    const { hub, bundles, clusters } = services;
    const { log, registry, options } = hub;
    const reconcile = (key: string) => {
      this.#gathering.delete(key);
      return this.#reconcile(key);
    };
    this.#queue = new WorkQueue({ name: 'bundles', workers: options.maxConcurrentWorkers, log, registry, reconcile });
    bundles.onChange((key, after, before, final) => {
      const state = this.states.get(key);
      // Only a deletion that the watch itself saw counts: a bundle that is merely missing from a list deletes nothing.
      if (state) state.deleted = final && state.finalizerOwed ? asDeleted(final) : undefined;
      if (differsBeyondStatus(before, after)) this.add(key);
    });
    bundles.onHealth(() => this.addAll());
    clusters.resources.onHealth(() => this.addAll());
    clusters.secrets.onHealth(() => this.addAll());
    clusters.on('placement', (key, link) => {
      const awaited = this.states.get(key)?.awaited;
      const wasLast = link.answerTo(key) && awaited?.delete(link.name) && awaited.size === 0;
      if (!wasLast && this.#gathering.has(key)) return;
      this.#gathering.add(key);
      this.#queue.addAfter(key, wasLast ? 0 : this.#gatherMs(this.#gathering.size));
    });
    clusters.on('cluster', () => {
      this.#sweep ??= setTimeout(() => this.addAll(), this.#gatherMs(this.states.size)).unref();
    });
  }

  /** A pass costs time for each cluster, so the more passes are due, and the larger the fleet, the more news each waits for. */
  #gatherMs(passes: number): number {
    return Math.min(MAX_GATHER_MS, Math.floor(this.#services.clusters.all().length * (0.25 + passes * 0.02)));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { options, log } = this.#services.hub;
    const resync = every(
      options.syncPeriod,
      signal,
      async () => this.addAll(),
      (error) => log.error(messageOf(error)),
    );
    await Promise.all([this.#queue.run(signal), resync]);
  }

  add(key: string): void {
    this.#queue.add(key);
  }

  addAll(): void {
    clearTimeout(this.#sweep);
    this.#sweep = undefined;
    for (const [key] of this.#services.bundles.entries()) this.add(key);
    for (const key of [...this.#services.ledgers.bundles(), ...this.states.keys()]) this.add(key);
  }

  watches(namespace: string): boolean {
    const { options, namespace: own } = this.#services.hub;
    return options.watchNamespace.length === 0 || namespace === own || options.watchNamespace.includes(namespace);
  }

  /** Whether a cluster that holds this bundle does so with the hub's knowledge. In doubt, it does. */
  accountsFor(key: string, cluster: string): boolean {
    const { bundles, clusters, hub } = this.#services;
    const { namespace } = splitKey(key);
    if (!this.watches(namespace)) return false;
    const state = this.states.get(key);
    if (!bundles.isSynced(namespace) || !clusters.synced) return true;
    if (state?.result) return state.placed.has(cluster);
    return bundles.get(key)?.spec.className === hub.options.resourceClass;
  }

  async #reconcile(key: string): Promise<void> {
    const { hub, bundles, clusters, ledgers, finalizer } = this.#services;
    const { namespace } = splitKey(key);
    // Nothing is concluded from a cache that has not synced: what is missing from it may well exist.
    if (!clusters.synced || !ledgers.loaded) return this.#showUnknown(key, 'its clusters');
    const acting = hub.role.leading && hub.controllers.has('bundles');
    if (!this.watches(namespace)) {
      if (acting && ledgers.get(key)) await releaseUnwatched(this.#services, key);
      return this.#forget(key, acting);
    }
    if (!bundles.isSynced(namespace)) return this.#showUnknown(key, `namespace ${namespace}`);
    const fresh = this.readsFresh;
    const bundle = fresh
      ? await hub.client.find<SyncBundle>(KINDS.syncBundle, splitKey(key))
      : (bundles.get(key) ?? this.states.get(key)?.deleted);
    if (!bundle) {
      if (acting) await this.#dropSpentLedger(key);
      return this.#forget(key, acting);
    }

    const { finalizers = [], deletionTimestamp } = bundle.metadata;
    const served = bundle.spec.className === hub.options.resourceClass;
    const held = finalizers.includes(finalizer) || (ledgers.get(key)?.members.size ?? 0) > 0;
    if (!held && (!served || deletionTimestamp)) {
      if (acting) await this.#dropSpentLedger(key);
      return this.#forget(key, acting);
    }
    const newer = ledgers.newerFormat(key);
    if (newer) return this.#showObstacle(key, bundle, 'Failed', newer, acting);
    const predecessor = finalizers.find((each) => each.startsWith(FINALIZER_PREFIX) && each !== finalizer);
    if (predecessor && !held) {
      // Until then, the status is the other hub's to write.
      const message = `waits for the hub of class ${predecessor.slice(FINALIZER_PREFIX.length)} to release it`;
      return this.#showObstacle(key, bundle, 'Pending', message, false);
    }
    await this.#pass(key, bundle, !served ? 'handover' : deletionTimestamp ? 'deleting' : 'active', acting, fresh);
  }

  async #pass(key: string, bundle: SyncBundle, phase: Phase, acting: boolean, fresh: boolean): Promise<void> {
    const { hub, ledgers, writer, finalizer } = this.#services;
    const state = this.#stateOf(key);
    const members = ledgers.get(key)?.members.size ?? 0;
    if (acting && phase === 'active' && !state.result && !bundle.metadata.finalizers?.includes(finalizer)) {
      state.finalizerOwed = performance.now() - this.#lastNewAt < BURST_GAP_MS;
      this.#lastNewAt = performance.now();
    }
    if (acting && phase === 'deleting' && members > 0 && (await isTearingDown(hub.client, hub.namespace))) {
      await abandon(this.#services, key);
    }
    const result = await runPass(this.#services, state, bundle, { phase, acting, fresh }).catch((error) => {
      this.#showObstacle(key, bundle, 'Unknown', `the hub cannot work on it: ${messageOf(error)}`, acting);
      throw error;
    });
    this.#show(state, bundle, result, acting);
    if (result.error && acting) throw result.error;
    // Nobody can approve the deletion of what is gone. Its clusters then list it as a bundle that the hub does not know.
    if (state.deleted && result.summary.pendingApproval) return this.#forget(key, acting);
    if (result.again || result.error) this.#queue.addAfter(key, result.again === 'now' ? 0 : SOON_MS);
    if (!acting || phase === 'active' || result.ledger.members.size > 0) return;

    if (phase === 'handover') await this.recorder.writeStatus(state, this.#services.bundles.get(key));
    state.result = undefined;
    await ledgers.remove(key);
    await writer.setFinalizer(bundle, finalizer, false);
    this.#forget(key, acting);
  }

  /** A ledger whose bundle has vanished stays for as long as a cluster may hold the bundle: the bundle may come back. */
  async #dropSpentLedger(key: string): Promise<void> {
    const { ledgers, clusters } = this.#services;
    const members = ledgers.get(key)?.members.keys();
    const isGoneFrom = (name: string) => !clusters.get(name) || clusters.get(name)?.reports.get(key)?.outcome.removed;
    if (members?.every(isGoneFrom) && !ledgers.newerFormat(key)) {
      await ledgers.remove(key);
    }
  }

  #stateOf(key: string): BundleState {
    const state = this.states.get(key) ?? {
      key,
      packer: new Packer(this.#services.hub.secret, splitKey(key).namespace),
      revisions: new Map(),
      placed: new Set<string>(),
      awaited: new Set<string>(),
    };
    this.states.set(key, state);
    return state;
  }

  /** What was shown before cannot be kept up to date, so it must not stay green. */
  #showUnknown(key: string, unread: string): void {
    const bundle = this.states.get(key)?.result?.bundle;
    if (bundle) this.#showObstacle(key, bundle, 'Unknown', `the hub cannot read ${unread}`, false);
  }

  #showObstacle(key: string, bundle: SyncBundle, state: State, message: string, record: boolean): void {
    const spec = { ...bundle.spec, suspend: false };
    const summary = summarize({
      spec,
      phase: 'active',
      ledger: emptyLedger(),
      placements: [],
      obstacle: { state, message },
      notes: [],
    });
    this.#show(this.#stateOf(key), bundle, { summary, placements: [], latest: undefined }, record);
  }

  #show(
    state: BundleState,
    bundle: SyncBundle,
    result: Pick<PassResult, 'summary' | 'placements' | 'latest'>,
    record: boolean,
  ): void {
    const { key } = state;
    const { summary, placements, latest } = result;
    const { namespace, name, generation = 0 } = bundle.metadata;
    const placed = new Set<string>();
    for (const { cluster, state, message, revision, uninvited } of placements) {
      placed.add(cluster);
      this.#view.setPlacement(key, { cluster, state, message, revision }, uninvited);
    }
    const left = state.placed.difference(placed);
    state.placed = placed;
    state.result = { bundle, latest, summary, informed: this.#services.clusters.loaded };
    for (const cluster of left) {
      this.#view.deletePlacement(key, cluster);
      this.#services.clusters.emit('facts', cluster);
    }
    const { pinned: _pinned, applied: _, healthy: __, problems: ___, ...shown } = summary;
    this.#view.setBundle({ namespace, name, generation, ...shown });
    if (record) this.recorder.schedule(key);
  }

  #forget(key: string, acting: boolean): void {
    const state = this.states.get(key);
    this.states.delete(key);
    this.#services.sources.forget(key);
    this.#view.deleteBundle(key);
    for (const cluster of state?.placed ?? []) this.#services.clusters.emit('facts', cluster);
    if (acting && this.#services.revisions.holdsAny(key)) this.recorder.schedule(key);
  }
}
