import { messageOf } from '../../shared/errors.ts';
import { NewerFormat } from '../../shared/formats.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { steadyNow } from '../../shared/time.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { keyIdOf } from '../../shared/wire/envelope.ts';
import { type KeyOffer, sealOffer } from '../../shared/wire/key-offer.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import type { Message } from '../../shared/wire/messages.ts';
import type { Role } from '../common/role.ts';
import type { RecordStore } from '../delivery/record-store.ts';
import type { Resync } from '../delivery/resync.ts';
import type { LivenessNonces } from '../observed/liveness-nonces.ts';
import { HEARTBEATS_PER_TIMEOUT, type Observed } from '../observed/observed.ts';
import type { HubRedis } from '../redis/connection.ts';
import { type Access, loginsOf, loginToOffer } from '../registry/access.ts';
import type { Cluster, Clusters } from '../registry/cluster.ts';
import type { Credentials } from './credentials.ts';

const ACCEPT_LIFETIME_MS = 30_000;
/** A refused agent asks again every 10 s; when it has stopped, the notice goes. */
const REJECTION_LIFETIME_MS = 60_000;
const MAX_WAITING_HELLOS = 8;
const RECONNECT_SPREAD_MS_PER_CLUSTER = 5;

interface Hello extends Message<'hello'> {
  channel: Channel;
}

interface ContactOptions {
  hubId: string;
  redis: HubRedis;
  clusters: Clusters;
  credentials: Credentials;
  observed: Observed;
  nonces: LivenessNonces;
  store: Pick<RecordStore, 'prepareQueue'>;
  resync: Pick<Resync, 'request' | 'withdrawNews'>;
  role: Role;
  agentTimeout: number;
  log: Logger;
}

interface ContactState {
  /** By attempt. */
  waiting: Map<string, Hello>;
  accepted?: string;
  /** The id of the newest key when contact was last accepted. */
  newestKeyId?: string;
  rejection?: { message: string; until: number };
}

/** Answers agents that ask for contact: pins the cluster's identity at the first, and refuses any other cluster. */
export class Contact {
  readonly #options: ContactOptions;
  readonly #states = new Map<string, ContactState>();

  constructor(options: ContactOptions) {
    this.#options = options;
  }

  /** Returns whether the hello is genuine and recent, and so now waits for `answer`. */
  hear(cluster: Cluster, envelope: Buffer): boolean {
    const hello = this.#open(cluster, envelope);
    if (!hello) return false;
    const state = this.#states.get(cluster.name) ?? { waiting: new Map() };
    this.#states.set(cluster.name, state);
    if (state.waiting.size < MAX_WAITING_HELLOS) state.waiting.set(hello.attempt, hello);
    return true;
  }

  async answer(name: string): Promise<void> {
    const state = this.#states.get(name);
    if (!state) return;
    const hellos = [...state.waiting.values()];
    state.waiting.clear();
    for (const hello of hellos) if (hello.attempt !== state.accepted) await this.#answer(name, state, hello);
  }

  /** The last contact from the wrong cluster, while it is recent and the cluster has an identity to defend. */
  rejectionOf({ name, identity }: Cluster): { message: string; remainingMs: number } | undefined {
    const state = this.#states.get(name);
    if (!state?.rejection) return undefined;
    const remainingMs = state.rejection.until - steadyNow();
    if (remainingMs > 0 && identity !== undefined) return { message: state.rejection.message, remainingMs };
    state.rejection = undefined;
    return undefined;
  }

  /** Whether there is a new key for the agent that its last contact did not bring. */
  owesOffer({ name, access }: Cluster): boolean {
    const login = access && loginToOffer(access);
    return login !== undefined && login.keyId !== this.#states.get(name)?.newestKeyId;
  }

  forget(name: string): void {
    this.#states.delete(name);
  }

  /**
   * Ends a session that this hub cannot follow, as after a restore or a change of spec.identity. An agent that finds its
   * heartbeat gone makes contact again, and is then accepted or told why not.
   */
  async endForeignSession({ name, keys }: Cluster): Promise<void> {
    const { redis, clusters, role } = this.#options;
    const heartbeat = await redis.client.hgetBuffer(keys.reports, HEARTBEAT_FIELD);
    if (!heartbeat) return;
    try {
      if (clusters.get(name)?.channel?.open('heartbeat', '', heartbeat)) return;
    } catch (error) {
      if (error instanceof NewerFormat) return;
    }
    role.assertLeading();
    await redis.client.hdel(keys.reports, HEARTBEAT_FIELD);
  }

