import { UserError } from '../errors.ts';

export interface RedisHost {
  host: string;
  port: number;
}

export interface RedisAddress {
  topology: 'single' | 'sentinel' | 'cluster';
  tls: boolean;
  hosts: RedisHost[];
  username?: string;
  password?: string;
  db: number;
  /** The name under which Sentinel knows the primary. */
  primary?: string;
}

const URL_PARTS = /^(rediss?)(?:\+(sentinel|cluster))?:\/\/(?:(.*)@)?([^/@?]+)(?:\/([^?]*))?$/;
const HOST = /^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/;
const FORMS = 'redis://HOST:PORT/DB, redis+sentinel://HOST,HOST/PRIMARY or redis+cluster://HOST,HOST (rediss for TLS)';

/** Errors never quote the URL, which may hold a password. */
export function parseRedisUrl(url: string): RedisAddress {
  const invalid = (why: string) => new UserError(`not a Redis URL (${why}); use ${FORMS}`);
  const [, scheme, variant, userInfo, hostList, path = ''] = URL_PARTS.exec(url) ?? [];
  if (!hostList) throw invalid('unknown form');
  const topology = variant === 'sentinel' || variant === 'cluster' ? variant : 'single';
  const hosts = hostList.split(',').map((text) => {
    const [, ipv6, name, port = topology === 'sentinel' ? '26379' : '6379'] = HOST.exec(text) ?? [];
    const host = ipv6 ?? name;
    if (!host || Number(port) < 1 || Number(port) > 65_535) throw invalid('bad host or port');
    return { host, port: Number(port) };
  });
  if (topology === 'single' && hosts.length > 1) throw invalid('several hosts');
  const segments = path.split('/').filter(Boolean);
  const primary = topology === 'sentinel' ? segments.shift() : undefined;
  if (topology === 'sentinel' && !primary) throw invalid('no name of a primary');
  const db = segments.join('/') || '0';
  if (!/^\d+$/.test(db) || (topology === 'cluster' && db !== '0')) throw invalid('bad database number');
  const [, username, password] = /^([^:]*)(?::(.*))?$/.exec(userInfo ?? '') ?? [];
  // Some tools read this as a password and others as a user.
  if (username && password === undefined) throw invalid('no colon before the password');
  try {
    const decoded = (text?: string) => (text ? decodeURIComponent(text) : undefined);
    const login = { username: decoded(username), password: decoded(password) };
    return { topology, tls: scheme === 'rediss', hosts, db: Number(db), primary, ...login };
  } catch {
    throw invalid('bad percent-encoding in the user or password');
  }
}

export function withoutLogin(url: string): string {
  return url.replace(/:\/\/.*@/, '://');
}
