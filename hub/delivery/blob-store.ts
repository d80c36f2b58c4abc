import pLimit from 'p-limit';
import { MIB } from '../../shared/bytes.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';
import { type BlobRef, blobName, decodeIndex, openBlob, sealBlob } from '../../shared/wire/blobs.ts';
import type { Role } from '../common/role.ts';
import type { HubRedis } from '../redis/connection.ts';
import { keysUnder } from '../redis/scan.ts';
import type { Blob, PackedContent } from '../revisions/packer.ts';
import type { DesiredRecord } from './record.ts';

const BATCH_BYTES = 4 * MIB;
const CHECKS_AT_ONCE = 16;

export interface Sent {
  /** The blobs that Redis did not have yet, with the index last. */
  names: string[];
  acknowledged: Promise<void>;
}

/** Stores each blob in Redis once, and collects those that no record leads to. */
export class BlobStore {
  readonly #redis: HubRedis;
  readonly #role: Role;
  readonly #collects: boolean;
  /** Believed to be in Redis. An agent that finds otherwise says so, and the content is stored again. */
  #present = new Set<string>();
  /** Stored since the last collection began: its record may not have been written yet. */
  #recent = new Set<PackedContent>();

  constructor(redis: HubRedis, role: Role, { collects }: { collects: boolean }) {
    this.#redis = redis;
    this.#role = role;
    this.#collects = collects;
  }

  /** Learns what is there already, so that a new leader sends nothing twice. */
  async survey(): Promise<void> {
    for (const name of await this.#storedNames()) this.#present.add(name);
  }

  async forgetMissing(): Promise<void> {
    const stored = new Set(await this.#storedNames());
    this.#present = this.#present.intersection(stored);
  }

  forgetAll(): void {
    this.#present = new Set();
  }

  /** Sound blobs stay as they are: sealing one again would spoil the pieces of it that agents have fetched so far. */
  async forgetDamaged({ index, objects }: PackedContent): Promise<void> {
    const { client: redis, keys } = this.#redis;
    const isSound = async ({ name, ref }: Blob) => {
      const envelope = await redis.getBuffer(keys.blobPrefix + name);
      try {
        return envelope !== null && openBlob(ref, envelope) !== undefined;
      } catch {
        return false;
      }
    };
    await pLimit(CHECKS_AT_ONCE).map([index, ...objects], async (blob) => {
      if (!(await isSound(blob))) this.#present.delete(blob.name);
    });
  }

  async store(content: PackedContent): Promise<void> {
    const { acknowledged } = await this.send(content);
    await acknowledged;
  }

  /**
   * Resolves once a command sent now would find the content in Redis. One server takes commands in order, so there that
   * is before it has answered, and a record can travel with its blobs.
   */
  async send(content: PackedContent): Promise<Sent> {
    if (this.#collects) this.#recent.add(content);
    const present = this.#present;
    const missing = [...content.objects, content.index].filter(({ name }) => !present.has(name));
    if (missing.length === 0) return { names: [], acknowledged: Promise.resolve() };
    const { names, acknowledged: written } = await this.#write(missing, content);
    const acknowledged = written.then(() => {
      for (const name of names) present.add(name);
    });
    // The caller may fail before it gets to wait for this.
    acknowledged.catch(() => undefined);
    if (this.#redis.client.isCluster) await acknowledged;
    return { names, acknowledged };
  }

  /** For a preview. Such blobs expire, and the collector leaves them alone. */
  async storeFor(lifetimeMs: number, content: PackedContent): Promise<void> {
    const { acknowledged } = await this.#write([...content.objects, content.index], content, lifetimeMs);
    await acknowledged;
  }

  /** `records` gives every record that stands; it is called again after the reads, since records change meanwhile. */
  async collect(records: () => Set<DesiredRecord>): Promise<number> {
    const { client: redis, keys } = this.#redis;
    const earlier = this.#recent;
    this.#recent = new Set();
    const unused = new Set(await this.#storedNames());
    const keep = (contents: Iterable<PackedContent | undefined>) => {
      for (const content of new Set(contents)) {
        for (const { name } of content ? [content.index, ...content.objects] : []) unused.delete(name);
      }
    };
    keep(earlier);
    keep(
      records()
        .values()
        .map(({ content }) => content),
    );
    const indexes = new Map<string, BlobRef>();
    for (const { index, content } of records()) if (index && !content) indexes.set(index[0], index);
    for (const index of indexes.values()) for (const name of await this.#namesIn(index)) unused.delete(name);
    await Promise.all(
      [...unused].map(async (name) => {
        if ((await redis.pttl(keys.blobPrefix + name)) !== -1) unused.delete(name);
      }),
    );

    // Nothing is awaited from here until the deletes are sent, so a later store() is ordered after them.
    keep(this.#recent);
    this.#role.assertLeading();
    for (const name of unused) this.#present.delete(name);
    await Promise.all([...unused].map((name) => redis.unlink(keys.blobPrefix + name)));
    return unused.size;
  }

  async #storedNames(): Promise<string[]> {
    const { client: redis, keys, metrics } = this.#redis;
    const found = await metrics.timed('scan_blobs', keysUnder(redis, keys.blobPrefix));
    return found.map((key) => key.slice(keys.blobPrefix.length));
  }

  async #namesIn(index: BlobRef): Promise<string[]> {
    const { client: redis, keys } = this.#redis;
    const envelope = await redis.getBuffer(keys.blobPrefix + blobName(index));
    try {
      const { objects = [], dormant = [] } = envelope ? decodeIndex(openBlob(index, envelope)) : {};
      return [index, ...objects, ...dormant].map(blobName);
    } catch {
      // No agent can follow it either.
      return [blobName(index)];
    }
  }

  async #write(blobs: readonly Blob[], { index }: PackedContent, lifetimeMs?: number): Promise<Sent> {
    const { client: redis, keys, metrics } = this.#redis;
    const pacer = new Pacer();
    let batch: [key: string, envelope: Buffer][] = [];
    let bytes = 0;
    const flush = async () => {
      const writes = batch.map(([key, envelope]) =>
        lifetimeMs ? redis.set(key, envelope, 'PX', lifetimeMs) : redis.set(key, envelope),
      );
      batch = [];
      bytes = 0;
      await metrics.timed('store_blobs', Promise.all(writes));
    };
    for (const blob of blobs) {
      // An index is keys and hashes, which do not compress enough to pay for the time.
      const envelope = sealBlob(blob.ref, blob.text, blob === index ? false : undefined);
      batch.push([keys.blobPrefix + blob.name, envelope]);
      bytes += envelope.length;
      if (bytes > BATCH_BYTES) await flush();
      else if (pacer.due) await pacer.breathe();
    }
    return { names: blobs.map(({ name }) => name), acknowledged: flush() };
  }
}
