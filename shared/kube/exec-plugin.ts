import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { messageOf, UserError } from '../errors.ts';
import type { ClusterConfig, ExecConfig } from './context.ts';

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** Long enough for a login in a browser. */
const PLUGIN_DEADLINE_MS = 180_000;

/** Runs a kubeconfig's credential plugin. Its prompts and complaints go to our standard error, as with kubectl. */
export async function runExecPlugin(
  exec: ExecConfig,
  cluster: ClusterConfig,
  certificateAuthority: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<ExecCredential> {
  const interactive = process.stdin.isTTY === true;
  const request = {
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, certificateAuthority) : undefined },
  };
  const extraEnv = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const failure = (reason: string) => new UserError(`credential plugin ${exec.command} ${reason}`);

  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...env, ...extraEnv, KUBERNETES_EXEC_INFO: JSON.stringify(request) },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    signal: AbortSignal.timeout(PLUGIN_DEADLINE_MS),
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: unknown) => {
    const hint = exec.installHint ? ` (${exec.installHint.replace(/\s+/g, ' ').trim()})` : '';
    throw failure(`could not be run: ${messageOf(error)}${hint}`);
  });
  if (child.exitCode !== 0) throw failure(`failed with ${child.signalCode ?? `exit code ${child.exitCode}`}`);
  const credential = statusOf(output);
  if (credential?.token || (credential?.clientCertificateData && credential.clientKeyData)) return credential;
  throw failure('printed no ExecCredential with a token or a certificate and key');
}

function statusOf(output: string): ExecCredential | undefined {
  try {
    return (JSON.parse(output) as { status?: ExecCredential }).status;
  } catch {
    // The parser's message would quote the output, which may be a token.
    return undefined;
  }
}

function clusterInfo(cluster: ClusterConfig, certificateAuthority: string | undefined) {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify,
    'certificate-authority-data': certificateAuthority && Buffer.from(certificateAuthority).toString('base64'),
    'proxy-url': cluster.proxyUrl,
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}
