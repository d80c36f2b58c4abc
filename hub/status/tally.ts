import type { State } from '../../shared/resources/names.ts';
import { internValue } from '../common/intern.ts';
import type { Placement } from './placement-state.ts';
import { sameCell } from './view-entries.ts';

/** No summary names more clusters than this. */
export const MAX_NAMED = 5;
/** Clusters often leave a group in the order of their names, so it keeps that many in order, and seldom has to sort. */
const MAX_SORTED = 256;

/** A placement without its cluster, so that clusters that stand alike share one. */
type Standing = Readonly<Omit<Placement, 'cluster'>>;

/** Some of a bundle's placements. */
export class Group {
  readonly #placements = new Map<string, Standing>();
  /** The lowest names, with none left out. */
  #sorted: string[] = [];

  get size(): number {
    return this.#placements.size;
  }

  /** The first few by name, so that every replica names the same clusters. */
  get first(): readonly Placement[] {
    if (this.#sorted.length < Math.min(MAX_NAMED, this.size)) {
      this.#sorted = [...this.#placements.keys()].sort().slice(0, MAX_SORTED);
    }
    return this.#sorted
      .slice(0, MAX_NAMED)
      .map((cluster) => ({ ...(this.#placements.get(cluster) as Standing), cluster }));
  }

  change(cluster: string, standing: Standing, step: 1 | -1): void {
    const sorted = this.#sorted;
    if (sorted.length === this.size || cluster <= (sorted.at(-1) ?? '')) {
      const at = sorted.findLastIndex((name) => name < cluster) + 1;
      if (step > 0) sorted.splice(at, 0, cluster);
      else sorted.splice(at, 1);
      if (sorted.length > MAX_SORTED) sorted.pop();
    }
    if (step > 0) this.#placements.set(cluster, standing);
    else this.#placements.delete(cluster);
  }
}

/** A bundle's placements, counted as they change, so that one report costs the same in a fleet of any size. */
export class Tally {
  selected = 0;
  applied = 0;
  healthy = 0;
  #ready = 0;
  readonly #placements = new Map<string, Standing>();
  readonly #groups = new Map<string, Group>();
  readonly #readyByStage = new Map<string, number>();

  clusters(): Iterable<string> {
    return this.#placements.keys();
  }

  /** Returns whether that was news. */
  set(placement: Placement): boolean {
    const before = this.#placements.get(placement.cluster);
    if (before && isSame(before, placement)) return false;
    const { cluster, ...fields } = placement;
    const standing = internValue(fields);
    if (before) this.#count(cluster, before, -1);
    this.#placements.set(cluster, standing);
    this.#count(cluster, standing, 1);
    return true;
  }

  delete(cluster: string): void {
    const before = this.#placements.get(cluster);
    if (before) this.#count(cluster, before, -1);
    this.#placements.delete(cluster);
  }

  count(state: State): number {
    return state === 'Ready' ? this.#ready : this.inState(state).size;
  }

  /** The selected clusters in a state other than Ready. */
  inState(state: State): Group {
    return this.#group(state);
  }

  /** The Ready clusters that have something to say, such as objects that were dropped and stay. */
  get remarks(): Group {
    return this.#group('Ready');
  }

  /** The clusters that are no longer selected, by their state. */
  leaving(state: State): Group {
    return this.#group(`leaving ${state}`);
  }

  /** The clusters that stay Failed until someone acts. */
  get failedHooks(): Group {
    return this.#group('failed hooks');
  }

  readyIn(stage: string): number {
    return this.#readyByStage.get(stage) ?? 0;
  }

  #group(name: string): Group {
    const group = this.#groups.get(name) ?? new Group();
    this.#groups.set(name, group);
    return group;
  }

  #count(cluster: string, standing: Standing, step: 1 | -1): void {
    const { state, selected, applied, healthy, message, stage } = standing;
    if (!selected) return this.leaving(state).change(cluster, standing, step);
    this.selected += step;
    if (standing.hookFailed) this.failedHooks.change(cluster, standing, step);
    if (applied) this.applied += step;
    if (healthy) this.healthy += step;
    if (state === 'Ready') this.#ready += step;
    if (state !== 'Ready' || message !== '') this.#group(state).change(cluster, standing, step);
    if (stage !== undefined && applied && healthy) this.#readyByStage.set(stage, this.readyIn(stage) + step);
  }
}

function isSame(a: Standing, b: Standing): boolean {
  return (
    sameCell(a, b) &&
    a.selected === b.selected &&
    a.applied === b.applied &&
    a.healthy === b.healthy &&
    a.stage === b.stage &&
    a.uninvited === b.uninvited &&
    a.hookFailed === b.hookFailed
  );
}
