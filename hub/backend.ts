import type { PlacementDetail, PreviewResult } from '../shared/api/views.ts';
import { messageOf, UserError } from '../shared/errors.ts';
import { KINDS } from '../shared/kube/kinds.ts';
import { splitKey } from '../shared/kube/objects.ts';
import type { SyncBundle } from '../shared/resources/sync-bundle.ts';
import type { ApiBackend, PreviewInput } from './api/backend.ts';
import type { BundleBoard } from './bundles/board.ts';
import type { BundleController } from './bundles/controller.ts';
import { type PreviewServices, preview } from './preview/preview.ts';
import { reviseBundle } from './revisions/revision.ts';
import { requestsOn } from './rollout/requests.ts';
import type { FleetView } from './status/fleet-view.ts';
import { detailOf } from './status/placement-detail.ts';

/** Answers the API's questions from this replica's own state. */
export class HubBackend implements ApiBackend {
  readonly #services: PreviewServices;
  readonly #controller: BundleController;
  readonly #board: BundleBoard;
  readonly #view: FleetView;
  #complete = false;

  constructor(services: PreviewServices, controller: BundleController, board: BundleBoard, view: FleetView) {
    this.#services = services;
    this.#controller = controller;
    this.#board = board;
    this.#view = view;
  }

  /** Once the view has been whole it stays in service: what goes wrong later shows in it as Unknown. */
  notReady(): string | undefined {
    if (this.#complete) return undefined;
    const { hub, clusters, ledgers, bundles } = this.#services;
    const waitingFor = (what: string, problem?: Error) =>
      `the hub is still reading ${what}${problem ? `: ${messageOf(problem)}` : ''}`;
    if (!clusters.synced) return waitingFor('its clusters', clusters.resources.problem() ?? clusters.secrets.problem());
    if (!bundles.isSynced(hub.namespace)) return waitingFor('its bundles', bundles.problem(hub.namespace));
    if (!ledgers.loaded) return waitingFor('its ledgers');
    if (!clusters.loaded) return waitingFor("its clusters' reports from Redis");
    for (const [key, { spec, metadata }] of bundles.entries()) {
      const served =
        spec.className === hub.options.resourceClass &&
        !metadata.deletionTimestamp &&
        bundles.isSynced(metadata.namespace);
      if (served && !this.#board.states.get(key)?.result?.informed) return waitingFor('its bundles');
    }
    this.#complete = true;
    return undefined;
  }

  degradedNamespaces(): ReadonlyMap<string, string> {
    const { hub, bundles } = this.#services;
    const unread = hub.options.watchNamespace.filter((namespace) => !bundles.isSynced(namespace));
    return new Map(
      unread.map((namespace) => [namespace, messageOf(bundles.problem(namespace) ?? 'it has not been listed yet')]),
    );
  }

  async isCurrent(key: string): Promise<boolean> {
    const { hub, sources } = this.#services;
    const state = this.#board.states.get(key);
    const bundle = await hub.client.find<SyncBundle>(KINDS.syncBundle, splitKey(key));
    if (!state || !bundle || bundle.metadata.deletionTimestamp || Object.values(requestsOn(bundle)).some(Boolean))
      return false;
    try {
      const content = await sources.read(bundle, { fresh: true });
      const { id } = await reviseBundle(bundle, content, hub, state.packer, state.latest?.revision);
      const { uid, generation } = state.result?.bundle.metadata ?? {};
      return id === state.result?.latest && uid === bundle.metadata.uid && generation === bundle.metadata.generation;
    } catch (error) {
      if (error instanceof UserError) return false;
      throw error;
    }
  }

  async detail(key: string, cluster: string): Promise<PlacementDetail | undefined> {
    const { clusters, ledgers } = this.#services;
    const state = this.#board.states.get(key);
    const link = clusters.get(cluster);
    const view = this.#view.placement(key, cluster);
    if (!state || !link || !view) return undefined;
    const member = ledgers.get(key)?.members.get(cluster);
    const revision = state.revisions.get(link.records.get(key)?.order.revision ?? member?.revision ?? '');
    const rendering = member?.leaving ? undefined : await revision?.render(link.resource).catch(() => undefined);
    const current = link.connected && link.answerTo(key) !== undefined;
    return detailOf(
      view,
      rendering?.manifests ?? [],
      revision?.targetNamespace,
      link.reports.get(key)?.outcome,
      current,
    );
  }

  async preview(input: PreviewInput): Promise<PreviewResult> {
    const { namespace } = input.bundle.metadata;
    if (!this.#controller.watches(namespace)) throw new UserError(`this hub does not watch namespace ${namespace}`);
    return preview(this.#services, input);
  }
}
