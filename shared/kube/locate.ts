import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UserError } from '../errors.ts';
import { Connection } from './connection.ts';

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

/** The files that kubectl would read. A named file must exist; those of KUBECONFIG and the default need not. */
export function kubeconfigPaths(named: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (named) return [named];
  const candidates = env.KUBECONFIG
    ? env.KUBECONFIG.split(delimiter)
    : [join(env.HOME || homedir(), '.kube', 'config')];
  return candidates.filter((path) => existsSync(path));
}

/** For when there is no kubeconfig. Outside a pod it throws, where the client library would try localhost:8080. */
export function podConnection({ context }: KubeconfigChoice, env: NodeJS.ProcessEnv): Connection {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (context || !host || !port) {
    const looked = env.KUBECONFIG ? `KUBECONFIG (${env.KUBECONFIG})` : '~/.kube/config';
    throw new UserError(`no kubeconfig was found at ${looked}; name one with --kubeconfig or KUBECONFIG`);
  }
  const file = (name: string) => join(env.SPOKESYNC_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT_DIR, name);
  if (!existsSync(file('token'))) {
    throw new UserError(`no kubeconfig was found, and the pod has no service account token at ${file('token')}`);
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const cluster = { name: 'pod', server, caFile: file('ca.crt'), skipTLSVerify: false };
  const user = { name: 'pod', tokenFile: file('token') };
  const namespace = existsSync(file('namespace')) ? readFileSync(file('namespace'), 'utf8').trim() : undefined;
  return new Connection({ cluster, user, namespace }, { env, inCluster: true });
}
