import { hasStatus } from '../../shared/kube/errors.ts';
import { configMap, eventually, type Fleet, KINDS } from '../support/index.ts';
import type { Change, HubChange, LiveChange } from './changes.ts';
import { Lanes } from './lanes.ts';
import { type Claim, type History, traitsOf, type Versions, WORK } from './model.ts';

const PATIENCE = { timeoutMs: 180_000 };
const BY_HAND = { fieldManager: 'kubectl-edit' };

const PER_CLUSTER = Object.fromEntries(
  Object.entries({ cluster: 'name', token: 'values.token', stamp: 'labels.stamp' }).map(([key, path]) => [
    key,
    `\${cluster.${path}}`,
  ]),
);

const ROLLOUT = {
  stages: [
    { name: 'canary', clusterSelector: { matchLabels: { ring: '0' } }, soak: '200ms' },
    { name: 'rest', clusterSelector: {} },
  ],
};

function manifestsOf(bundle: string, objects: Versions): object[] {
  const perCluster = traitsOf(bundle).uniform ? {} : PER_CLUSTER;
  return Object.entries(objects).map(([name, version]) =>
    configMap(name, { bundle, version: String(version), ...perCluster }),
  );
}

function specOf(bundle: string, manifests: object[]): object {
  const { needs, uniform, inSecret, staged, strict } = traitsOf(bundle);
  return {
    sources: [inSecret ? { secretRef: { name: bundle } } : { manifests }],
    placement: { clusterSelector: needs ? { matchLabels: { [needs]: 'yes' } } : {} },
    targetNamespace: WORK,
    substitute: !uniform,
    driftPolicy: strict ? 'Strict' : 'Repair',
    // The budget would hide a wrong deletion behind an approval.
    deletionBudget: { maxObjects: 10_000, maxClusters: 10_000 },
    ...(staged && { rollout: ROLLOUT }),
  };
}

/** Makes the changes as users would, and keeps the record of them. Those to one API server keep their order. */
export class Workload {
  readonly history: History = { bundles: {}, labels: {}, kills: {}, agentExits: {} };
  readonly claims = new Map<string, Claim>();
  /** The uid of each foreign object, by cluster and name. */
  readonly foreign: Record<string, Record<string, string>> = {};
  readonly #fleet: Fleet;
  readonly #lanes = new Lanes();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  submit(change: Change): void {
    if ('object' in change) {
      this.#lanes.add(change.cluster, () => eventually(() => this.#meddle(change), PATIENCE));
      return;
    }
    this.#lanes.add('hub', () => {
      this.#note(change);
      return eventually(() => this.#ask(change), PATIENCE);
    });
  }

  finished(): Promise<void> {
    return this.#lanes.finished();
  }

  /** Notes what the statuses say now. */
  async noteClaims(): Promise<void> {
    const { plane, namespace } = this.#fleet;
    for (const { metadata, status } of await plane.client.list<any>(KINDS.syncBundle, { namespace })) {
      // Editing a source moves no generation, so such a status cannot be tied to a state.
      if (!status?.clusters?.ready || metadata.deletionTimestamp || traitsOf(metadata.name).inSecret) continue;
      const claim = { bundle: metadata.name, generation: status.observedGeneration, ready: status.clusters.ready };
      const key = JSON.stringify(claim);
      if (!this.claims.has(key)) this.claims.set(key, { at: Date.now(), ...claim });
    }
  }

  #note(change: HubChange): void {
    const { bundles, labels } = this.history;
    const at = Date.now();
    if (change.change === 'label') (labels[change.cluster] ??= []).push({ at, labels: change.labels });
    if (change.change === 'put') (bundles[change.bundle] ??= []).push({ at, objects: change.objects });
    if (change.change === 'delete-bundle') bundles[change.bundle].push({ at, objects: {} });
  }

  async #ask(change: HubChange): Promise<unknown> {
    const fleet = this.#fleet;
    switch (change.change) {
      case 'put':
        return this.#put(change.bundle, change.objects);
      case 'label':
        return fleet.patchCluster(change.cluster, { metadata: { labels: change.labels } });
      case 'delete-bundle':
        return fleet.plane.client.delete(KINDS.syncBundle, fleet.address(change.bundle));
      case 'lose-source':
        return fleet.plane.client.delete(KINDS.secret, fleet.address(change.bundle));
      case 'garble-source':
        return fleet.putSource(change.bundle, { 'objects.yaml': 'kind: [unclosed' });
      case 'reapply':
        return fleet.patchBundle(change.bundle, {
          metadata: { annotations: { 'spokesync.dev/operation': 'reconcile' } },
        });
    }
  }

  async #put(bundle: string, objects: Versions): Promise<void> {
    const manifests = manifestsOf(bundle, objects);
    if (traitsOf(bundle).inSecret) await this.#fleet.putSource(bundle, { 'objects.yaml': manifests });
    const { metadata } = await this.#fleet.putBundle(bundle, specOf(bundle, manifests));
    this.history.bundles[bundle].at(-1)!.generation = metadata.generation;
  }

  async #meddle(change: LiveChange): Promise<unknown> {
    const { client } = this.#fleet.clusters[change.cluster];
    const address = { namespace: WORK, name: change.object };
    const patch = (body: object) =>
      client.mergePatch(KINDS.configMap, address, body, BY_HAND).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
      });
    switch (change.change) {
      case 'hand-edit':
        return patch({ data: { version: 'edited by hand' } });
      case 'strip-label':
        return patch({ metadata: { labels: { 'spokesync.dev/managed': null } } });
      case 'hand-delete':
        return client.delete(KINDS.configMap, address);
      case 'foreign':
        return this.#addForeign(change.cluster, change.object, change.copyOf);
    }
  }

  /** A copy has the labels and annotations of a managed object, as one made with `kubectl get | kubectl create` has. */
  async #addForeign(cluster: string, name: string, copyOf?: string): Promise<void> {
    const { client } = this.#fleet.clusters[cluster];
    const find = (each: string) => client.find(KINDS.configMap, { namespace: WORK, name: each });
    const { labels, annotations } = (copyOf ? await find(copyOf) : undefined)?.metadata ?? {};
    const object = configMap(name, { owner: 'someone else' }, { namespace: WORK, labels, annotations });
    const { metadata } = (await find(name)) ?? (await client.create(KINDS.configMap, object, BY_HAND));
    (this.foreign[cluster] ??= {})[name] ??= metadata.uid!;
  }
}
