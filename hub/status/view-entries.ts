import { isDeepStrictEqual } from 'node:util';
import type { BundleView, ClusterFacts, PlacementView } from '../../shared/api/views.ts';
import { splitKey } from '../../shared/objects.ts';
import type { State } from '../../shared/resources/names.ts';
import { internValue } from '../common/intern.ts';
import { keysAfter, type PageQuery } from './view-index.ts';
import { type Scope, sees } from './view-scope.ts';

/** A placement without its cluster. It is never changed, so clusters that stand alike share one. */
export type Cell = Readonly<Omit<PlacementView, 'cluster'>>;

export function sameCell(a: Cell | undefined, b: Cell): boolean {
  return (
    a?.state === b.state &&
    a.revision === b.revision &&
    a.message === b.message &&
    isDeepStrictEqual(a.closed, b.closed)
  );
}

/** It exists from the first setter that names it, and is shown once it has a view. */
export class BundleEntry {
  readonly key: string;
  readonly namespace: string;
  readonly name: string;
  readonly cells = new Map<string, Cell>();
  /** Clusters on which it has a placement that gives no sight of the cluster. */
  readonly uninvited = new Set<string>();
  view: BundleView | undefined;
  /** Sorted when first read, so that setters never sort. */
  #orders: Partial<Record<State | 'all', string[]>> = {};
  #latestPage: { id: string; items: PlacementView[] } | undefined;

  constructor(key: string) {
    this.key = key;
    ({ namespace: this.namespace, name: this.name } = splitKey(key));
  }

  place(cluster: string, placement: Cell): Cell {
    const { state, message, revision, closed } = placement;
    const cell = internValue({ state, message, revision, ...(closed && { closed }) });
    const before = this.cells.get(cluster);
    if (before?.state !== state) {
      this.#orders[state] = undefined;
      this.#orders[before?.state ?? 'all'] = undefined;
    }
    this.#latestPage = undefined;
    this.cells.set(cluster, cell);
    return cell;
  }

  unplace(cluster: string): void {
    this.#orders = {};
    this.#latestPage = undefined;
    this.cells.delete(cluster);
    this.uninvited.delete(cluster);
  }

  placement(cluster: string): PlacementView | undefined {
    const cell = this.cells.get(cluster);
    return cell && { cluster, ...cell };
  }

  /** Asked again with nothing changed, it gives the same objects. */
  page({ after, limit, state }: PageQuery): PlacementView[] {
    const id = `${state} ${limit} ${after}`;
    if (this.#latestPage?.id !== id) {
      const names = keysAfter(this.#clusters(state), after, limit);
      this.#latestPage = { id, items: names.map((name) => this.placement(name) as PlacementView) };
    }
    return this.#latestPage.items;
  }

  #clusters(state?: State): readonly string[] {
    const all = (this.#orders.all ??= [...this.cells.keys()].sort());
    return state ? (this.#orders[state] ??= all.filter((name) => this.cells.get(name)?.state === state)) : all;
  }
}

/** It exists from the first setter that names it, and is shown once it has facts. */
export interface ClusterEntry {
  facts: ClusterFacts | undefined;
  readonly cells: Map<BundleEntry, Cell>;
}

export function* visibleCells(cluster: ClusterEntry | undefined, scope: Scope): Generator<[BundleEntry, Cell]> {
  for (const pair of cluster?.cells ?? []) {
    if (pair[0].view && sees(scope, pair[0].namespace)) yield pair;
  }
}
