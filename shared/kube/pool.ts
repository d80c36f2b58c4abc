import { createSecureContext } from 'node:tls';
import { type Dispatcher, Pool, ProxyAgent } from 'undici';
import type { Connection, Credentials } from './connection.ts';

/**
 * Kept-alive HTTP/1.1 connections to one API server. Unlike HTTP/2, a request that is given up takes its connection
 * with it, so one dead connection never holds up the others. Their number is not limited: watches would use them up.
 */
export class ConnectionPool {
  readonly #connection: Connection;
  readonly #retiring = new Set<Dispatcher>();
  #current?: { dispatcher: Dispatcher; credentials: Credentials };

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** A connection presents its certificate only once, so rotated certificates need new connections. */
  dispatcherFor(credentials: Credentials): Dispatcher {
    const current = this.#current;
    if (current && sameCertificates(current.credentials, credentials)) return current.dispatcher;
    this.#current = { dispatcher: this.#open(credentials), credentials };
    if (current) {
      const forget = () => this.#retiring.delete(current.dispatcher);
      this.#retiring.add(current.dispatcher);
      current.dispatcher.close().then(forget, forget);
    }
    return this.#current.dispatcher;
  }

  async close(): Promise<void> {
    const dispatchers = [...this.#retiring, ...(this.#current ? [this.#current.dispatcher] : [])];
    await Promise.all(dispatchers.map((dispatcher) => dispatcher.destroy()));
  }

  #open({ ca, cert, key }: Credentials): Dispatcher {
    const { server, proxyUrl, context } = this.#connection;
    const tls = {
      // One context for all connections; otherwise each would parse the certificates again.
      secureContext: createSecureContext({ ca, cert, key }),
      servername: context.cluster.tlsServerName || undefined,
      rejectUnauthorized: !context.cluster.skipTLSVerify,
      allowH2: false,
      // A quiet watch learns only from TCP that its peer has gone.
      keepAliveInitialDelay: 15_000,
    };
    // The API server closes idle connections after 90 s. Requests bring their own deadlines.
    const options = { allowH2: false, keepAliveTimeout: 50_000, headersTimeout: 0, bodyTimeout: 0 };
    return proxyUrl
      ? new ProxyAgent({ ...options, uri: proxyUrl, requestTls: tls })
      : new Pool(server.origin, { ...options, connect: tls });
  }
}

export function sameCertificates(a: Credentials, b: Credentials): boolean {
  return a.ca === b.ca && a.cert === b.cert && a.key === b.key;
}
