import { STATES, type State } from '../resources/names.ts';

/** What needs a person most comes first. */
export const BY_URGENCY: readonly State[] = [
  'Failed',
  'Drifted',
  'Unknown',
  'AwaitingApproval',
  'Progressing',
  'Pending',
  'Held',
  'Suspended',
  'Ready',
];

export type StateCounts = Record<State | 'total', number>;

export function countStates(countOf: (state: State) => number): StateCounts {
  const counts = { total: 0 } as StateCounts;
  for (const state of STATES) {
    counts[state] = countOf(state);
    counts.total += counts[state];
  }
  return counts;
}

export function clusterState(cluster: { connected: boolean; suspended: boolean }, bundles: StateCounts): State {
  if (!cluster.connected) return 'Unknown';
  return BY_URGENCY.find((state) => bundles[state] > 0 || (state === 'Suspended' && cluster.suspended)) ?? 'Ready';
}

/** A sorted copy; items of one state keep their order. */
export function urgentFirst<T extends { state: State }>(items: readonly T[]): T[] {
  return items.toSorted((a, b) => BY_URGENCY.indexOf(a.state) - BY_URGENCY.indexOf(b.state));
}

/** In a row of the grid, a cell is the digit of its state's place in STATES, or this. */
export const NOT_PLACED = '.';
