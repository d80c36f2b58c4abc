import { crc32 } from 'node:zlib';
import { Counter } from 'prom-client';
import { messageOf } from '../../shared/errors.ts';
import { NewerFormat } from '../../shared/formats.ts';
import { keyIdOf } from '../../shared/wire/envelope.ts';
import { type Job, MAX_JOB_BLOBS } from '../../shared/wire/messages.ts';
import { compareSequences } from '../../shared/wire/sequence.ts';
import type { ClusterLink, Published } from '../clusters/link.ts';
import type { HubContext } from '../context.ts';
import type { BlobStore, Sent } from './blob-store.ts';
import type { PackedContent } from './content.ts';
import type { Jobs } from './jobs.ts';
import type { Order } from './order.ts';
import type { Sequencer } from './sequencer.ts';

/** Agents start on one chunk while the next is being sealed. */
const CHUNK = 250;

export type Delivery = readonly [link: ClusterLink, order: Order];

export function sealRecord(link: ClusterLink, bundle: string, published: Published): Buffer | undefined {
  const { content: _, ...record } = published.order;
  const envelope = link.channel?.seal('record', bundle, { ...record, sequence: published.sequence });
  published.checksum = envelope && crc32(envelope);
  return envelope;
}

/** A record of a newer release is noted, so that nothing overwrites it. Any other that does not open is as good as absent. */
export function openRecord(link: ClusterLink, bundle: string, envelope: Buffer): Published | undefined {
  link.newerRecords.delete(bundle);
  try {
    const known = link.records.get(bundle);
    const checksum = crc32(envelope);
    if (known?.checksum === checksum && keyIdOf(envelope) === link.channel?.keyId) return known;
    const record = link.channel?.open('record', bundle, envelope);
    if (!record) return undefined;
    const { sequence, ...order } = record;
    return { order, sequence, checksum };
  } catch (error) {
    if (error instanceof NewerFormat) link.newerRecords.set(bundle, messageOf(error));
    return undefined;
  }
}

/** Sends a bundle's orders to the clusters that do not have them yet. */
export class Publisher {
  readonly #hub: HubContext;
  readonly #blobs: BlobStore;
  readonly #jobs: Jobs;
  readonly #sequencer: Sequencer;
  readonly #published: Counter;

  constructor(hub: HubContext, blobs: BlobStore, jobs: Jobs, sequencer: Sequencer) {
    this.#hub = hub;
    this.#blobs = blobs;
    this.#jobs = jobs;
    this.#sequencer = sequencer;
    this.#published = new Counter({
      name: 'spokesync_records_published_total',
      help: 'New records sent to clusters.',
      registers: [hub.registry],
    });
  }

  /** The deliveries whose record is missing, says something else, or would be refused as old. */
  due(bundle: string, deliveries: readonly Delivery[]): Delivery[] {
    return deliveries.filter(([link, order]) => {
      if (!link.loaded || !link.channel || link.newerRecords.has(bundle)) return false;
      const record = link.records.get(bundle);
      if (record?.order.digest !== order.digest || record.lacksBlobs) return true;
      // The same order, but with its content at hand, in case Redis loses it.
      if (order.content && record.order.content !== order.content) record.order = order;
      const mark = link.markAhead(bundle);
      return mark !== undefined && this.#sequencer.canPass(mark);
    });
  }

  async publish(bundle: string, due: readonly Delivery[], changedAt: number): Promise<void> {
    const { redis, role, transport } = this.#hub;
    const marks = due.flatMap(([link]) => [link.records.get(bundle)?.sequence, link.markAhead(bundle)]);
    const highest = marks.reduce(
      (a, b) => (b && this.#sequencer.canPass(b) && (!a || compareSequences(b, a) > 0) ? b : a),
      undefined,
    );
    if (highest) await this.#sequencer.pass(highest);

    const jobs = new Map<PackedContent | undefined, Job>();
    let sent: Sent | undefined;
    for (const content of new Set(due.flatMap(([, order]) => order.content ?? []))) {
      await sent?.acknowledged;
      sent = await this.#blobs.send(content);
      jobs.set(content, { bundle, blobs: [...new Set([...sent.names, content.index.name])].slice(-MAX_JOB_BLOBS) });
    }

    for (let start = 0; start < due.length; start += CHUNK) {
      role.assertLeading();
      const records: Published[] = [];
      const markUnsent = (error: unknown) => {
        for (const record of records) record.lacksBlobs = true;
        throw error;
      };
      const writes: Promise<unknown>[] = sent ? [sent.acknowledged.catch(markUnsent)] : [];
      for (const [link, order] of due.slice(start, start + CHUNK)) {
        const record = { order, sequence: this.#sequencer.next(), checksum: undefined, sentAt: changedAt };
        const envelope = sealRecord(link, bundle, record);
        if (!envelope) continue;
        const last = link.records.get(bundle);
        const isRetry = last?.lacksBlobs && last.order.digest === order.digest;
        if (!isRetry) this.#published.inc();
        // Noted before it is written: if the write fails, the audit finds the difference and mends it.
        link.records.set(bundle, record);
        records.push(record);
        const job = jobs.get(order.content) ?? { bundle };
        writes.push(redis.hset(link.keys.records, bundle, envelope), this.#jobs.add(link, job));
      }
      await transport.timed('publish', Promise.all(writes));
    }
  }

  /** For a replica that does not publish: learns what the leader has. */
  async reread(bundle: string, links: readonly ClusterLink[]): Promise<void> {
    const { redis, transport } = this.#hub;
    const reads = links.map(async (link) => {
      const envelope = await redis.hgetBuffer(link.keys.records, bundle);
      const record = envelope && openRecord(link, bundle, envelope);
      if (record) link.records.set(bundle, record);
      else link.records.delete(bundle);
    });
    await transport.timed('read_record', Promise.all(reads));
  }
}
