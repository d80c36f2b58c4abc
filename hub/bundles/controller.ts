import { messageOf } from '../../shared/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { splitKey } from '../../shared/kube/objects.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { atLull } from '../../shared/runtime/lull.ts';
import { every } from '../../shared/runtime/timers.ts';
import { WorkQueue } from '../../shared/runtime/work-queue.ts';
import { differsBeyondStatus } from '../resources.ts';
import { abandon, releaseUnwatched } from './abandon.ts';
import type { BundleBoard } from './board.ts';
import { runPass } from './pass.ts';
import type { BundleServices } from './services.ts';
import type { Phase } from './targets.ts';
import { isTearingDown } from './teardown.ts';

const SOON_MS = 500;
const MAX_GATHER_MS = 2000;

/** Decides when each bundle gets a pass, and of what kind. It runs on every replica. */
export class BundleController {
  /** Set while this replica leads with caches that it has not been able to list again yet. */
  readsFresh = false;
  readonly #services: BundleServices;
  readonly #board: BundleBoard;
  readonly #queue: WorkQueue;
  /** Bundles with news from clusters that no pass has seen yet, each with what calls off the pass that is planned. */
  readonly #gathering = new Map<string, () => void>();
  #cancelSweep: (() => void) | undefined;

  constructor(services: BundleServices, board: BundleBoard) {
    this.#services = services;
    this.#board = board;
    const { hub, bundles, clusters } = services;
    const { log, registry, options } = hub;
    const reconcile = (key: string) => {
      this.#gathering.get(key)?.();
      this.#gathering.delete(key);
      return this.#reconcile(key);
    };
    this.#queue = new WorkQueue({ name: 'bundles', workers: options.maxConcurrentWorkers, log, registry, reconcile });
    bundles.onChange((key, after, before) => {
      if (differsBeyondStatus(before, after)) this.add(key);
    });
    bundles.onHealth(() => this.addAll());
    clusters.resources.onHealth(() => this.addAll());
    clusters.secrets.onHealth(() => this.addAll());
    clusters.on('placement', (key, link) => {
      const awaited = this.#board.states.get(key)?.awaited;
      const wasLast = link.answerTo(key) && awaited?.delete(link.name) && awaited.size === 0;
      if (wasLast) return this.add(key);
      if (this.#gathering.has(key)) return;
      const cancel = atLull(this.#gatherMs(this.#gathering.size + 1), () => this.add(key));
      this.#gathering.set(key, cancel);
    });
    clusters.on('cluster', () => {
      this.#cancelSweep ??= atLull(this.#gatherMs(this.#board.states.size), () => this.addAll());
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
    this.#cancelSweep?.();
    this.#cancelSweep = undefined;
    for (const [key] of this.#services.bundles.entries()) this.add(key);
    for (const key of [...this.#services.ledgers.bundles(), ...this.#board.states.keys()]) this.add(key);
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
    const state = this.#board.states.get(key);
    if (!bundles.isSynced(namespace) || !clusters.synced) return true;
    if (state?.result) return state.placed.has(cluster);
    return bundles.get(key)?.spec.className === hub.options.resourceClass;
  }

  async #reconcile(key: string): Promise<void> {
    const { hub, bundles, clusters, ledgers, finalizers } = this.#services;
    const { namespace } = splitKey(key);
    // Nothing is concluded from a cache that has not synced: what is missing from it may well exist.
    if (!clusters.synced || !ledgers.loaded) return this.#board.showUnknown(key, 'its clusters');
    const acting = hub.role.leading && hub.controllers.has('bundles');
    if (!this.watches(namespace)) {
      if (acting && ledgers.get(key)) await releaseUnwatched(this.#services, key);
      return this.#board.forget(key, acting);
    }
    if (!bundles.isSynced(namespace)) return this.#board.showUnknown(key, `namespace ${namespace}`);
    const fresh = this.readsFresh;
    const found = fresh ? await hub.client.find<SyncBundle>(KINDS.syncBundle, splitKey(key)) : bundles.get(key);
    const bundle = found ?? finalizers.deletedWhileOwed(key);
    if (!bundle) {
      if (acting) await this.#dropSpentLedger(key);
      return this.#board.forget(key, acting);
    }

    const { deletionTimestamp } = bundle.metadata;
    const served = bundle.spec.className === hub.options.resourceClass;
    const held = finalizers.isOn(bundle) || (ledgers.get(key)?.members.size ?? 0) > 0;
    if (!held && (!served || deletionTimestamp)) {
      if (acting) await this.#dropSpentLedger(key);
      return this.#board.forget(key, acting);
    }
    const newer = ledgers.newerFormat(key);
    if (newer) return this.#board.showObstacle(key, bundle, 'Failed', newer, acting);
    const predecessor = finalizers.otherClassOn(bundle);
    if (predecessor && !held) {
      // Until then, the status is the other hub's to write.
      const message = `waits for the hub of class ${predecessor} to release it`;
      return this.#board.showObstacle(key, bundle, 'Pending', message, false);
    }
    await this.#pass(key, bundle, !served ? 'handover' : deletionTimestamp ? 'deleting' : 'active', acting, fresh);
  }

  async #pass(key: string, bundle: SyncBundle, phase: Phase, acting: boolean, fresh: boolean): Promise<void> {
    const { hub, ledgers, finalizers } = this.#services;
    const state = this.#board.stateOf(key);
    const members = ledgers.get(key)?.members.size ?? 0;
    // A fresh read can find a bundle gone before the watch says why, so then no finalizer may be owed.
    if (acting && phase === 'active' && !state.result && !fresh) finalizers.noteNew(bundle);
    if (acting && phase === 'deleting' && members > 0 && (await isTearingDown(hub.client, hub.namespace))) {
      await abandon(this.#services, key);
    }
    const result = await runPass(this.#services, state, bundle, { phase, acting, fresh }).catch((error) => {
      this.#board.showObstacle(key, bundle, 'Unknown', `the hub cannot work on it: ${messageOf(error)}`, acting);
      throw error;
    });
    this.#board.show(state, bundle, result, acting);
    if (result.error && acting) throw result.error;
    // Nobody can approve the deletion of what is gone. Its clusters then list it as a bundle that the hub does not know.
    if (finalizers.deletedWhileOwed(key) && result.summary.pendingApproval) return this.#board.forget(key, acting);
    if (result.again || result.error) this.#queue.addAfter(key, result.again === 'now' ? 0 : SOON_MS);
    if (!acting || phase === 'active' || result.ledger.members.size > 0) return;

    if (phase === 'handover') await this.#board.recorder.writeStatus(state, this.#services.bundles.get(key));
    state.result = undefined;
    await ledgers.remove(key);
    await finalizers.remove(bundle);
    this.#board.forget(key, acting);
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
}
