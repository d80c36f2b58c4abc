import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import { WatchCache } from '../../shared/kube/cache.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { type Secret, splitKey } from '../../shared/kube/objects.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { clusterSecretName } from '../../shared/wire/credentials.ts';
import type { HubContext } from '../context.ts';
import { differsBeyondStatus, withoutBookkeeping } from '../resources.ts';
import { ACCESS_SELECTOR, type Access, decodeAccess } from './access.ts';
import { ClusterLink } from './link.ts';

interface Events {
  /** Its resource, credentials or liveness changed, so every bundle may be concerned. */
  cluster: [name: string];
  /** Only what is shown of the cluster changed. */
  facts: [name: string];
  /** A report or record of one bundle changed. */
  placement: [bundle: string, link: ClusterLink];
}

/** The registered clusters: each TargetCluster joined with its credentials. */
export class ClusterRegistry extends EventEmitter<Events> {
  readonly resources: WatchCache<TargetCluster>;
  readonly secrets: WatchCache<Secret>;
  readonly #hub: HubContext;
  readonly #links = new Map<string, ClusterLink>();
  readonly #startedAt = performance.now();
  #sorted: ClusterLink[] | undefined;

  constructor(hub: HubContext) {
    super();
    this.#hub = hub;
    const watch = { client: hub.client, log: hub.log, namespaces: [hub.namespace] };
    this.resources = new WatchCache({
      ...watch,
      kind: KINDS.targetCluster,
      project: withoutBookkeeping<TargetCluster>,
    });
    this.secrets = new WatchCache({
      ...watch,
      kind: KINDS.secret,
      labelSelector: ACCESS_SELECTOR,
      project: withoutBookkeeping<Secret>,
    });
    this.resources.onChange((key, after, before) => {
      const { name } = splitKey(key);
      this.#join(name);
      this.emit(differsBeyondStatus(before, after) ? 'cluster' : 'facts', name);
    });
    this.secrets.onChange((key, after, before) => {
      const name = splitKey(key).name.slice(clusterSecretName('').length);
      this.#join(name);
      if (!isDeepStrictEqual(after?.data, before?.data)) this.emit('cluster', name);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.resources.run(signal), this.secrets.run(signal)]);
  }

  async refresh(): Promise<void> {
    await Promise.all([this.resources.refresh(), this.secrets.refresh()]);
  }

  /** Until it is, a cluster that is missing here may well exist. */
  get synced(): boolean {
    return this.resources.isSynced() && this.secrets.isSynced();
  }

  /** Whether Redis has been read for every cluster that has anything there. */
  get loaded(): boolean {
    return this.synced && this.all().every((link) => link.loaded || !link.channel);
  }

  /** Whether agents have had time to be heard since this replica started. Before that, silence says little. */
  get warm(): boolean {
    return performance.now() - this.#startedAt > this.#hub.options.agentTimeout / 2;
  }

  get(name: string): ClusterLink | undefined {
    return this.#links.get(name);
  }

  /** Sorted by name. */
  all(): readonly ClusterLink[] {
    this.#sorted ??= [...this.#links.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.#sorted;
  }

  secretOf(name: string): Secret | undefined {
    return this.secrets.get(`${this.#hub.namespace}/${clusterSecretName(name)}`);
  }

  #join(name: string): void {
    const resource = this.resources.get(`${this.#hub.namespace}/${name}`);
    if (this.#links.has(name) !== (resource !== undefined)) this.#sorted = undefined;
    if (!resource) {
      this.#links.delete(name);
      return;
    }
    const link = this.#links.get(name) ?? new ClusterLink(this.#hub.id, resource);
    this.#links.set(name, link);
    const secret = this.secretOf(name);
    let access: Access | undefined;
    link.accessProblem = undefined;
    try {
      access = secret && decodeAccess(secret);
    } catch (error) {
      link.accessProblem = messageOf(error);
    }
    link.update(resource, access);
  }
}
