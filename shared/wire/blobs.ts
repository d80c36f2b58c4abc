import { hash } from 'node:crypto';
import * as z from 'zod';
import { MIB } from '../bytes.ts';
import { parseVersioned, Unreadable } from '../formats.ts';
import { type ApplyPolicy, applyPolicy } from './bundle.ts';
import { open, type SealingKey, seal } from './envelope.ts';

const INDEX_FORMAT = 1;
export const MAX_BLOB_BYTES = 16 * MIB;
/** The most that one request reads of blobs. */
export const MAX_READ_BYTES = 256 * 1024;

/** Of a blob's envelope. */
export interface BlobRange {
  name: string;
  start: number;
  length: number;
}

const BITS_256 = /^[\w-]{43}$/;

/** A blob's name derives from its key. The hash is the SHA-256 of its content. */
export type BlobRef = [key: string, hash: string];

const isBits256 = (value: unknown) => typeof value === 'string' && BITS_256.test(value);
const isBlobRef = (value: unknown) => Array.isArray(value) && value.length === 2 && value.every(isBits256);

export const blobRef = z.custom<BlobRef>(isBlobRef);

// Every edit reads the whole index, so it is checked in place rather than copied item by item.
const blobRefs = z.custom<BlobRef[]>((value) => Array.isArray(value) && value.every(isBlobRef));

/** An agent of the first release does not see `dormant`, whose hooks it would apply at once. */
const blobIndex = z.object({ policy: applyPolicy, objects: blobRefs, dormant: blobRefs.optional() });
export type BlobIndex = z.infer<typeof blobIndex>;

export function contentHash(text: string | Buffer): string {
  return hash('sha256', text, 'base64url');
}

export function blobName([key]: BlobRef): string {
  return hash('sha256', key, 'base64url').slice(0, 24);
}

function sealingKey([key]: BlobRef): SealingKey {
  return { id: hash('sha256', key, 'hex').slice(0, 8), secret: Buffer.from(key, 'base64url') };
}

export function sealBlob(ref: BlobRef, text: string, compress?: boolean): Buffer {
  return seal(sealingKey(ref), 'blob', text, compress);
}

/** Every recipient of a blob knows its key, so only the hash, which came sealed for this cluster, proves it genuine. */
export function openBlob(ref: BlobRef, envelope: Buffer): string {
  const what = `blob ${blobName(ref)}`;
  const text = open(what, sealingKey(ref), 'blob', envelope, MAX_BLOB_BYTES);
  if (contentHash(text) !== ref[1]) throw new Unreadable(`${what} does not match its hash`);
  return text;
}

export function encodeIndex(
  policy: ApplyPolicy,
  objects: readonly BlobRef[],
  dormant: readonly BlobRef[] = [],
): string {
  return JSON.stringify({ format: INDEX_FORMAT, policy, objects, dormant: dormant.length > 0 ? dormant : undefined });
}

export function decodeIndex(text: string): BlobIndex {
  return parseVersioned('the index', text, blobIndex, INDEX_FORMAT);
}
