import type { Registry } from 'prom-client';
import type { KubeClient } from '../shared/kube/client.ts';
import type { RedisClient } from '../shared/redis/connect.ts';
import type { TransportMetrics } from '../shared/redis/metrics.ts';
import type { Logger } from '../shared/telemetry/logger.ts';
import type { HubKeys } from '../shared/wire/keys.ts';
import type { HubSecret } from './hub-secret.ts';
import type { HubController, HubOptions } from './options.ts';

/** What every part of the hub works with. */
export interface HubContext {
  id: string;
  namespace: string;
  options: HubOptions;
  controllers: ReadonlySet<HubController>;
  secret: HubSecret;
  /** For reads. */
  client: KubeClient;
  /** For writes, which it refuses once this replica has stopped leading. */
  writer: KubeClient;
  redis: RedisClient;
  keys: HubKeys;
  transport: TransportMetrics;
  registry: Registry;
  log: Logger;
  role: Role;
}

/** Every replica watches, renders and reads reports. Only the leader writes, and only once it has caught up. */
interface Role {
  readonly leading: boolean;
  assertLeading(): void;
}
