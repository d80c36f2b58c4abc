import type { Grid } from '../../../shared/api/answers.ts';
import { labelPairs } from '../../../shared/api/wording.ts';
import { keyOf } from '../../../shared/kube/objects.ts';
import type { State } from '../../../shared/resources/names.ts';
import { type Filter, matchesState, wordsOf } from './route.ts';

export function stateAt(grid: Grid, row: number, column: number): State | undefined {
  return grid.states[Number(grid.bundles[row]?.cells[column])];
}

/** A word narrows the bundles, the clusters or both: whichever it is found in. A state keeps the lines that have it. */
export function filterGrid(grid: Grid, filter: Filter): Grid {
  if (!filter.state && !filter.text) return grid;
  const rowTexts = grid.bundles.map((bundle) => keyOf(bundle).toLowerCase());
  const columnTexts = grid.clusters.map(({ name, labels }) => [name, ...labelPairs(labels)].join(' ').toLowerCase());
  let rows = [...rowTexts.keys()];
  let columns = [...columnTexts.keys()];
  for (const word of wordsOf(filter)) {
    const inRows = rows.filter((row) => rowTexts[row]?.includes(word));
    const inColumns = columns.filter((column) => columnTexts[column]?.includes(word));
    if (inRows.length > 0 || inColumns.length === 0) rows = inRows;
    if (inColumns.length > 0) columns = inColumns;
  }
  if (filter.state) {
    const wanted = (row: number, column: number) => {
      const state = stateAt(grid, row, column);
      return state !== undefined && matchesState(filter, state);
    };
    rows = rows.filter((row) => columns.some((column) => wanted(row, column)));
    columns = columns.filter((column) => rows.some((row) => wanted(row, column)));
  }
  return {
    states: grid.states,
    clusters: columns.flatMap((column) => grid.clusters[column] ?? []),
    bundles: rows
      .flatMap((row) => grid.bundles[row] ?? [])
      .map((bundle) => ({ ...bundle, cells: columns.map((column) => bundle.cells[column]).join('') })),
  };
}
