// Fetching runs here, apart from every reconcile. A reader subscribes to a ref and is given snapshots, which never change.
// Readers share a repository only if they have the same tenant, URL and credentials.

import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Registry } from 'prom-client';
import { type AllowedHosts, hostsAllowedTo } from '../../shared/allowed-hosts.ts';
import { MIB } from '../../shared/bytes.ts';
import { messageOf } from '../../shared/errors.ts';
import { memoryTree } from '../../shared/files/memory-tree.ts';
import { aborted } from '../../shared/runtime/timers.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { repositoryName } from '../toolbox/addresses.ts';
import type { ChartRef, Credentials, Downloads, GitRef, Remote } from '../toolbox/remotes.ts';
import { commitTree } from './commit-tree.ts';
import { type FetchLabels, fetchMetrics } from './metrics.ts';
import { type Access, Repository, type Subscription } from './repository.ts';
import { Slots } from './slots.ts';

const PROXY_VARIABLE = /^(https?|no)_proxy$/i;

export type Wanted = { tenant: string; url: string; credentials: Credentials; intervalMs: number } & (
  | { git: GitRef }
  | { chart: ChartRef }
);

interface FetcherOptions {
  toolbox: Downloads;
  /** The hub's own. */
  namespace: string;
  allowedHosts: AllowedHosts;
  env: NodeJS.ProcessEnv;
  registry: Registry;
  log: Logger;
}

/** What a webhook passes on: the same for each spelling of a repository's URL, and no name that Redis could read. */
export function hintFor(url: string): string | undefined {
  const name = repositoryName(url);
  return name && hash('sha256', name);
}

export class Fetcher {
  readonly #options: FetcherOptions;
  readonly #proxies: Record<string, string> = {};
  readonly #measure: ReturnType<typeof fetchMetrics>;
  readonly #slots = new Slots();
  readonly #stop = new AbortController();
  readonly #git = new Map<string, { repository: Repository<GitRef>; hint: string | undefined }>();
  readonly #charts = new Map<string, Repository<ChartRef>>();
  /** By repository and id. */
  readonly #blobs = new LRUCache<string, Buffer>({ maxSize: 32 * MIB, sizeCalculation: ({ length }) => length + 256 });

  constructor(options: FetcherOptions) {
    this.#options = options;
    this.#measure = fetchMetrics(options.registry);
    for (const [name, value] of Object.entries(options.env)) {
      if (value && PROXY_VARIABLE.test(name)) this.#proxies[name] = value;
    }
  }

  /** Ends the jobs under way when the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    await aborted(signal);
    this.#stop.abort();
  }

  subscribe(wanted: Wanted, onChange: () => void): Subscription {
    const { tenant, url, credentials, intervalMs } = wanted;
    const allowedHosts = hostsAllowedTo(tenant, this.#options);
    const remote: Remote = { tenant, url, credentials, allowedHosts, proxies: this.#proxies };
    // Charts share an index, but nothing in a registry.
    const part = 'chart' in wanted && url.startsWith('oci:') ? wanted.chart.name : '';
    const key = hash('sha256', JSON.stringify([tenant, url, credentials, part]));
    if ('git' in wanted) {
      const entry = this.#git.get(key) ?? {
        repository: new Repository(this.#gitAccess(key, remote), this.#stop.signal),
        hint: hintFor(url),
      };
      this.#git.set(key, entry);
      return entry.repository.subscribe(wanted.git, intervalMs, onChange);
    }
    const repository = this.#charts.get(key) ?? new Repository(this.#chartAccess(key, remote, part), this.#stop.signal);
    this.#charts.set(key, repository);
    return repository.subscribe(wanted.chart, intervalMs, onChange);
  }

  /** Takes what `hintFor` gives. */
  hint(hints: readonly string[]): void {
    for (const { repository, hint } of this.#git.values()) if (hint && hints.includes(hint)) repository.hint();
  }

  #job<T>({ tenant, url }: Remote, part: string, labels: FetchLabels, job: () => Promise<T>): Promise<T> {
    // An scp-like address is no URL.
    const name = repositoryName(url) ?? url;
    const host = URL.parse(url)?.host || name.replace(/\/.*/s, '');
    return this.#slots.use({ tenant, host, repository: `${host} ${name} ${part}` }, () => this.#measure(labels, job));
  }

  #gitAccess(key: string, remote: Remote): Access<GitRef> {
    const { toolbox, log } = this.#options;
    return {
      resolve: (refs, signal) =>
        this.#job(remote, '', { kind: 'git', operation: 'resolve' }, () =>
          toolbox.resolveGit({ remote, refs: refs() }, signal),
        ),
      download: async ({ id }, signal) => {
        const list = () => toolbox.listGit({ remote, id }, signal);
        return commitTree(await this.#job(remote, '', { kind: 'git', operation: 'download' }, list), {
          cached: (blob) => this.#blobs.get(key + blob),
          read: async (blobs) => {
            const contents = await toolbox.readGit({ remote, id, blobs }, signal);
            for (const [index, blob] of blobs.entries()) this.#blobs.set(key + blob, contents[index]);
            return contents;
          },
        });
      },
      release: () => {
        this.#git.delete(key);
        toolbox.forgetGit({ remote }).catch((error) => log.debug(`cannot free a Git cache: ${messageOf(error)}`));
      },
    };
  }

  #chartAccess(key: string, remote: Remote, part: string): Access<ChartRef> {
    const { toolbox } = this.#options;
    return {
      resolve: (refs, signal) =>
        this.#job(remote, part, { kind: 'chart', operation: 'resolve' }, () =>
          toolbox.resolveCharts({ remote, refs: refs() }, signal),
        ),
      download: async (chart, signal) => {
        const pull = () => toolbox.pullChart({ remote, chart }, signal);
        return memoryTree(await this.#job(remote, String(chart.url), { kind: 'chart', operation: 'download' }, pull));
      },
      release: () => this.#charts.delete(key),
    };
  }
}
