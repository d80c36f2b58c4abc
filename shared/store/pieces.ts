/**
 * Turns a document's records into pieces, the unit in which stored content is found again. A short record is one piece.
 * A long one is cut at places that its content chooses, so that an edit or an insertion changes only the pieces around it.
 */

import { hash } from 'node:crypto';
import { KIB } from '../bytes.ts';
import { Pacer } from '../runtime/pacer.ts';

/** An object, such as a manifest, must never change its text: its pieces are remembered. */
export type Attachment = string | { readonly json: string };

export interface PieceRef {
  digest: string;
  length: number;
}

export interface Piece extends PieceRef {
  record: Attachment;
  start: number;
}

/** The pieces of a long record average 6 KiB. */
const MIN_PIECE = 2 * KIB;
const MAX_PIECE = 32 * KIB;
const CUT_BITS = 12;
/** UTF-8 never has this byte. A length in front would serve too, but an insertion would then change a second piece. */
const END_OF_RECORD = 0xff;
const DIGEST_BYTES = 16;

/** The table of a gear hash, as in FastCDC. With another table, old documents still open but share less with new ones. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash('sha256', Uint8Array.of(byte), 'buffer').readInt32BE());

const remembered = new WeakMap<object, Piece[]>();

export const textOf = (record: Attachment) => (typeof record === 'string' ? record : record.json);
export const contentDigestOf = (bytes: Buffer) => hash('sha256', bytes, 'buffer').toString('base64', 0, DIGEST_BYTES);
export const lengthOf = (pieces: readonly { length: number }[]) => pieces.reduce((sum, { length }) => sum + length, 0);

function frame(record: Attachment): Buffer {
  const text = textOf(record);
  const bytes = Buffer.allocUnsafe(Buffer.byteLength(text) + 1);
  bytes[bytes.write(text)] = END_OF_RECORD;
  return bytes;
}

function endOfPiece(bytes: Buffer, start: number): number {
  const limit = Math.min(start + MAX_PIECE, bytes.length);
  // The hash depends on the last 32 bytes alone.
  let rolling = 0;
  for (let at = start + MIN_PIECE - 32; at < limit; at++) {
    rolling = ((rolling << 1) + (GEAR[bytes[at] as number] as number)) | 0;
    if (rolling >>> (32 - CUT_BITS) === 0 && at >= start + MIN_PIECE) return at + 1;
  }
  return limit;
}

function cut(record: Attachment): Piece[] {
  const bytes = frame(record);
  const pieces: Piece[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = endOfPiece(bytes, start);
    pieces.push({ digest: contentDigestOf(bytes.subarray(start, end)), length: end - start, record, start });
    start = end;
  }
  if (typeof record !== 'string') remembered.set(record, pieces);
  return pieces;
}

export async function piecesOf(records: readonly Attachment[]): Promise<Piece[]> {
  const pacer = new Pacer();
  const pieces: Piece[] = [];
  for (const record of records) {
    const known = typeof record === 'string' ? undefined : remembered.get(record);
    pieces.push(...(known ?? cut(record)));
    if (!known && pacer.due) await pacer.breathe();
  }
  return pieces;
}

/** Makes the bytes of pieces on demand. Ask for them in order: only the last record's are kept. */
export function pieceBytes(): (piece: Piece) => Buffer {
  let last: { record: Attachment; bytes: Buffer } | undefined;
  return ({ record, start, length }) => {
    if (last?.record !== record) last = { record, bytes: frame(record) };
    return last.bytes.subarray(start, start + length);
  };
}

/** Takes pieces in order, and puts their records together again. */
export class RecordReader {
  readonly records: Buffer[] = [];
  #pieces: Buffer[] = [];

  push(piece: Buffer): void {
    const isLast = piece.at(-1) === END_OF_RECORD;
    this.#pieces.push(isLast ? piece.subarray(0, -1) : piece);
    if (!isLast) return;
    // Not Buffer.concat: a small record would keep a whole slab of Node's pool alive.
    const record = Buffer.alloc(lengthOf(this.#pieces));
    this.#pieces.reduce((at, each) => at + each.copy(record, at), 0);
    this.records.push(record);
    this.#pieces = [];
  }
}
