/**
 * Named documents of any size, kept in Secrets. A small document is one head Secret, and saving it is one write. A
 * large one is a head and immutable packs, and a save writes only what is new, mostly into the head (see layout.ts and
 * family.ts). The head changes last, so a reader sees the old document or the new one, whenever the writer stops.
 */
import { KIB } from '../bytes.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, KubeError } from '../kube/errors.ts';
import type { KubeObject, Secret } from '../objects.ts';
import { LABELS } from '../resources/names.ts';
import { OnePerKey } from '../runtime/one-per-key.ts';
import { type Damaged, DamagedDocument, type SplitDocument, type Stored } from './document.ts';
import { Family } from './family.ts';
import { collectFamily, collectSplit, sweep } from './garbage.ts';
import { piecesOf, textOf } from './pieces.ts';
import { readDocument } from './read.ts';
import {
  compress,
  digestOf,
  encodeSmallHead,
  familyOf,
  idOf,
  newerFormatOf,
  ownerOf,
  PART_LABEL,
  type Place,
  partNamesOf,
  versionOf,
} from './secret-format.ts';
import { assertReplaceable, Secrets } from './secrets.ts';

export { type Damaged, DamagedDocument, type SplitDocument, type Stored };

interface StoreOptions extends Place {
  client: KubeClient;
  /** Documents whose ids give the same name here share packs. No document may have a shared name as its id. */
  familyName?: (id: string) => string;
  /** The caller watches the store's Secrets and calls `noteDeleted`, so a save need not ask whether its packs exist. */
  isWatched?: boolean;
  abandonedAfterMs?: number;
}

interface SaveOptions {
  /** The version that must be current; null if the document must not exist. Absent: overwrite. */
  expectVersion?: string | null;
}

/** A small document is written whole at every save, and one edit can take several saves. */
const SMALL_CHARACTERS = 512 * KIB;
const SMALL_COMPRESSED_BYTES = 32 * KIB;
/** Until then, a first save may be under way, or a save by a release that writes parts without claiming them. */
const ABANDONED_AFTER_MS = 3_600_000;

function wholeIfShort(document: SplitDocument, characters: number): string | undefined {
  let length = document.text.length;
  for (const attachment of document.attachments) {
    if (length > characters) break;
    length += textOf(attachment).length;
  }
  return length > characters ? undefined : document.whole();
}

export class SecretStore {
  static readonly idOf = idOf;
  /** Whether a Secret of the store is a document's head. */
  static readonly holdsDocument = (secret: KubeObject) => !ownerOf(secret);
  /** Selects all of its Secrets, for a watch. */
  readonly selector: string;
  /** Selects the heads. */
  readonly headSelector: string;
  readonly #secrets: Secrets;
  readonly #familyName: (id: string) => string;
  readonly #isWatched: boolean;
  readonly #abandonedAfterMs: number;
  /** How documents were stored when last seen. It saves requests; a sweep makes up for a wrong entry. */
  readonly #forms = new Map<string, 'small' | 'packed'>();
  /** Those of large documents, by digest. */
  readonly #families = new Map<string, Family>();
  /** Writes to one family would be safe side by side, but would fail each other with conflicts. */
  readonly #turns = new OnePerKey();
  #nextSweep = 0;

  constructor({
    client,
    namespace,
    role,
    familyName,
    isWatched = false,
    abandonedAfterMs = ABANDONED_AFTER_MS,
  }: StoreOptions) {
    this.#secrets = new Secrets(client, { namespace, role });
    this.#familyName = familyName ?? ((id) => id);
    this.#abandonedAfterMs = abandonedAfterMs;
    this.#isWatched = isWatched;
    this.selector = `${LABELS.store}=${role}`;
    this.headSelector = `${this.selector},!${PART_LABEL}`;
  }