  #open({ name, access }: Cluster, envelope: Buffer): Hello | undefined {
    const { hubId, nonces, agentTimeout, redis, log } = this.#options;
    const login = access && loginsOf(access).find(({ keyId }) => keyId === keyIdOf(envelope));
    if (!login) return undefined;
    const channel = new Channel({ ...login, hubId, cluster: name, identity: '' });
    try {
      const hello = channel.open('hello', '', envelope);
      const ageMs = nonces.read(hello.nonce)?.ageMs ?? Infinity;
      return ageMs < agentTimeout ? { ...hello, channel } : undefined;
    } catch (error) {
      redis.metrics.refused(error as Error);
      log.warn({ cluster: name }, messageOf(error));
      return undefined;
    }
  }

  async #answer(name: string, state: ContactState, hello: Hello): Promise<void> {
    const { clusters, credentials, observed, resync, store, redis, agentTimeout, log } = this.#options;
    const cluster = clusters.get(name);
    if (!cluster?.access) return;
    const verdict = judgeHello(cluster, cluster.access, hello);
    let session = 0;
    let offer: KeyOffer | undefined;
    if ('access' in verdict) {
      // The identity is pinned for good before anything is sealed for it.
      await credentials.save(cluster, verdict.access);
      await resync.withdrawNews(clusters.get(name) ?? cluster);
      session = observed.beginSession(clusters.get(name) ?? cluster);
      state.newestKeyId = verdict.access.current.keyId;
      const login = loginToOffer(verdict.access);
      if (login && hello.publicKey) offer = sealOffer(hello.publicKey, login);
      resync.request(name);
    } else {
      redis.metrics.refused('identity');
      if (state.rejection?.message !== verdict.refusal)
        log.warn({ cluster: name }, `contact refused: ${verdict.refusal}`);
      state.rejection = { message: verdict.refusal, until: steadyNow() + REJECTION_LIFETIME_MS };
    }
    const heartbeatMs = Math.ceil(agentTimeout / HEARTBEATS_PER_TIMEOUT);
    const accept = hello.channel.seal('accept', hello.attempt, {
      session,
      heartbeatMs,
      reconnectSpreadMs: Math.min(heartbeatMs, clusters.all().length * RECONNECT_SPREAD_MS_PER_CLUSTER),
      refusal: 'refusal' in verdict ? verdict.refusal : undefined,
      offer,
    });
    await Promise.all([
      redis.client.set(cluster.keys.accept(hello.attempt), accept, 'PX', ACCEPT_LIFETIME_MS),
      store.prepareQueue(cluster),
    ]);
    if ('access' in verdict) state.accepted = hello.attempt;
  }
}

/** Either why contact is refused, or the cluster's access once it is accepted. */
export function judgeHello(
  { name, identity: expected }: Pick<Cluster, 'name' | 'identity'>,
  access: Access,
  { identity, channel: { keyId } }: Pick<Hello, 'identity'> & { channel: Pick<Channel, 'keyId'> },
): { refusal: string } | { access: Access } {
  if (!loginsOf(access).some((login) => login.keyId === keyId))
    return { refusal: 'these credentials have been replaced' };
  if (expected !== undefined && identity !== expected) {
    return {
      refusal: `the credentials of ${name} belong to the cluster with identity ${JSON.stringify(expected)}, but were used in ${JSON.stringify(identity)}; if ${name} was rebuilt, run: spokesync join ${name} --rebind`,
    };
  }
  // Only a hub that has gone back to a backup sees the next key before it has offered it.
  if (keyId === access.next?.keyId) {
    const caughtUp = { current: access.next, previous: undefined, next: undefined, settledAt: undefined };
    return { access: { ...access, ...caughtUp, identity } };
  }
  const previous = keyId === access.current.keyId ? undefined : access.previous;
  return {
    access: identity === access.identity && previous === access.previous ? access : { ...access, identity, previous },
  };
}
