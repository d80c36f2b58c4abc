import { Connection } from './connection.ts';
import { readContext } from './kubeconfig.ts';
import { type KubeconfigChoice, kubeconfigPaths, podConnection } from './locate.ts';

/** Looks where kubectl looks: the named file, KUBECONFIG or ~/.kube/config, then the pod's service account. */
export function loadConnection(choice: KubeconfigChoice = {}, env: NodeJS.ProcessEnv = process.env): Connection {
  const paths = kubeconfigPaths(choice.kubeconfig, env);
  return paths.length > 0 ? new Connection(readContext(paths, choice.context), { env }) : podConnection(choice, env);
}
