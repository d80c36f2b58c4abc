import { useState } from 'preact/hooks';
import type { RevisionDiff } from '../../../../shared/api/content.ts';
import { paths, withQuery } from '../../../../shared/api/paths.ts';
import { changedLines } from '../../../../shared/api/text-diff.ts';
import type { BundleView, PlacementView, ShownChange } from '../../../../shared/api/views.ts';
import { describeObject, identityOf, keyOf } from '../../../../shared/objects.ts';
import type { State } from '../../../../shared/resources/names.ts';
import { useOnce } from '../hooks.ts';
import { hub } from '../hub.ts';
import { DiffLines, Notes } from '../parts/code.tsx';
import { Await, Card, Empty, Heading } from '../parts/layout.tsx';
import { RevisionChoice } from '../parts/revisions.tsx';
import { bundleLink, changeQuery, currentRoute, link, type Named } from '../route.ts';
import { readable, valueLines, yamlLines } from '../yaml.ts';

const FIRST_SHOWN = 50;

const LOOKS: Partial<Record<ShownChange['action'], [State, string]>> = {
  create: ['Ready', 'Added'],
  prune: ['Failed', 'Removed'],
};

const lookOf = ({ action }: ShownChange): [State, string] => LOOKS[action] ?? ['Progressing', 'Changed'];

/** `1 added, 3 changed` */
function describeChanges(changes: ShownChange[]): string {
  const byLabel = Map.groupBy(changes, (change) => lookOf(change)[1].toLowerCase());
  return [...byLabel].map(([label, { length }]) => `${length} ${label}`).join(', ');
}

function linesOf({ fields = [], manifest }: ShownChange): string[] {
  if (manifest) return yamlLines(manifest).map((line) => `+ ${line}`);
  return fields.flatMap(({ path, before, after }) => {
    const values = before && after ? changedLines(readable(before), readable(after)) : undefined;
    const whole = (mark: string, json?: string) => (json ? valueLines(json).map((line) => `${mark} ${line}`) : []);
    return [`@ ${path}`, ...(values ?? [...whole('-', before), ...whole('+', after)])];
  });
}

function Change({ change }: { change: ShownChange }) {
  const [state, label] = lookOf(change);
  const lines = linesOf(change);
  return (
    <Card
      title={describeObject(change)}
      aside={
        <span class="badge" data-state={state}>
          {label}
        </span>
      }
    >
      {lines.length > 0 && <DiffLines lines={lines} />}
    </Card>
  );
}

function Changes({ named, from, to, cluster }: { named: Named; from: string; to: string; cluster?: string }) {
  const [shown, setShown] = useState(FIRST_SHOWN);
  const path = withQuery(paths.diff(named, to), { from, cluster });
  const loaded = useOnce((signal) => hub.get<RevisionDiff>(path, signal), path);
  return (
    <Await loaded={loaded}>
      {({ changes, notes }) => (
        <>
          <Notes notes={notes} />
          {changes.length === 0 ? (
            <Empty title="No object differs">
              {from !== to && 'A revision also covers how its objects are applied, and what other clusters get.'}
            </Empty>
          ) : (
            <p class="muted">Objects: {describeChanges(changes)}. Secret values are masked.</p>
          )}
          {changes.slice(0, shown).map((change) => (
            <Change key={identityOf(change)} change={change} />
          ))}
          {changes.length > shown && (
            <button type="button" onClick={() => setShown(shown * 2)}>
              Show more ({changes.length - shown} left)
            </button>
          )}
        </>
      )}
    </Await>
  );
}

export function DiffPage({ named }: { named: Named }) {
  const loaded = useOnce((signal) =>
    Promise.all([
      hub.get<BundleView>(paths.bundle(named), signal),
      hub.list<PlacementView>(paths.placements(named), signal),
    ]),
  );
  return (
    <>
      <Heading
        title={`Changes of ${named.name}`}
        trail={[
          ['Bundles', link(['bundles'])],
          [keyOf(named), bundleLink(named)],
        ]}
      />
      <Await loaded={loaded}>
        {([{ history, latest, revision }, placements]) => {
          const { from = history[1]?.revision ?? revision, to = revision, cluster } = currentRoute().query;
          if (!to) return <Empty title="There is no revision yet" />;
          return (
            <>
              <div class="card fields">
                <RevisionChoice
                  label="From"
                  history={history}
                  latest={latest}
                  value={from}
                  onChange={(from) => changeQuery({ from })}
                />
                <RevisionChoice
                  label="To"
                  history={history}
                  latest={latest}
                  value={to}
                  onChange={(to) => changeQuery({ to })}
                />
                <label class="field">
                  On cluster
                  <select
                    value={cluster ?? ''}
                    onChange={(event) => changeQuery({ cluster: event.currentTarget.value })}
                  >
                    <option value="">Any</option>
                    {placements.map(({ cluster }) => (
                      <option key={cluster}>{cluster}</option>
                    ))}
                  </select>
                </label>
              </div>
              <Changes named={named} from={from} to={to} cluster={cluster} />
            </>
          );
        }}
      </Await>
    </>
  );
}
