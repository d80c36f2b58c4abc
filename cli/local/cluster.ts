import { KINDS } from '../../shared/kube/kinds.ts';
import { createLogger } from '../../shared/telemetry/logger.ts';
import { type ApiServer, type ApiServerOptions, startApiServer } from './api-server.ts';
import { clientFor } from './kubeconfig.ts';
import { runPodStandIn } from './pod-stand-in.ts';
import { programPath } from './programs.js';
import type { Sandbox } from './sandbox.ts';

export interface ClusterOptions extends ApiServerOptions {
  /** Also runs kube-controller-manager and the Pod stand-in. */
  controllers?: boolean;
}

const CONTROLLERS = [
  'garbagecollector',
  'namespace',
  'serviceaccount',
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'job',
  'ttl-after-finished',
  'pvc-protection',
  'pv-protection',
  'clusterrole-aggregation',
];

// These wait for what only controllers do: make default service accounts, and remove the finalizers of volumes.
const WITHOUT_CONTROLLERS = '--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection';

async function startControllers(sandbox: Sandbox, server: ApiServer): Promise<void> {
  const manager = sandbox.spawn(`${server.name}-controller-manager`, programPath('kube-controller-manager'), [
    `--kubeconfig=${server.systemKubeconfig}`,
    `--controllers=${CONTROLLERS.join(',')}`,
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=500',
    '--kube-api-burst=1000',
  ]);
  const client = clientFor(server, server.systemToken);
  const stop = new AbortController();
  const standIn = runPodStandIn(client, createLogger('error', 'pod-stand-in'), stop.signal);
  sandbox.defer(async () => {
    stop.abort();
    await standIn;
    await client.close();
  });
  await manager.until(async () => {
    return (await client.find(KINDS.serviceAccount, { namespace: 'default', name: 'default' })) !== undefined;
  });
}

/** Starts the control plane of one cluster. It has no nodes. */
export async function startCluster(sandbox: Sandbox, options: ClusterOptions): Promise<ApiServer> {
  const args = [...(options.controllers ? [] : [WITHOUT_CONTROLLERS]), ...(options.args ?? [])];
  const server = await startApiServer(sandbox, { ...options, args });
  if (options.controllers) await startControllers(sandbox, server);
  return server;
}
