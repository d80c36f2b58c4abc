import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';
import type { Kind } from './kinds.ts';
import { groupPath, versionPath } from './paths.ts';

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[] | null;
}

interface Group {
  versions?: { groupVersion: string }[];
  preferredVersion?: { groupVersion: string };
}

type Kinds = Map<string, Kind>;

/** An aggregated API that hangs should not hold a worker for long. */
const DISCOVERY_DEADLINE_MS = 10_000;

/** Finds out how kinds are served. It asks for one group version at a time, so a broken group hurts only itself. */
export class Discovery {
  readonly #client: KubeClient;
  readonly #known = new Map<string, Kinds>();
  readonly #loading = new Map<string, Promise<Kinds>>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Undefined when the server, asked after this call began, says that the kind is not served. */
  async resolve(apiVersion: string, kind: string): Promise<Kind | undefined> {
    const known = this.#known.get(apiVersion)?.get(kind);
    if (known) return known;
    // A request that is already under way can show that a kind exists, but it may be too old to show that it does not.
    const underWay = await this.#loading.get(apiVersion);
    return underWay?.get(kind) ?? (await this.#load(apiVersion)).get(kind);
  }

  /** Asks afresh for any version that serves the kind, the preferred one first. */
  async resolveAnyVersion(group: string, kind: string): Promise<Kind | undefined> {
    const failures: unknown[] = [];
    for (const apiVersion of await this.#versionsOf(group)) {
      try {
        const found = (await this.#fetch(apiVersion)).get(kind);
        if (found) return found;
      } catch (error) {
        failures.push(error);
      }
    }
    // The version that did not answer may be the one that serves it.
    if (failures.length > 0) throw failures[0];
    return undefined;
  }

  invalidate(apiVersion: string): void {
    this.#known.delete(apiVersion);
  }

  async #versionsOf(group: string): Promise<Set<string>> {
    if (!group) return new Set(['v1']);
    const { preferredVersion, versions = [] } = (await this.#ask<Group>(groupPath(group))) ?? {};
    return new Set([preferredVersion ?? [], versions].flat().map(({ groupVersion }) => groupVersion));
  }

  #load(apiVersion: string): Promise<Kinds> {
    const loading =
      this.#loading.get(apiVersion) ?? this.#fetch(apiVersion).finally(() => this.#loading.delete(apiVersion));
    this.#loading.set(apiVersion, loading);
    return loading;
  }

  async #fetch(apiVersion: string): Promise<Kinds> {
    const list = await this.#ask<ResourceList>(versionPath(apiVersion));
    const kinds: Kinds = new Map();
    for (const { name, kind, namespaced } of list?.resources ?? []) {
      const isSubresource = name.includes('/');
      if (!isSubresource && !kinds.has(kind)) kinds.set(kind, { apiVersion, kind, plural: name, namespaced });
    }
    if (kinds.size > 0) this.#known.set(apiVersion, kinds);
    else this.#known.delete(apiVersion);
    return kinds;
  }

  async #ask<T>(path: string): Promise<T | undefined> {
    try {
      return await this.#client.request<T>('GET', path, { timeoutMs: DISCOVERY_DEADLINE_MS });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}
