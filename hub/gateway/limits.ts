import { MIB } from '../../shared/bytes.ts';
import { RateLimiter } from '../../shared/kube/rate-limiter.ts';

/** What one cluster may take from one replica, over all its connections. */
export interface Limits {
  /** In units of `COST` a second. Four seconds' worth may be used at once. */
  rate: number;
  /** Of reports in Redis. */
  storedBytes: number;
  /** Of requests that are arriving or being served. It holds the largest message, a preview's answer, with room to spare. */
  inputBytes: number;
  /** Of answers that the agent has not taken yet. */
  unreadBytes: number;
}

export const DEFAULT_LIMITS: Limits = { rate: 500, storedBytes: 32 * MIB, inputBytes: 24 * MIB, unreadBytes: 16 * MIB };

/** Another connection replaces the oldest, which is most likely dead. */
export const CONNECTIONS_PER_CLUSTER = 4;
export const REDIS_REQUESTS_PER_CLUSTER = 4;

/**
 * For connections that have not logged in, from the first packet on. There is room for one more for each cluster: a fleet
 * that comes back all at once would otherwise push itself out, before any of it had logged in.
 */
export const BEFORE_LOGIN = { connections: 1024, ms: 10_000, frames: 8, frameBytes: 4096 };

/** For each replica and token. Four seconds' worth may come at once. */
export const ENROLMENTS_PER_SECOND = 25;

/** Roughly in proportion to the work that each causes in the gateway, Redis and the hub. */
export const COST = {
  frame: 1,
  login: 20,
  hello: 25,
  /** Each blob, report or record that a request touches. */
  item: 0.05,
  notification: 0.25,
  byte: 1 / (64 * 1024),
};

/** A cluster that has spent more than its rate is made to wait, never refused. */
export class Budget {
  readonly #bucket: RateLimiter;

  constructor(rate: number) {
    this.#bucket = new RateLimiter(rate, rate * 4);
  }

  /** Returns the milliseconds until the cluster is out of debt. */
  spend(cost: number): number {
    return this.#bucket.reserve(performance.now(), cost);
  }
}
