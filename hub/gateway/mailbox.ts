// Does in Redis, for one cluster, what its agent would do there itself over direct Redis. So the hub reads and writes
// the same keys for both kinds of agent.
import { UserError } from '../../shared/errors.ts';
import { ProtocolError } from '../../shared/gateway/frames.ts';
import type { Answer, AnswerOf, Request } from '../../shared/gateway/protocol.ts';
import type { RedisClient } from '../../shared/redis/connect.ts';
import { ENVELOPE_OVERHEAD } from '../../shared/wire/envelope.ts';
import { type ClusterKeys, HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import { MAX_REPORTS, MESSAGES, type MessageKind, PREVIEW_ANSWER_LIFETIME_MS } from '../../shared/wire/messages.ts';
import { encodeNotification, HELLO_FIELD } from '../../shared/wire/notification.ts';
import type { FleetReads } from './fleet-reads.ts';
import { COST } from './limits.ts';
import { CHANGE_REPORTS } from './report-quota.ts';

export type MailboxRequest = Exclude<Request, { op: 'challenge' | 'login' | 'enrol' | 'jobs' }>;

export class OverQuota extends UserError {}

interface MailboxOptions {
  redis: RedisClient;
  fleet: FleetReads;
  keys: ClusterKeys;
  storedBytes: number;
  spend: (cost: number) => void;
}

const found = (envelope: Buffer | null) => ({ parts: envelope ? [envelope] : [] });

function envelopeOf(kind: MessageKind, part: Buffer | undefined): Buffer {
  if (!part?.length) throw new ProtocolError(`a ${kind} is missing`);
  if (part.length > MESSAGES[kind].maxBytes + ENVELOPE_OVERHEAD) throw new ProtocolError(`a ${kind} is too large`);
  return part;
}

/** One for each connection. */
export class Mailbox {
  readonly #options: MailboxOptions;
  /** The size of the cluster's reports, once this connection has counted them. */
  #stored: number | undefined;

  constructor(options: MailboxOptions) {
    this.#options = options;
  }

  async serve(request: MailboxRequest): Promise<Answer> {
    const { redis, fleet, keys, spend } = this.#options;
    switch (request.op) {
      case 'nonce':
        return { nonce: (await fleet.nonce()) ?? undefined };
      case 'hello':
        spend(COST.hello);
        await this.#notify(HELLO_FIELD, envelopeOf('hello', request.parts[0]));
        return {};
      case 'helloAnswer':
        return found(await redis.getBuffer(keys.accept(request.attempt)));
      case 'records': {
        const records = await redis.hgetallBuffer(keys.records);
        return { bundles: this.#counted(Object.keys(records)), parts: Object.values(records) };
      }
      case 'record':
        return found(await redis.hgetBuffer(keys.records, request.bundle));
      case 'blobs':
        return this.#blobs(request);
      case 'report':
        return this.#report(request);
      case 'reported':
        return { bundles: this.#counted(await redis.hkeys(keys.reports)).filter((field) => field !== HEARTBEAT_FIELD) };
      case 'dropReports':
        await this.#changeReports(request.bundles.map((bundle) => [bundle, Buffer.alloc(0)]));
        return {};
      case 'heartbeat':
        return this.#heartbeat(envelopeOf('heartbeat', request.parts[0]));
      case 'lastHeartbeat':
        return found(await redis.hgetBuffer(keys.reports, HEARTBEAT_FIELD));
      case 'previewRequest':
        return found(await redis.getBuffer(keys.previewRequest(request.id)));
      case 'answerPreview':
        return this.#answerPreview(request.id, envelopeOf('previewAnswer', request.parts[0]));
    }
  }

  #counted<T>(items: T[]): T[] {
    this.#options.spend(items.length * COST.item);
    return items;
  }

  async #blobs({ ranges }: Extract<Request, { op: 'blobs' }>): Promise<AnswerOf<'blobs'>> {
    const blobs = await Promise.all(this.#counted(ranges).map((range) => this.#options.fleet.blob(range)));
    return { blobSizes: blobs.map(([size]) => size), parts: blobs.map(([, bytes]) => bytes) };
  }

  async #report({ bundles, parts, notify }: Extract<Request, { op: 'report' }>): Promise<AnswerOf<'report'>> {
    const reports = bundles.map((bundle, at): [string, Buffer] => [bundle, envelopeOf('report', parts[at])]);
    await this.#changeReports(reports);
    if (notify) await Promise.all(reports.map(([bundle, envelope]) => this.#notify(bundle, envelope)));
    return {};
  }

  async #heartbeat(envelope: Buffer): Promise<AnswerOf<'heartbeat'>> {
    const { redis, keys, spend } = this.#options;
    if (this.#stored === undefined) await this.#changeReports([]);
    // A heartbeat can make the hub read every report.
    spend((this.#stored ?? 0) * COST.byte);
    const added = await redis.hset(keys.reports, HEARTBEAT_FIELD, envelope);
    await this.#notify(HEARTBEAT_FIELD, envelope);
    return { replaced: added === 0 };
  }

  /** Only what the hub has asked for is stored, so an agent cannot fill Redis with answers. */
  async #answerPreview(id: string, envelope: Buffer): Promise<AnswerOf<'answerPreview'>> {
    const { redis, keys } = this.#options;
    if (await redis.exists(keys.previewRequest(id)))
      await redis.set(keys.previewAnswer(id), envelope, 'PX', PREVIEW_ANSWER_LIFETIME_MS);
    return {};
  }

  /** An empty envelope removes the report. */
  async #changeReports(changes: [bundle: string, envelope: Buffer][]): Promise<void> {
    const { redis, keys, storedBytes, spend } = this.#options;
    const recount = Number(this.#stored === undefined);
    const args = [keys.reports, keys.reportBytes, storedBytes, MAX_REPORTS, recount, ...changes.flat()];
    const [refused, stored, counted] = (await redis.eval(CHANGE_REPORTS, 2, ...args)) as [number, number, number];
    this.#stored = stored;
    spend((changes.length + counted) * COST.item);
    if (refused > 0) {
      throw new OverQuota(
        `this cluster's reports would take more than the gateway's --gateway-max-stored-mib, or number more than ${MAX_REPORTS}`,
      );
    }
  }

  #notify(field: string, envelope: Buffer): Promise<unknown> {
    const { redis, keys, spend } = this.#options;
    spend(COST.notification);
    return redis.spublish(keys.notifications, encodeNotification(field, envelope));
  }
}
