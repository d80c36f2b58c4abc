import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Registry } from 'prom-client';
import { messageOf, UserError } from '../errors.ts';
import type { ListenAddress } from './flags.ts';

interface ProbeServer {
  /** `host:port`, with the port that was really bound. */
  address: string;
  close(): void;
}

const PLAIN_TEXT = 'text/plain; charset=utf-8';

/** Serves /metrics, /readyz, which names each problem in a 503, and /healthz, which shows only that the process answers. */
export async function serveProbes(
  { host, port }: ListenAddress,
  registry: Registry,
  problems: () => string[],
): Promise<ProbeServer> {
  async function answer(path: string | undefined): Promise<[status: number, type: string, body: string]> {
    if (path === '/metrics') return [200, registry.contentType, await registry.metrics()];
    if (path !== '/healthz' && path !== '/readyz') return [404, PLAIN_TEXT, 'try /healthz, /readyz or /metrics\n'];
    const found = path === '/readyz' ? problems() : [];
    return found.length > 0 ? [503, PLAIN_TEXT, `${found.join('\n')}\n`] : [200, PLAIN_TEXT, 'ok\n'];
  }

  const server = createServer((request, response) => {
    const send = (status: number, type: string, body: string) =>
      response.writeHead(status, { 'content-type': type, 'x-content-type-options': 'nosniff' }).end(body);
    answer(request.url?.split('?')[0]).then(
      (parts) => send(...parts),
      (error: unknown) => send(500, PLAIN_TEXT, `${messageOf(error)}\n`),
    );
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new UserError(`cannot use --metrics-listen: ${messageOf(error)}`);
  });
  const bound = server.address() as AddressInfo;
  return {
    address: `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    close: () => server.close().closeAllConnections(),
  };
}
