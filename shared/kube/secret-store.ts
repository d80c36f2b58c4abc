import { UserError } from '../errors.ts';
import { LABELS } from '../resources/names.ts';
import type { KubeClient } from './client.ts';
import { hasStatus, isMissingObject, KubeError } from './errors.ts';
import { KINDS } from './kinds.ts';
import type { KubeObject, Secret } from './objects.ts';
import {
  decodeDocument,
  digestOf,
  encodeDocument,
  headNameOf,
  idOf,
  newerFormatOf,
  PART_LABEL,
  type Place,
  partNamesOf,
} from './secret-format.ts';

export interface Stored {
  id: string;
  text: string;
  version: string;
}

export interface Damaged {
  id: string;
  damage: string;
  version: string;
  /** A later version of spokesync wrote it. It is not broken, and `save` refuses to replace it. */
  newerFormat?: boolean;
}

/** Trying again does not help, so it is shown to the user like their own mistakes. */
export class DamagedDocument extends UserError {
  override name = 'DamagedDocument';
  readonly document: Damaged;

  constructor(document: Damaged) {
    super(`the stored document ${JSON.stringify(document.id)} cannot be read: ${document.damage}`);
    this.document = document;
  }
}

interface SaveOptions {
  /** The version that must be current; null if the document must not exist. Absent: overwrite. */
  expectVersion?: string | null;
}

const METADATA_ONLY = { metadataOnly: true };
/** Until then, a part that no head names may belong to a save that is still under way. */
const ABANDONED_AFTER_MS = 3_600_000;

/**
 * Named documents of any size, kept in Secrets. A document is one head Secret, and for a large one immutable parts
 * that are written first, so a reader sees the old document or the new one, whenever the writer stops.
 */
export class SecretStore {
  static readonly idOf = idOf;
  /** Selects the heads, for a watch. */
  readonly headSelector: string;
  readonly #client: KubeClient;
  readonly #place: Place;
  readonly #abandonedAfterMs: number;
  /** What each head was when last seen. It saves requests; no decision rests on its being current. */
  readonly #seen = new Map<string, { parts: string[]; newerFormat?: string }>();
  #nextSweep = 0;

  constructor(options: Place & { client: KubeClient; abandonedAfterMs?: number }) {
    const { client, namespace, role, abandonedAfterMs = ABANDONED_AFTER_MS } = options;
    this.#client = client;
    this.#place = { namespace, role };
    this.#abandonedAfterMs = abandonedAfterMs;
    this.headSelector = `${LABELS.store}=${role},!${PART_LABEL}`;
  }

  /** Returns the new version. Throws a 409 KubeError when `expectVersion` does not hold. */
  async save(id: string, text: string, { expectVersion }: SaveOptions = {}): Promise<string> {
    const { head, parts } = await encodeDocument(this.#place, id, text);
    for (const part of parts) await this.#client.create(KINDS.secret, part, METADATA_ONLY);
    let written: KubeObject;
    try {
      written = await this.#writeHead(head, expectVersion);
    } catch (error) {
      // After any other failure the head may have been written after all, and then it needs its parts.
      if (hasStatus(error, 409) || error instanceof DamagedDocument) await this.#discard(partNamesOf(head));
      throw error;
    }
    const current = partNamesOf(head);
    const replaced = this.#seen.get(head.metadata.name)?.parts.filter((name) => !current.includes(name));
    this.#note(head);
    await this.#discard(replaced ?? []);
    await this.#sweepIfDue();
    return written.metadata.resourceVersion ?? '';
  }

  async load(id: string): Promise<Stored | undefined> {
    const head = await this.#client.find<Secret>(KINDS.secret, this.#headAddress(digestOf(id)));
    const document = head && (await this.#read(head));
    if (document && 'damage' in document) throw new DamagedDocument(document);
    return document;
  }

  async loadAll(): Promise<(Stored | Damaged)[]> {
    const documents: (Stored | Damaged)[] = [];
    for await (const { items } of this.#client.pages<Secret>(KINDS.secret, this.#heads())) {
      for (const head of items) {
        const document = await this.#read(head);
        if (document) documents.push(document);
      }
    }
    return documents;
  }

  /** Reads the document of a head from a watch, or its successor if that head has been replaced meanwhile. */
  async open(head: Secret): Promise<Stored | Damaged> {
    const document = await this.#read(head);
    if (document) return document;
    const { name } = head.metadata;
    throw new KubeError(404, 'NotFound', `secrets "${name}" not found`, { name, kind: 'secrets' });
  }

  async remove(id: string): Promise<void> {
    const digest = digestOf(id);
    const address = this.#headAddress(digest);
    await this.#client.delete(KINDS.secret, address);
    this.#seen.delete(address.name);
    for (const part of await this.#listParts(`${PART_LABEL}=${digest}`)) {
      await this.#client.delete(KINDS.secret, part.metadata);
    }
  }

  async ids(): Promise<string[]> {
    const heads = await this.#client.list(KINDS.secret, { ...this.#heads(), ...METADATA_ONLY });
    return heads.map(idOf);
  }

  async #writeHead(head: Secret, expectVersion: string | null | undefined): Promise<KubeObject> {
    const { name } = head.metadata;
    const create = () => this.#client.create(KINDS.secret, head, METADATA_ONLY);
    const replace = (resourceVersion?: string) => {
      const damage = this.#seen.get(name)?.newerFormat;
      if (damage)
        throw new DamagedDocument({ id: idOf(head), damage, version: resourceVersion ?? '', newerFormat: true });
      return this.#client.replace(
        KINDS.secret,
        { ...head, metadata: { ...head.metadata, resourceVersion } },
        METADATA_ONLY,
      );
    };

    if (expectVersion === null) return create();
    if (expectVersion !== undefined || this.#seen.has(name)) {
      try {
        return await replace(expectVersion);
      } catch (error) {
        if (!isMissingObject(error)) throw error;
        if (expectVersion !== undefined) throw new KubeError(409, 'Conflict', `Secret ${name} has been deleted`);
      }
    }
    try {
      return await create();
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      this.#note(await this.#client.get(KINDS.secret, head.metadata, METADATA_ONLY));
      return replace();
    }
  }

