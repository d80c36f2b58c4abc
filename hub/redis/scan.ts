import { primariesOf, type RedisClient } from '../../shared/redis/connect.ts';

/** The prefix holds no pattern characters: every name in it is escaped. */
export async function keysUnder(redis: RedisClient, prefix: string): Promise<string[]> {
  const keys: string[] = [];
  for (const server of primariesOf(redis)) {
    for await (const page of server.scanStream({ match: `${prefix}*`, count: 2000 })) keys.push(...(page as string[]));
  }
  return keys;
}
