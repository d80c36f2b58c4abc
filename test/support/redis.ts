import { type RedisOptions as ClientOptions, Redis } from 'ioredis';
import { type RedisOptions, startRedis } from '../../cli/local/redis.ts';
import { sandbox } from './sandbox.ts';

/** A client that is closed with the test file, and reconnects quietly when its server restarts. */
export function redisClient(url: string, options: ClientOptions = {}): Redis {
  const client = new Redis(url, { lazyConnect: true, maxRetriesPerRequest: null, retryStrategy: () => 50, ...options });
  client.on('error', () => {});
  sandbox().defer(() => client.disconnect());
  return client;
}

export type TestRedis = Awaited<ReturnType<typeof startTestRedis>>;

/** A Redis of this file's own, with an administrator's client. */
export async function startTestRedis(options?: RedisOptions) {
  const server = await startRedis(sandbox(), options);
  return Object.assign(server, { client: redisClient(server.url) });
}
