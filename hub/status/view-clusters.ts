import type { ClusterItem, Summary } from '../../shared/api/answers.ts';
import { clusterState, countStates } from '../../shared/api/states.ts';
import type { State } from '../../shared/resources/names.ts';
import { type ClusterEntry, visibleCells } from './view-entries.ts';
import { StateIndex } from './view-index.ts';
import { type Scope, sees } from './view-scope.ts';

/** The clusters as one scope sees them. Changes are only noted as they come, and worked in when someone reads. */
export class ScopedClusters {
  readonly #entries: ReadonlyMap<string, ClusterEntry>;
  readonly #scope: Scope;
  readonly #stale: Set<string>;
  readonly #index = new StateIndex();
  readonly #items = new Map<string, ClusterItem>();
  #connected = 0;

  constructor(entries: ReadonlyMap<string, ClusterEntry>, scope: Scope) {
    this.#entries = entries;
    this.#scope = scope;
    this.#stale = new Set(entries.keys());
  }

  invalidate(names: Iterable<string>): void {
    for (const name of names) this.#stale.add(name);
  }

  counts(): Summary['clusters'] {
    this.#refresh();
    return { ...this.#index.counts(), connected: this.#connected };
  }

  names(state?: State): readonly string[] {
    this.#refresh();
    return this.#index.keys(state);
  }

  /** The same object until something in it changes. */
  item(name: string): ClusterItem | undefined {
    this.#refresh();
    const item = this.#items.get(name);
    const lastSeen = this.#entries.get(name)?.facts?.lastSeen ?? null;
    if (!item || item.lastSeen === lastSeen) return item;
    const heard = { ...item, lastSeen };
    this.#items.set(name, heard);
    return heard;
  }

  #refresh(): void {
    if (this.#stale.size === 0) return;
    for (const name of this.#stale) {
      const item = this.#judge(this.#entries.get(name));
      this.#connected += Number(item?.connected ?? false) - Number(this.#items.get(name)?.connected ?? false);
      this.#index.set(name, item?.state);
      if (item) this.#items.set(name, item);
      else this.#items.delete(name);
    }
    this.#stale.clear();
  }

  #judge(entry: ClusterEntry | undefined): ClusterItem | undefined {
    const facts = entry?.facts;
    if (!facts) return undefined;
    const bundleCounts = countStates(() => 0);
    let isVisible = this.#scope.allClusters;
    for (const [bundle, cell] of visibleCells(entry, this.#scope)) {
      isVisible ||= !bundle.uninvited.has(facts.name);
      bundleCounts[cell.state]++;
      bundleCounts.total++;
    }
    const unknownBundles = facts.unknownBundles.filter(({ namespace }) => sees(this.#scope, namespace));
    if (!isVisible && unknownBundles.length === 0) return undefined;
    return { ...facts, unknownBundles, state: clusterState(facts, bundleCounts), bundleCounts };
  }
}
