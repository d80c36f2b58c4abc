import type { BundleItem } from '../../../../shared/api/answers.ts';
import { paths } from '../../../../shared/api/paths.ts';
import type { BundleView, PlacementView } from '../../../../shared/api/views.ts';
import { describeCounts } from '../../../../shared/api/wording.ts';
import { keyOf } from '../../../../shared/kube/objects.ts';
import { useLive } from '../hooks.ts';
import { hub } from '../hub.ts';
import { Await, Empty, Facts, Heading, Revision } from '../parts/layout.tsx';
import { BundleName, NoBundles } from '../parts/names.tsx';
import { Approval, History, Rollout } from '../parts/rollout.tsx';
import { Badge, byState, Share } from '../parts/state.tsx';
import { SearchableTable } from '../parts/table.tsx';
import { link, placementLink } from '../route.ts';

export function BundleList() {
  const loaded = useLive((signal) => hub.list<BundleItem>(paths.bundles, signal));
  return (
    <>
      <Heading title="Bundles" />
      <Await loaded={loaded}>
        {(bundles) => (
          <SearchableTable
            title="All bundles"
            hint="Name, revision or message"
            empty={<NoBundles />}
            rows={bundles}
            keyOf={keyOf}
            textOf={({ revision }) => [revision]}
            columns={{
              Bundle: (bundle) => <BundleName bundle={bundle} />,
              State: ({ state }) => <Badge state={state} />,
              'Clusters ready': ({ clusters }) => <Share counts={byState(clusters)} />,
              Revision: ({ revision }) => <Revision revision={revision} />,
              Message: ({ message }) => message,
            }}
          />
        )}
      </Await>
    </>
  );
}

export function BundlePage({ named }: { named: { namespace: string; name: string } }) {
  const loaded = useLive((signal) =>
    Promise.all([
      hub.get<BundleView>(paths.bundle(named), signal),
      hub.list<PlacementView>(paths.placements(named), signal),
    ]),
  );
  const shown = loaded.data?.[0];
  return (
    <>
      <Heading title={keyOf(named)} state={shown?.state} trail={[['Bundles', link(['bundles'])]]}>
        {shown?.message}
      </Heading>
      <Await loaded={loaded}>
        {([bundle, placements]) => (
          <>
            <Approval bundle={bundle} />
            <Facts
              facts={{
                Revision: <Revision revision={bundle.revision} />,
                Generation: bundle.generation,
                Clusters: describeCounts(bundle.clusters),
              }}
            />
            {bundle.rollout && <Rollout rollout={bundle.rollout} />}
            <div class="beside">
              <SearchableTable
                title="Clusters"
                hint="Cluster, revision or message"
                empty={
                  <Empty title="On no cluster">Its placement selects no cluster that admits this namespace.</Empty>
                }
                rows={placements}
                keyOf={({ cluster }) => cluster}
                textOf={({ revision }) => [revision]}
                columns={{
                  Cluster: ({ cluster }) => (
                    <a class="name" href={placementLink(named, cluster)}>
                      {cluster}
                    </a>
                  ),
                  State: ({ state }) => <Badge state={state} />,
                  Revision: ({ revision }) => <Revision revision={revision} />,
                  Message: ({ message }) => message,
                }}
              />
              {bundle.history.length > 0 && <History history={bundle.history} inForce={bundle.revision} />}
            </div>
          </>
        )}
      </Await>
    </>
  );
}
