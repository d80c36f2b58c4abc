import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Grid } from '../../../../shared/api/answers.ts';
import { BY_URGENCY } from '../../../../shared/api/states.ts';
import { keyOf } from '../../../../shared/kube/objects.ts';
import { stateAt } from '../grid-filter.ts';
import { bundleLink, clusterLink, placementLink } from '../route.ts';
import { Badge, StateIcon, spoken } from './state.tsx';

const CELL = 30;
const LABEL_WIDTH = 250;
const MAX_HEAD_HEIGHT = 150;
/** The drawn part moves in steps of this many cells, so most scrolling renders nothing. */
const STEP = 4;

interface Place {
  row: number;
  column: number;
}

const MOVES: Record<string, Place> = {
  ArrowUp: { row: -1, column: 0 },
  ArrowDown: { row: 1, column: 0 },
  ArrowLeft: { row: 0, column: -1 },
  ArrowRight: { row: 0, column: 1 },
  PageUp: { row: -10, column: 0 },
  PageDown: { row: 10, column: 0 },
  Home: { row: 0, column: -Infinity },
  End: { row: 0, column: Infinity },
};

const px = (size: number) => `${size}px`;
const clamp = (value: number, low: number, high: number) => Math.max(low, Math.min(value, high));

function drawn(offset: number, size: number): [first: number, end: number] {
  const step = STEP * CELL;
  return [Math.max(0, Math.floor(offset / step) - 1) * STEP, (Math.ceil((offset + size) / step) + 1) * STEP];
}

function describe(grid: Grid, { row, column }: Place): string {
  const [bundle, cluster] = [grid.bundles[row], grid.clusters[column]];
  return bundle && cluster
    ? `${keyOf(bundle)} on ${cluster.name}: ${spoken(stateAt(grid, row, column) ?? 'not placed')}`
    : '';
}

/** Only the cells in sight exist, so its cost does not depend on the size of the fleet. */
export function FleetGrid({ grid }: { grid: Grid }) {
  const { bundles, clusters } = grid;
  const scroller = useRef<HTMLDivElement>(null);
  const [sight, setSight] = useState([0, 0, 0, 0]);
  const [chosen, setChosen] = useState<Place>({ row: 0, column: 0 });
  const [top = 0, bottom = 0, left = 0, right = 0] = sight;
  const active = {
    row: clamp(chosen.row, 0, bundles.length - 1),
    column: clamp(chosen.column, 0, clusters.length - 1),
  };
  const longestName = clusters.reduce((longest, { name }) => Math.max(longest, name.length), 0);
  const headHeight = Math.min(MAX_HEAD_HEIGHT, 44 + longestName * 7);

  function measure() {
    const box = scroller.current;
    if (!box) return;
    const next = [
      ...drawn(box.scrollTop, box.clientHeight - headHeight),
      ...drawn(box.scrollLeft, box.clientWidth - LABEL_WIDTH),
    ];
    setSight((before) => (before.join() === next.join() ? before : next));
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    measure();
    return () => observer.disconnect();
  }, [headHeight]);

  function onKeyDown(event: KeyboardEvent) {
    const [box, move] = [scroller.current, MOVES[event.key]];
    const [bundle, cluster] = [bundles[active.row], clusters[active.column]];
    if (event.key === 'Enter' && bundle && cluster) {
      location.hash = stateAt(grid, active.row, active.column)
        ? placementLink(bundle, cluster.name)
        : bundleLink(bundle);
    }
    if (!box || !move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const row = clamp(active.row + move.row, 0, bundles.length - 1);
    const column = clamp(active.column + move.column, 0, clusters.length - 1);
    setChosen({ row, column });
    box.scrollTop = clamp(box.scrollTop, (row + 1) * CELL + headHeight - box.clientHeight, row * CELL);
    box.scrollLeft = clamp(box.scrollLeft, (column + 1) * CELL + LABEL_WIDTH - box.clientWidth, column * CELL);
  }

  const columns = clusters.slice(left, right).map((cluster, index) => ({ cluster, column: left + index }));
  const at = (column: number) => ({ left: px(LABEL_WIDTH + column * CELL) });
  return (
    <>
      <div
        class="grid"
        ref={scroller}
        role="grid"
        tabIndex={0}
        aria-label="Bundles by cluster. Arrow keys move, Enter opens."
        aria-rowcount={bundles.length + 1}
        aria-colcount={clusters.length + 1}
        aria-activedescendant="active-cell"
        style={{ '--cell': px(CELL), '--label': px(LABEL_WIDTH), '--head': px(headHeight) }}
        onScroll={measure}
        onKeyDown={onKeyDown}
      >
        <div
          class="sheet"
          style={{ width: px(LABEL_WIDTH + clusters.length * CELL), height: px(headHeight + bundles.length * CELL) }}
        >
          <div class="head" role="row" aria-rowindex={1}>
            <span class="side" role="columnheader" aria-label="Bundle" />
            {columns.map(({ cluster: { name, state }, column }) => (
              <span
                key={name}
                class="top"
                role="columnheader"
                aria-colindex={column + 2}
                style={at(column)}
                data-state={state}
              >
                <a href={clusterLink(name)} tabIndex={-1} title={`${name}: ${spoken(state)}`}>
                  {name}
                </a>
                <StateIcon state={state} />
              </span>
            ))}
          </div>
          {bundles.slice(top, bottom).map((bundle, index) => {
            const row = top + index;
            return (
              <div
                key={keyOf(bundle)}
                class="row"
                role="row"
                aria-rowindex={row + 2}
                style={{ top: px(headHeight + row * CELL) }}
              >
                <span class="side" role="rowheader" data-state={bundle.state}>
                  <StateIcon state={bundle.state} />
                  <a href={bundleLink(bundle)} tabIndex={-1} title={`${keyOf(bundle)}: ${spoken(bundle.state)}`}>
                    <span class="muted">{bundle.namespace}/</span>
                    {bundle.name}
                  </a>
                </span>
                {columns.map(({ cluster, column }) => {
                  const state = stateAt(grid, row, column);
                  return (
                    <span
                      key={cluster.name}
                      class="cell"
                      role="gridcell"
                      id={row === active.row && column === active.column ? 'active-cell' : undefined}
                      title={describe(grid, { row, column })}
                      aria-colindex={column + 2}
                      data-state={state}
                      style={at(column)}
                    >
                      {state && (
                        <a href={placementLink(bundle, cluster.name)} tabIndex={-1} aria-label={spoken(state)}>
                          <StateIcon state={state} />
                        </a>
                      )}
                    </span>
                  );
                })}
              </div>
            );
          })}
        </div>
      </div>
      <footer class="legend">
        {BY_URGENCY.toReversed().map((state) => (
          <Badge key={state} state={state} />
        ))}
        <span class="position">{describe(grid, active)}</span>
      </footer>
    </>
  );
}
