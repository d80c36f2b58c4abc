import { randomUUID } from 'node:crypto';
import type { Child } from './child.ts';
import { freePort, LOOPBACK, retryingTakenPorts } from './ports.ts';
import { programPath } from './programs.js';
import type { Sandbox } from './sandbox.ts';

export interface RedisOptions {
  program?: 'redis-server' | 'valkey-server';
  /** Random unless given; empty for none. */
  password?: string;
  /** The text of a configuration file. Sentinel needs one. */
  config?: string;
  /** These come last, so they override the defaults. */
  args?: string[] | ((port: number) => string[]);
}

interface RedisServer {
  port: number;
  password: string;
  /** With the password. */
  url: string;
  /** Its working folder, where SAVE writes dump.rdb. */
  folder: string;
  child: Child;
  kill(): Promise<void>;
  /** Kills it if it runs, and starts it on the same port: empty, unless a dump was saved and `keepDump` is set. */
  restart(options?: { keepDump?: boolean }): Promise<void>;
}

export function startRedis(sandbox: Sandbox, options: RedisOptions = {}): Promise<RedisServer> {
  const { program = 'redis-server', password = randomUUID(), config, args = [] } = options;
  return retryingTakenPorts(async () => {
    const port = await freePort();
    const configFile = config === undefined ? [] : [sandbox.writeFile(`redis-${port}.conf`, config)];
    const launch = async (folder: string) => {
      const settings = { bind: LOOPBACK, port, dir: folder, save: '', requirepass: password };
      const child = sandbox.spawn(`redis-${port}`, programPath(program), [
        ...configFile,
        ...Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
        ...(typeof args === 'function' ? args(port) : args),
      ]);
      await child.untilOutput(/Ready to accept connections|Sentinel ID is/);
      return { child, folder };
    };
    const server: RedisServer = {
      port,
      password,
      url: `redis://${password && `:${encodeURIComponent(password)}@`}${LOOPBACK}:${port}`,
      ...(await launch(sandbox.makeFolder('redis'))),
      async kill() {
        await server.child.kill();
      },
      async restart({ keepDump = false } = {}) {
        await server.kill();
        Object.assign(server, await launch(keepDump ? server.folder : sandbox.makeFolder('redis')));
      },
    };
    return server;
  });
}
