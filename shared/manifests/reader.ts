import { hash } from 'node:crypto';
import { MIB } from '../bytes.ts';
import { UserError } from '../errors.ts';
import { Pacer } from '../runtime/pacer.ts';
import { itemPrefix, type ParsedDocument, type ParsedObject, parseDocument } from './document.ts';
import { ManifestError } from './errors.ts';
import { BUNDLE_TOO_LARGE, MAX_BUNDLE_BYTES, MAX_DOCUMENTS, MAX_OBJECTS, TOO_MANY_OBJECTS } from './limits.ts';
import { jsonLength } from './off-heap.ts';
import { parseOffThread } from './parser-pool.ts';
import { splitDocuments, toUtf8, unpack } from './stream.ts';

/** Starting a thread costs more than parsing this much, in slices of about 10 ms, on the main one. */
const INLINE_DOCUMENT_BYTES = MIB / 4;
const INLINE_STREAM_BYTES = 2 * MIB;
const BATCH_BYTES = MIB;

export interface Stream {
  /** How messages name it. */
  label: string;
  /** The name of its file or key, which says how it is packed. Without one it is an object that has no lines. */
  file?: string;
  /** A stream with the label and version of the last reading is not loaded again. */
  version?: string;
  /** Its source's place in `spec.sources`. */
  position?: number;
  load(): Uint8Array;
}

export interface LocatedObject {
  parsed: ParsedObject;
  stream: Pick<Stream, 'label' | 'file'>;
  document: number;
  line: number;
}

interface StreamResult {
  version: string | undefined;
  objects: LocatedObject[];
  /** By the hash of their text. */
  documents: Map<string, ParsedDocument>;
  documentCount: number;
  /** The larger of its text and its objects as JSON, which aliases can make the larger. */
  bytes: number;
}

interface Piece {
  id: string;
  bytes: Uint8Array;
  afterRule: boolean;
}

/** What is left of the bundle's limits. */
interface Allowance {
  bytes: number;
  objects: number;
  documents: number;
}

export class ReadError extends UserError {}

export function locationOf({ stream, document, line }: Omit<LocatedObject, 'parsed'>): string {
  return stream.file === undefined ? stream.label : `${stream.label}, document ${document}, line ${line}`;
}

export function errorAt(object: LocatedObject, problem: string): ReadError {
  return new ReadError(`${locationOf(object)}: ${itemPrefix(object.parsed.item)}${problem}`);
}

/** Reads the streams of one bundle, again and again, and parses only the documents that are new since the last time. */
export class ManifestReader {
  readonly #lane: string;
  #streams = new Map<string, StreamResult>();
  #documents = new Map<string, ParsedDocument>();

  /** Readers of one `lane` share one parser thread. */
  constructor(lane = '') {
    this.#lane = lane;
  }

  /** Every object, or a `ReadError` that says where the first mistake is. */
  async read(streams: readonly Stream[]): Promise<LocatedObject[]> {
    const pacer = new Pacer();
    const left: Allowance = { bytes: MAX_BUNDLE_BYTES, objects: MAX_OBJECTS, documents: MAX_DOCUMENTS };
    const results: [string, StreamResult][] = [];
    for (const stream of streams) {
      try {
        const known = this.#streams.get(stream.label);
        const isCurrent = known?.version !== undefined && known.version === stream.version;
        const result = isCurrent ? known : await this.#readStream(stream, left, pacer);
        left.bytes -= result.bytes;
        left.objects -= result.objects.length;
        left.documents -= result.documentCount;
        if (left.bytes < 0) throw new ManifestError(BUNDLE_TOO_LARGE);
        if (left.objects < 0) throw new ManifestError(TOO_MANY_OBJECTS);
        results.push([stream.label, result]);
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
        throw new ReadError(
          `${stream.label}${error.line === undefined ? '' : `, line ${error.line + 1}`}: ${error.message}`,
        );
      }
    }
    this.#streams = new Map(results);
    this.#documents = new Map();
    for (const [, { documents }] of results) for (const [id, parsed] of documents) this.#documents.set(id, parsed);
    return results.flatMap(([, { objects }]) => objects);
  }

  async #readStream(source: Stream, left: Allowance, pacer: Pacer): Promise<StreamResult> {
    const stream = { label: source.label, file: source.file };
    const text = await unpack(source.file ?? '', source.load(), left.bytes);
    const pieces = await cut(toUtf8(text), left.documents, pacer);
    const documents = new Map<string, ParsedDocument>();
    const isNew = ({ id }: Piece) => !documents.has(id) && !this.#documents.has(id);
    const newBytes = pieces.filter(isNew).reduce((sum, piece) => sum + piece.bytes.length, 0);

    const objects: LocatedObject[] = [];
    let [document, line, jsonBytes] = [0, 1, 0];
    for (const [index, piece] of pieces.entries()) {
      if (pacer.due) await pacer.breathe();
      if (isNew(piece) && (newBytes > INLINE_STREAM_BYTES || piece.bytes.length > INLINE_DOCUMENT_BYTES)) {
        const batch = batchFrom(pieces, index, isNew);
        const texts = batch.map(({ bytes }) => bytes);
        for (const [at, parsed] of (await parseOffThread(texts, this.#lane)).entries()) {
          documents.set((batch[at] as Piece).id, parsed);
        }
      }
      const parsed = documents.get(piece.id) ?? this.#documents.get(piece.id) ?? parseDocument(piece.bytes);
      documents.set(piece.id, parsed);
      if (piece.afterRule) line++;
      // Comments above the first "---" are not a document.
      if (piece.afterRule || 'problem' in parsed || parsed.objects.length > 0) document++;
      if ('problem' in parsed) {
        throw new ReadError(`${locationOf({ stream, document, line: line + parsed.line })}: ${parsed.problem}`);
      }
      for (const object of parsed.objects) {
        objects.push({ parsed: object, stream, document, line: line + object.line });
        jsonBytes += jsonLength(object.manifest);
      }
      if (objects.length > left.objects) throw new ManifestError(TOO_MANY_OBJECTS);
      if (jsonBytes > left.bytes) throw new ManifestError(BUNDLE_TOO_LARGE);
      line += parsed.lines;
    }
    const bytes = Math.max(text.length, jsonBytes);
    return { version: source.version, objects, documents, documentCount: pieces.length, bytes };
  }
}

async function cut(text: Buffer, limit: number, pacer: Pacer): Promise<Piece[]> {
  const pieces: Piece[] = [];
  for (const { bytes, afterRule } of splitDocuments(text)) {
    if (pieces.push({ id: hash('sha256', bytes, 'base64'), bytes, afterRule }) > limit) {
      throw new ManifestError('the bundle has more than the limit of 100,000 documents');
    }
    if (pacer.due) await pacer.breathe();
  }
  return pieces;
}

/** The new pieces from `start` on that fit one message. A piece that is larger goes alone. */
function batchFrom(pieces: readonly Piece[], start: number, isNew: (piece: Piece) => boolean): Piece[] {
  const batch: Piece[] = [];
  let size = 0;
  for (const piece of pieces.values().drop(start).filter(isNew)) {
    size += piece.bytes.length;
    if (batch.length > 0 && size > BATCH_BYTES) break;
    batch.push(piece);
  }
  return batch;
}