  /** Undefined if the document was removed while it was being read. */
  async #read(head: Secret): Promise<Stored | Damaged | undefined> {
    const identity = { id: idOf(head), version: head.metadata.resourceVersion ?? '' };
    const { parts: names, newerFormat } = this.#note(head);
    if (newerFormat) return { ...identity, damage: newerFormat, newerFormat: true };
    const parts: Secret[] = [];
    for (const name of names) {
      const part = await this.#client.find<Secret>(KINDS.secret, { namespace: this.#place.namespace, name });
      if (part) {
        parts.push(part);
        continue;
      }
      const current = await this.#client.find<Secret>(KINDS.secret, head.metadata);
      if (current?.metadata.resourceVersion !== identity.version) return current && this.#read(current);
      return { ...identity, damage: `its part, Secret ${name}, is missing` };
    }
    return { ...identity, ...(await decodeDocument(head, parts)) };
  }

  #note(head: KubeObject) {
    const seen = { parts: partNamesOf(head), newerFormat: newerFormatOf(head) };
    this.#seen.set(head.metadata.name, seen);
    return seen;
  }

  /** A part that cannot be deleted now is left to a later sweep: the save itself has been decided. */
  async #discard(names: string[]): Promise<void> {
    const { namespace } = this.#place;
    await Promise.allSettled(names.map((name) => this.#client.delete(KINDS.secret, { namespace, name })));
  }

  /** Removes the parts of writers that stopped half way. */
  async #sweepIfDue(): Promise<void> {
    if (performance.now() < this.#nextSweep) return;
    this.#nextSweep = performance.now() + this.#abandonedAfterMs;
    try {
      const cutOff = Date.now() - this.#abandonedAfterMs;
      const old = (await this.#listParts(PART_LABEL)).filter(
        ({ metadata }) => Date.parse(metadata.creationTimestamp ?? '') <= cutOff,
      );
      for (const [digest, parts] of Map.groupBy(old, ({ metadata }) => metadata.labels?.[PART_LABEL] ?? '')) {
        const head = await this.#client.find(KINDS.secret, this.#headAddress(digest), METADATA_ONLY);
        if (head && newerFormatOf(head)) continue;
        const needed = head ? partNamesOf(head) : [];
        await this.#discard(parts.map(({ metadata }) => metadata.name).filter((name) => !needed.includes(name)));
      }
    } catch {
      // Housekeeping must not fail a save that has succeeded; the next sweep finds the same parts.
    }
  }

  #listParts(selector: string): Promise<KubeObject[]> {
    const { namespace, role } = this.#place;
    return this.#client.list(KINDS.secret, {
      namespace,
      labelSelector: `${LABELS.store}=${role},${selector}`,
      ...METADATA_ONLY,
    });
  }

  #heads() {
    return { namespace: this.#place.namespace, labelSelector: this.headSelector };
  }

  #headAddress(digest: string) {
    return { namespace: this.#place.namespace, name: headNameOf(this.#place.role, digest) };
  }
}
