import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { messageOf, UserError } from '../errors.ts';
import type { KubeContext, UserConfig } from './context.ts';
import { type ExecCredential, runExecPlugin } from './exec-plugin.ts';
import { proxyFromEnvironment } from './proxy.ts';

export interface Credentials {
  /** The value of the Authorization header. */
  authorization?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

const REREAD_FILES_MS = 10_000;
const EXPIRY_MARGIN_MS = 10_000;

/**
 * Where an API server is, and who we are there. Credentials are worked out once, and again when they may have changed;
 * the client library would read files on every request, and run an exec plugin once for each concurrent one.
 */
export class Connection {
  readonly server: URL;
  /** The context's or the pod's, if any. */
  readonly namespace?: string;
  readonly inCluster: boolean;
  readonly proxyUrl?: string;
  readonly context: KubeContext;
  readonly #env: NodeJS.ProcessEnv;
  #current?: Credentials;
  #validUntil = 0;
  #loading?: Promise<Credentials>;
  #issued?: { credential: ExecCredential; validUntil: number };

  constructor(context: KubeContext, { inCluster = false, env = process.env } = {}) {
    const { server, proxyUrl } = context.cluster;
    const url = URL.parse(server.includes('://') ? server : `https://${server}`);
    if (!url || !/^https?:$/.test(url.protocol)) throw new UserError(`the API server address "${server}" is not a URL`);
    this.server = url;
    this.context = context;
    this.namespace = context.namespace;
    this.inCluster = inCluster;
    this.proxyUrl = proxyUrl || proxyFromEnvironment(url, env);
    if (this.proxyUrl && !/^(https?|socks5):$/.test(URL.parse(this.proxyUrl)?.protocol ?? '')) {
      throw new UserError('the proxy for the API server must be an http, https or socks5 URL');
    }
    this.#env = env;
  }

  /** Concurrent callers share one load, so a plugin runs once. */
  async credentials(): Promise<Credentials> {
    if (this.#current && Date.now() < this.#validUntil) return this.#current;
    this.#loading ??= this.#load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  /** Says that the server refused these credentials, so that the next request loads them afresh. */
  refused(credentials: Credentials): void {
    if (credentials !== this.#current) return;
    this.#validUntil = 0;
    this.#issued = undefined;
  }

  async bearerToken(): Promise<string | undefined> {
    return /^Bearer (.+)$/.exec((await this.credentials()).authorization ?? '')?.[1];
  }

  async #load(): Promise<Credentials> {
    try {
      this.#current = await this.#read();
    } catch (error) {
      // Files are missing or mismatched for a moment while they are rotated; what we had may well still work.
      if (!this.#current || this.context.user.exec) throw error;
    }
    this.#validUntil = Math.min(Date.now() + REREAD_FILES_MS, this.#issued?.validUntil ?? Infinity);
    return this.#current;
  }

  async #read(): Promise<Credentials> {
    const { cluster, user } = this.context;
    const ca = await inlineOrFile(cluster.caData, cluster.caFile);
    const authorization = await staticAuthorization(user);
    const issued = authorization ? undefined : await this.#fromPlugin(ca);
    const cert = issued?.clientCertificateData ?? (await inlineOrFile(user.certData, user.certFile));
    const key = issued?.clientKeyData ?? (await inlineOrFile(user.keyData, user.keyFile));
    if (cert !== this.#current?.cert || key !== this.#current?.key) checkKeyPair(cert, key);
    return { authorization: issued?.token ? `Bearer ${issued.token.trim()}` : authorization, ca, cert, key };
  }

  async #fromPlugin(ca: string | undefined): Promise<ExecCredential | undefined> {
    const { cluster, user } = this.context;
    if (!user.exec) return undefined;
    if (this.#issued && Date.now() < this.#issued.validUntil) return this.#issued.credential;
    const credential = await runExecPlugin(user.exec, cluster, ca, this.#env);
    const expiry = Date.parse(credential.expirationTimestamp ?? '');
    const margin = Math.min(EXPIRY_MARGIN_MS, (expiry - Date.now()) / 2);
    this.#issued = { credential, validUntil: Number.isNaN(expiry) ? Infinity : expiry - margin };
    return credential;
  }
}

async function readCredentialFile(path: string): Promise<string> {
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UserError(`cannot read a Kubernetes credential: ${messageOf(error)}`);
  });
  if (!text.trim()) throw new UserError(`the Kubernetes credential ${path} is empty`);
  return text;
}

async function inlineOrFile(base64: string | undefined, path: string | undefined): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return path ? readCredentialFile(path) : undefined;
}

async function staticAuthorization(user: UserConfig): Promise<string | undefined> {
  const provider = user.authProvider;
  const token = user.tokenFile
    ? await readCredentialFile(user.tokenFile)
    : user.token || provider?.config?.['id-token'];
  if (token) return `Bearer ${token.trim()}`;
  if (provider)
    throw new UserError(`the kubeconfig's auth-provider ${provider.name} is not supported; use an exec plugin`);
  return user.username
    ? `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`
    : undefined;
}

function checkKeyPair(cert: string | undefined, key: string | undefined): void {
  if (!cert !== !key) throw new UserError('the kubeconfig must give a client certificate and its key together');
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new UserError(`the kubeconfig's client certificate and key cannot be used: ${messageOf(error)}`);
  }
}
