import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import type { Child } from './child.ts';
import { type Endpoint, kubeconfigText } from './kubeconfig.ts';
import { freePort, LOOPBACK, retryingTakenPorts } from './ports.ts';
import { programPath } from './programs.js';
import type { Sandbox } from './sandbox.ts';

export interface ApiServerOptions {
  /** Unique within the sandbox. */
  name: string;
  etcdUrl: string;
  /** Writes a JSON audit log at the Metadata level. */
  audit?: boolean;
  args?: string[];
}

export interface ApiServer extends Endpoint {
  port: number;
  /** The token and kubeconfig file of the user `admin`. */
  token: string;
  kubeconfig: string;
  /** For the cluster's own controllers, whose requests are not audited. */
  systemToken: string;
  systemKubeconfig: string;
  auditLog: string | undefined;
  stop(): Promise<void>;
  /** Starts it again, with the same port, certificate and data. */
  start(): Promise<void>;
}

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver', 'controllers'] }, { level: 'Metadata' }],
};

function isReady(url: string, caFile: string, token: string): boolean | Promise<boolean> {
  if (!existsSync(caFile)) return false;
  const options = { ca: readFileSync(caFile), headers: { authorization: `Bearer ${token}` }, agent: false };
  return new Promise((resolve) => {
    get(`${url}/readyz`, { ...options, signal: AbortSignal.timeout(5000) }, (response) => {
      resolve(response.resume().statusCode === 200);
    }).on('error', () => resolve(false));
  });
}

function credentialArgs(sandbox: Sandbox, name: string, tokens: Record<string, string>): string[] {
  const users = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  const { publicKey, privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'sec1', format: 'pem' },
  });
  return [
    '--authorization-mode=RBAC',
    `--token-auth-file=${sandbox.writeFile(`${name}-tokens.csv`, users.join(''))}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${sandbox.writeFile(`${name}-accounts.pub`, publicKey)}`,
    `--service-account-signing-key-file=${sandbox.writeFile(`${name}-accounts.key`, privateKey)}`,
  ];
}

function auditArgs(sandbox: Sandbox, auditLog: string): string[] {
  return [
    `--audit-policy-file=${sandbox.writeFile(`audit-policy-${randomUUID()}.json`, JSON.stringify(AUDIT_POLICY))}`,
    `--audit-log-path=${auditLog}`,
    // Readers remember offsets, so the log must not rotate.
    '--audit-log-maxsize=100000',
  ];
}

/** Starts a kube-apiserver with RBAC. Several can share one etcd. */
export function startApiServer(sandbox: Sandbox, options: ApiServerOptions): Promise<ApiServer> {
  const { name } = options;
  const tokens = { admin: randomUUID(), controllers: randomUUID() };
  const certFolder = sandbox.makeFolder(`${name}-certs`);
  const caFile = join(certFolder, 'apiserver.crt');
  const auditLog = options.audit ? join(sandbox.folder, `${name}-audit.jsonl`) : undefined;
  const args = [
    `--etcd-servers=${options.etcdUrl}`,
    `--etcd-prefix=/${name}-${randomUUID()}`,
    `--cert-dir=${certFolder}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    // The reconciler refuses to publish a loopback address.
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--allow-privileged=true',
    '--profiling=false',
    ...credentialArgs(sandbox, name, tokens),
    ...(auditLog ? auditArgs(sandbox, auditLog) : []),
    ...(options.args ?? []),
  ];

  return retryingTakenPorts(async () => {
    const port = await freePort();
    const url = `https://${LOOPBACK}:${port}`;
    let child: Child;
    const start = async () => {
      child = sandbox.spawn(`${name}-apiserver`, programPath('kube-apiserver'), [`--secure-port=${port}`, ...args]);
      await child.until(() => isReady(url, caFile, tokens.admin));
    };
    await start();
    const endpoint = { name, url, ca: readFileSync(caFile, 'utf8') };
    return {
      ...endpoint,
      port,
      token: tokens.admin,
      kubeconfig: sandbox.writeFile(`${name}.kubeconfig`, kubeconfigText(endpoint, tokens.admin)),
      systemToken: tokens.controllers,
      systemKubeconfig: sandbox.writeFile(`${name}-system.kubeconfig`, kubeconfigText(endpoint, tokens.controllers)),
      auditLog,
      start,
      // A graceful stop would wait a minute for open watches.
      async stop() {
        await child.kill();
      },
    };
  });
}
