import type { RevisionManifests } from '../../../../shared/api/content.ts';
import { paths, withQuery } from '../../../../shared/api/paths.ts';
import type { PlacementDetail } from '../../../../shared/api/views.ts';
import { parsePointer } from '../../../../shared/json-pointer.ts';
import { describeObject, identityOf, isRecord, type KubeObject, keyOf } from '../../../../shared/objects.ts';
import type { ObjectResult } from '../../../../shared/wire/bundle.ts';
import { useLive, useOnce } from '../hooks.ts';
import { hub } from '../hub.ts';
import { Notes } from '../parts/code.tsx';
import { Await, Card, Empty, Heading, Revision } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { bundleLink, link, type Named, placementLink } from '../route.ts';
import { yamlLines } from '../yaml.ts';

/** An agent says `/a, /b and 2 more changed by kubectl; /c removed`. It sends no live values. */
function driftedFields({ state, message }: ObjectResult): { path: string; cause: string }[] {
  const clauses = state === 'Drifted' ? message.split('; ') : [];
  return clauses.flatMap((clause) => {
    const [, list, more, cause = ''] = /^(\/.*?)(?: (and \d+ more))? (changed(?: by .*)?|removed)$/.exec(clause) ?? [];
    return [...(list?.split(/, (?=\/)/) ?? []), ...(more ? [more] : [])].map((path) => ({ path, cause }));
  });
}

function valueAt(manifest: unknown, pointer: string): unknown {
  const child = (value: unknown, key: string) =>
    (isRecord(value) || Array.isArray(value)) && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return pointer.startsWith('/') ? parsePointer(pointer).reduce(child, manifest) : undefined;
}

/** A manifest without a namespace stands for the object in whichever namespace it was put. */
function manifestOf(object: ObjectResult, manifests: RevisionManifests['manifests']): KubeObject | undefined {
  const inNamespace = (namespace: string | undefined) =>
    (manifests as unknown as KubeObject[]).find(
      ({ apiVersion, kind, metadata }) =>
        identityOf({ apiVersion, kind, ...metadata }) === identityOf({ ...object, namespace }),
    );
  return inNamespace(object.namespace) ?? inNamespace(undefined);
}

interface ObjectProps {
  named: Named;
  cluster: string;
  object: ObjectResult;
  revision: string;
}

function Content({ named, cluster, object, revision }: ObjectProps) {
  const path = withQuery(paths.manifests(named, revision || 'current'), { cluster });
  const loaded = useOnce((signal) => hub.get<RevisionManifests>(path, signal), path);
  const manifest = loaded.data && manifestOf(object, loaded.data.manifests);
  const drifted = driftedFields(object);
  return (
    <>
      {drifted.length > 0 && (
        <Card title="Drifted fields">
          <Table
            rows={drifted}
            columns={{
              Field: ({ path }) => <code>{path}</code>,
              'On the cluster': ({ cause }) => cause,
              'In the manifest': ({ path }) => <code>{JSON.stringify(valueAt(manifest, path))}</code>,
            }}
          />
        </Card>
      )}
      <Card title="Manifest" aside={loaded.data && <Revision revision={loaded.data.revision} />}>
        <Await loaded={loaded}>
          {({ notes }) =>
            manifest ? (
              <div class="body">
                <Notes notes={notes} />
                <pre>{yamlLines(manifest).join('\n')}</pre>
              </div>
            ) : (
              <Empty title="Not in this revision">The cluster holds the object from another one.</Empty>
            )
          }
        </Await>
      </Card>
    </>
  );
}

export function ObjectPage({ named, cluster, identity }: { named: Named; cluster: string; identity: string }) {
  const loaded = useLive((signal) => hub.get<PlacementDetail>(paths.placement(named, cluster), signal));
  const object = loaded.data?.objects.find((each) => identityOf(each) === identity);
  return (
    <>
      <Heading
        title={object ? describeObject(object) : 'Object'}
        state={object?.state}
        message={object?.message}
        trail={[
          ['Bundles', link(['bundles'])],
          [keyOf(named), bundleLink(named)],
          [cluster, placementLink(named, cluster)],
        ]}
      />
      <Await loaded={loaded}>
        {({ revision }) =>
          object ? (
            <Content named={named} cluster={cluster} object={object} revision={revision} />
          ) : (
            <Empty title="There is no such object">The bundle does not have it on this cluster.</Empty>
          )
        }
      </Await>
    </>
  );
}