  /** Returns the new version. Throws a 409 KubeError when `expectVersion` does not hold, or another writer got in between. */
  async save(id: string, content: string | SplitDocument, { expectVersion }: SaveOptions = {}): Promise<string> {
    const document = typeof content === 'string' ? { text: content, attachments: [], whole: () => content } : content;
    const family = this.#familyOf(id);
    // A large document is not compressed at each save only to find that it is still large.
    const whole = wholeIfShort(document, this.#families.has(family) ? SMALL_COMPRESSED_BYTES : SMALL_CHARACTERS);
    const version = await this.#turns.run(family, async () => {
      const compressed = whole === undefined ? undefined : await compress(whole);
      if (compressed && compressed.length <= SMALL_COMPRESSED_BYTES)
        return this.#saveSmall(id, compressed, expectVersion);
      this.#forms.delete(id);
      const pieces = await piecesOf([document.text, ...document.attachments]);
      const saved = await this.#family(family).save(id, pieces, expectVersion);
      this.#forms.set(id, 'packed');
      return saved;
    });
    await this.#sweepIfDue();
    return version;
  }

  async load(id: string): Promise<Stored | undefined> {
    const document = await this.#read(await this.#secrets.find(this.#secrets.headName(id)));
    if (document && 'damage' in document) throw new DamagedDocument(document);
    return document;
  }

  async loadAll(): Promise<(Stored | Damaged)[]> {
    const documents: (Stored | Damaged)[] = [];
    // All heads first: reading large documents between two pages could outlast the list's continue token.
    for (const head of await Array.fromAsync(this.#secrets.each(`!${PART_LABEL}`))) {
      const document = await this.#read(head);
      if (document) documents.push(document);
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

  remove(id: string): Promise<void> {
    const secrets = this.#secrets;
    const family = this.#familyOf(id);
    return this.#turns.run(family, async () => {
      const name = secrets.headName(id);
      const form = this.#forms.get(id);
      const head = form ? undefined : await secrets.findMetadata(name);
      this.#forms.delete(id);
      this.#forget(id);
      await secrets.delete(name);
      await collectSplit(secrets, head);
      // If collecting fails, the caller's next attempt finds no head, and collects again.
      if (head ? familyOf(head) : form !== 'small') await collectFamily(secrets, family);
    });
  }

  /** Returns the id of a document that needed this Secret. Its next save makes it whole again. */
  async noteDeleted(part: KubeObject): Promise<string | undefined> {
    const family = familyOf(part);
    return family && this.#turns.run(family, async () => this.#families.get(family)?.noteDeleted(part.metadata.name));
  }

  async ids(): Promise<string[]> {
    return (await this.#secrets.listMetadata(`!${PART_LABEL}`)).map(idOf);
  }

  async #saveSmall(id: string, content: Buffer, expectVersion: SaveOptions['expectVersion']): Promise<string> {
    const secrets = this.#secrets;
    const head = encodeSmallHead(secrets.place, id, content);
    let stored: KubeObject | undefined;
    this.#forget(id);
    try {
      if (expectVersion !== null && this.#forms.get(id) === 'small')
        stored = await secrets.replace(head, expectVersion);
      else if (!expectVersion) stored = await secrets.create(head);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
    if (!stored) {
      const current = await secrets.findMetadata(head.metadata.name);
      assertReplaceable(id, current, expectVersion);
      stored = await secrets.swap(current, head);
      // The save has succeeded. What cannot be deleted now is left to a sweep.
      await collectSplit(secrets, current).catch(() => undefined);
      if (current && familyOf(current)) await collectFamily(secrets, this.#familyOf(id)).catch(() => undefined);
    }
    this.#forms.set(id, 'small');
    return stored.metadata.resourceVersion ?? '';
  }

  /** Undefined if there is no document, or it was removed while it was being read. */
  async #read(head: Secret | undefined): Promise<Stored | Damaged | undefined> {
    const version = versionOf(head);
    if (!head || version === null) return undefined;
    const id = idOf(head);
    if (isSmall(head)) this.#forms.set(id, 'small');
    else this.#forms.delete(id);
    const newerFormat = newerFormatOf(head);
    if (newerFormat) return { id, version, damage: newerFormat, newerFormat: true };
    const reading = await readDocument(this.#secrets, head);
    if (!('damage' in reading)) {
      const { packs, ...content } = reading;
      // In a family of several, the document that is read need not be the one that the next is most like.
      if (packs && this.#familyName(id) === id) this.#family(this.#familyOf(id)).startFrom(head, packs);
      return { id, version, ...content };
    }
    if (reading.inPart) {
      const current = await this.#secrets.find(head.metadata.name);
      if (versionOf(current) !== version) return this.#read(current);
    }
    this.#families.delete(this.#familyOf(id));
    return { id, version, damage: reading.damage };
  }

  #familyOf(id: string): string {
    return digestOf(this.#familyName(id));
  }

  #family(digest: string): Family {
    const family = this.#families.get(digest) ?? new Family(this.#secrets, digest, this.#isWatched);
    this.#families.set(digest, family);
    return family;
  }

  /** Drops what is remembered of a family, unless its next save starts from another document. */
  #forget(id: string): void {
    const family = this.#familyOf(id);
    if ((this.#families.get(family)?.latestId ?? id) === id) this.#families.delete(family);
  }

  async #sweepIfDue(): Promise<void> {
    if (performance.now() < this.#nextSweep) return;
    this.#nextSweep = performance.now() + this.#abandonedAfterMs;
    // Housekeeping must not fail a save that has succeeded; the next sweep finds the same parts.
    await sweep(this.#secrets, Date.now() - this.#abandonedAfterMs).catch(() => undefined);
  }
}

function isSmall(head: KubeObject): boolean {
  return !familyOf(head) && partNamesOf(head).length === 0 && !newerFormatOf(head);
}
