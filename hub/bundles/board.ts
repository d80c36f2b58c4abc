import { splitKey } from '../../shared/kube/objects.ts';
import type { State } from '../../shared/resources/names.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { Packer } from '../publishing/content.ts';
import { summarizeObstacle } from '../status/bundle-summary.ts';
import type { FleetView } from '../status/fleet-view.ts';
import { Recorder } from '../status/recorder.ts';
import type { PassResult } from './pass.ts';
import type { BundleServices } from './services.ts';
import type { BundleState } from './state.ts';

type Shown = Pick<PassResult, 'summary' | 'placements' | 'latest'>;

/** Keeps each bundle's state, and passes its results on: to the view, and with `record` to its status too. */
export class BundleBoard {
  readonly states = new Map<string, BundleState>();
  readonly recorder: Recorder;
  readonly #services: BundleServices;
  readonly #view: FleetView;

  constructor(services: BundleServices, view: FleetView) {
    this.#services = services;
    this.#view = view;
    this.recorder = new Recorder(services, this.states);
  }

  stateOf(key: string): BundleState {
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

  show(state: BundleState, bundle: SyncBundle, { summary, placements, latest }: Shown, record: boolean): void {
    const { key } = state;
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

  showObstacle(key: string, bundle: SyncBundle, state: State, message: string, record: boolean): void {
    const summary = summarizeObstacle(bundle.spec, { state, message });
    this.show(this.stateOf(key), bundle, { summary, placements: [], latest: undefined }, record);
  }

  /** What was shown before cannot be kept up to date, so it must not stay green. */
  showUnknown(key: string, unread: string): void {
    const bundle = this.states.get(key)?.result?.bundle;
    if (bundle) this.showObstacle(key, bundle, 'Unknown', `the hub cannot read ${unread}`, false);
  }

  forget(key: string, record: boolean): void {
    const { sources, finalizers, clusters, revisions } = this.#services;
    const state = this.states.get(key);
    this.states.delete(key);
    sources.forget(key);
    finalizers.forget(key);
    this.#view.deleteBundle(key);
    for (const cluster of state?.placed ?? []) clusters.emit('facts', cluster);
    if (record && revisions.holdsAny(key)) this.recorder.schedule(key);
  }
}
