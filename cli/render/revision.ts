// Renders an artifact for one cluster with the hub's own stages, given what stands in for its agent's report.

import { randomBytes } from 'node:crypto';
import { HubSecret } from '../../hub/common/hub-secret.ts';
import { Builder } from '../../hub/rendering/builder.ts';
import { NO_VALUES } from '../../hub/rendering/generated/keeper.ts';
import { RenderInterrupted, RenderPending } from '../../hub/rendering/renderer.ts';
import { WILL_RETRY } from '../../hub/rendering/task.ts';
import { Packer } from '../../hub/revisions/packer.ts';
import { reviseBundle } from '../../hub/revisions/revision.ts';
import type { Artifact } from '../../hub/sources/source.ts';
import type { Toolbox } from '../../hub/toolbox/toolbox.ts';
import { UserError } from '../../shared/errors.ts';
import { keyOf } from '../../shared/objects.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { TargetCluster } from '../../shared/resources/target-cluster.ts';

const ASSUMED_VERSION = 'v1.34.0';
/** So the objects have the generated values of this run. */

export interface ClusterFacts {
  cluster: TargetCluster;
  kubernetesVersion: string | undefined;
  /** Asked for only if a chart reads them. Undefined if they are not known. */
  apiVersions(): Promise<readonly string[] | undefined>;
}

export async function renderFor(bundle: SyncBundle, artifact: Artifact, facts: ClusterFacts, toolbox: Toolbox) {
  const { cluster } = facts;
  const notes = new Set<string>();
  const apiVersions = async () => {
    const known = await facts.apiVersions();
    if (!known) notes.add("A chart reads the cluster's APIs, and sees only Helm's built-in ones; give --api-versions");
    return known ?? [];
  };
  const builder = new Builder({ toolbox, apiVersions, keeperOf: () => NO_VALUES }, keyOf(bundle.metadata));
  const secret = new HubSecret(randomBytes(32));
  const tools = { packer: new Packer(secret, bundle.metadata.namespace), builder };
  const revision = await reviseBundle(bundle, artifact, { namespace: cluster.metadata.namespace ?? '', secret }, tools);

  const renderAt = (kubernetesVersion?: string) =>
    revision
      .render({ ...cluster, status: kubernetesVersion ? { capabilities: { kubernetesVersion, apis: 'given' } } : {} })
      .catch((error: unknown) => {
        // Here nobody tries again.
        throw error instanceof RenderInterrupted ? new UserError(error.message.replace(WILL_RETRY, '')) : error;
      });
  const rendering = await renderAt(facts.kubernetesVersion).catch((error: unknown) => {
    if (!(error instanceof RenderPending) || facts.kubernetesVersion) throw error;
    notes.add(`The cluster's version is taken to be ${ASSUMED_VERSION}; give --kube-version`);
    return renderAt(ASSUMED_VERSION);
  });
  if (rendering.generated.length > 0) {
    notes.add('A chart generates values; these are new, and the hub keeps its own for each cluster');
  }
  return {
    manifests: rendering.manifests,
    targetNamespace: revision.targetNamespace,
    notes: [...new Set([...revision.notes, ...rendering.notes, ...notes])],
  };
}
