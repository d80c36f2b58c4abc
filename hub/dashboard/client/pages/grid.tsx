import type { Grid } from '../../../../shared/api/answers.ts';
import { paths } from '../../../../shared/api/paths.ts';
import { plural } from '../../../../shared/text.ts';
import { filterGrid } from '../grid-filter.ts';
import { useLive } from '../hooks.ts';
import { hub } from '../hub.ts';
import { FleetGrid } from '../parts/grid.tsx';
import { Await, Card, Heading } from '../parts/layout.tsx';
import { NoBundles, NoClusters } from '../parts/names.tsx';
import { Filters, NoMatch } from '../parts/table.tsx';
import { currentRoute } from '../route.ts';

function Filtered({ whole }: { whole: Grid }) {
  if (whole.clusters.length === 0) return <NoClusters />;
  if (whole.bundles.length === 0) return <NoBundles />;
  const grid = filterGrid(whole, currentRoute().filter);
  return (
    <Card
      title="Bundles by cluster"
      aside={
        <>
          <span class="count">
            {plural(grid.bundles.length, 'bundle')}, {plural(grid.clusters.length, 'cluster')}
          </span>
          <Filters hint="Bundle, cluster or label" />
        </>
      }
    >
      {grid.bundles.length > 0 ? <FleetGrid grid={grid} /> : <NoMatch />}
    </Card>
  );
}

export function GridPage() {
  const loaded = useLive((signal) => hub.get<Grid>(paths.grid, signal));
  return (
    <>
      <Heading title="Grid" />
      <Await loaded={loaded}>{(grid) => <Filtered whole={grid} />}</Await>
    </>
  );
}
