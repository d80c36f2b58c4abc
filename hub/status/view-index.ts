import { countStates, type StateCounts } from '../../shared/api/states.ts';
import { STATES, type State } from '../../shared/resources/names.ts';

export interface PageQuery {
  /** The key of the last item of the page before; empty for the first page. */
  after: string;
  limit: number;
  state?: State;
}

/** The place of the first key that sorts after `key`. */
function indexAfter(sorted: readonly string[], key: string): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as string) <= key) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Up to `limit` keys that follow `after`. Paging by key skips and repeats nothing, whatever changes between pages. */
export function keysAfter(sorted: readonly string[], after: string, limit: number): string[] {
  const start = indexAfter(sorted, after);
  return sorted.slice(start, start + limit);
}

/** Keys in sorted order, as a whole and for each state. */
export class StateIndex {
  readonly #states = new Map<string, State>();
  readonly #all: string[] = [];
  readonly #byState = Object.fromEntries(STATES.map((state) => [state, [] as string[]])) as Record<State, string[]>;

  /** An undefined state removes the key. */
  set(key: string, state: State | undefined): void {
    const before = this.#states.get(key);
    if (before === state) return;
    const left = before ? this.#byState[before] : undefined;
    const joined = state ? this.#byState[state] : undefined;
    // A new key joins, and a removed key leaves, the list of all.
    for (const list of state ? [left] : [left, this.#all]) list?.splice(indexAfter(list, key) - 1, 1);
    for (const list of before ? [joined] : [joined, this.#all]) list?.splice(indexAfter(list, key), 0, key);
    if (state) this.#states.set(key, state);
    else this.#states.delete(key);
  }

  keys(state?: State): readonly string[] {
    return state ? this.#byState[state] : this.#all;
  }

  counts(): StateCounts {
    return countStates((state) => this.#byState[state].length);
  }
}
