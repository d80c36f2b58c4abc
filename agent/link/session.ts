import type { RedisClient } from '../../shared/redis/connect.ts';
import type { TransportMetrics } from '../../shared/redis/metrics.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import type { Channel } from '../../shared/wire/channel.ts';
import type { ClusterKeys, HubKeys } from '../../shared/wire/keys.ts';

/** One connection to Redis under one set of credentials. */
export interface Line {
  redis: RedisClient;
  channel: Channel;
  hub: HubKeys;
  keys: ClusterKeys;
  metrics: TransportMetrics;
  log: Logger;
}

/** A line on which the hub has accepted this agent. */
export interface Session extends Line {
  id: number;
  heartbeatMs: number;
  reconnectSpreadMs: number;
}
