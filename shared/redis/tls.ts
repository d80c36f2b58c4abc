import { readFileSync } from 'node:fs';
import { messageOf, UserError } from '../errors.ts';
import type { RedisTls } from './connect.ts';

export function readFlagFile(flag: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new UserError(`cannot read ${flag}: ${messageOf(error)}`);
  }
}

export function readRedisTls(files: { redisCaFile?: string; redisCertFile?: string; redisKeyFile?: string }): RedisTls {
  const { redisCaFile, redisCertFile, redisKeyFile } = files;
  if (!redisCertFile !== !redisKeyFile) throw new UserError('--redis-cert-file and --redis-key-file go together');
  return {
    ...(redisCaFile && { ca: readFlagFile('--redis-ca-file', redisCaFile) }),
    ...(redisCertFile && { cert: readFlagFile('--redis-cert-file', redisCertFile) }),
    ...(redisKeyFile && { key: readFlagFile('--redis-key-file', redisKeyFile) }),
  };
}
