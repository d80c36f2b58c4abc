import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import { WatchCache } from '../../shared/kube/cache.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { type Secret, splitKey } from '../../shared/objects.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { sleep } from '../../shared/runtime/timers.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { clusterSecretName } from '../../shared/wire/credentials.ts';
import { differsBeyondStatus, withoutBookkeeping } from '../common/cached-resources.ts';
import { ACCESS_SELECTOR, decodeAccess } from './access.ts';
import { type Cluster, type Clusters, joinCluster } from './cluster.ts';
import { closureAt } from './windows.ts';

interface RegistryOptions {
  client: KubeClient;
  hubId: string;
  namespace: string;
  log: Logger;
}

interface Events {
  /** A cluster came or went, opened or closed, or its spec, metadata, capabilities or credentials changed. */
  change: [name: string];
  /** Only the rest of its status changed. */
  status: [name: string];
  /** `synced` or `problem` changed. */
  health: [];
}

/** The registered clusters, kept current by watches on the TargetClusters and their credentials. */
export class ClusterRegistry extends EventEmitter<Events> implements Clusters {
  readonly resources: WatchCache<TargetCluster>;
  readonly secrets: WatchCache<Secret>;
  readonly #options: RegistryOptions;
  readonly #clusters = new Map<string, Cluster>();
  #sorted: Cluster[] | undefined;

  constructor(options: RegistryOptions) {
    super();
    this.#options = options;
    const watch = { client: options.client, log: options.log, namespaces: [options.namespace] };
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
      const hasOpenedOrClosed = this.#join(name);
      const isAsCapable = isDeepStrictEqual(before?.status?.capabilities, after?.status?.capabilities);
      this.emit(hasOpenedOrClosed || differsBeyondStatus(before, after) || !isAsCapable ? 'change' : 'status', name);
    });
    this.secrets.onChange((key, after, before) => {
      const name = splitKey(key).name.slice(clusterSecretName('').length);
      if (this.#join(name) || !isDeepStrictEqual(after?.data, before?.data)) this.emit('change', name);
    });
    for (const cache of [this.resources, this.secrets]) cache.onHealth(() => this.emit('health'));
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.resources.run(signal), this.secrets.run(signal), this.#followWindows(signal)]);
  }

  async refresh(): Promise<void> {
    await Promise.all([this.resources.refresh(), this.secrets.refresh()]);
  }

  get synced(): boolean {
    return this.resources.isCurrent() && this.secrets.isCurrent();
  }

  get problem(): Error | undefined {
    return this.resources.problem() ?? this.secrets.problem();
  }

  get(name: string): Cluster | undefined {
    return this.#clusters.get(name);
  }

  all(): readonly Cluster[] {
    this.#sorted ??= [...this.#clusters.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.#sorted;
  }

  secretOf(name: string): Secret | undefined {
    return this.secrets.get(`${this.#options.namespace}/${clusterSecretName(name)}`);
  }

  /** Windows go by the system's clock, which may be set at any time, so it is read on each second and no timer is trusted. */
  async #followWindows(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await sleep(1000 - (Date.now() % 1000), signal);
      for (const { name, resource, closed } of this.#clusters.values()) {
        if (!resource.spec.windows) continue;
        const isOutdated = !isDeepStrictEqual(closed, closureAt(resource.spec.windows, Date.now()));
        if (isOutdated && this.#join(name)) this.emit('change', name);
      }
    }
  }

  /** Returns whether it now stands otherwise towards its windows. */
  #join(name: string): boolean {
    const before = this.get(name);
    const { hubId, namespace } = this.#options;
    const resource = this.resources.get(`${namespace}/${name}`);
    const after = resource && joinCluster(hubId, resource, this.#accessOf(name), before);
    if (after) this.#clusters.set(name, after);
    else this.#clusters.delete(name);
    // Most changes are of one cluster's status, and leave the order as it is.
    this.#sorted = before && after && this.#sorted?.with(this.#sorted.indexOf(before), after);
    return !isDeepStrictEqual(before?.closed, after?.closed);
  }

  #accessOf(name: string) {
    const secret = this.secretOf(name);
    try {
      return { access: secret && decodeAccess(secret) };
    } catch (error) {
      return { accessProblem: messageOf(error) };
    }
  }
}
