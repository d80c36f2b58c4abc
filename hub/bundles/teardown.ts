import type { KubeClient } from '../../shared/kube/client.ts';
import { hasStatus, KubeError } from '../../shared/kube/errors.ts';
import { KINDS } from '../../shared/kube/kinds.ts';
import { API_VERSION, GROUP } from '../../shared/resources/names.ts';
import { sleep } from '../../shared/runtime/timers.ts';

const DISCOVERY_LAG_MS = 1000;

/**
 * Whether bundles are going because spokesync itself is: the CRD or the hub's namespace is being deleted.
 * A hub with Roles alone may read neither, and then asks in ways that need no rights of their own.
 */
export async function isTearingDown(client: KubeClient, namespace: string): Promise<boolean> {
  const terminating = async (kind: typeof KINDS.namespace, name: string, indirectly: () => Promise<boolean>) => {
    try {
      const object = await client.find(kind, { name }, { metadataOnly: true });
      return !object || object.metadata.deletionTimestamp !== undefined;
    } catch (error) {
      if (hasStatus(error, 403)) return indirectly();
      throw error;
    }
  };
  const answers = await Promise.all([
    terminating(KINDS.customResourceDefinition, `${KINDS.syncBundle.plural}.${GROUP}`, () => refusesNewBundles(client)),
    terminating(KINDS.namespace, namespace, () => refusesNewContent(client, namespace)),
  ]);
  return answers.includes(true);
}

/** Discovery drops the verb `create` for a terminating CRD, a moment after the deletion has begun. */
async function refusesNewBundles(client: KubeClient): Promise<boolean> {
  await sleep(DISCOVERY_LAG_MS);
  const { resources } = await client.request<{ resources: { name: string; verbs: string[] }[] }>(
    'GET',
    `/apis/${API_VERSION}`,
  );
  return !resources.find(({ name }) => name === KINDS.syncBundle.plural)?.verbs.includes('create');
}

async function refusesNewContent(client: KubeClient, namespace: string): Promise<boolean> {
  const probe = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'spokesync-teardown-probe' } };
  try {
    await client.create(KINDS.secret, probe, { dryRun: true });
    return false;
  } catch (error) {
    if (!(error instanceof KubeError) || error.status >= 500) throw error;
    return error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating') ?? false;
  }
}
