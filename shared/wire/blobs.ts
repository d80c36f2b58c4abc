import { hash } from 'node:crypto';
import * as z from 'zod';
import { parseVersioned, Unreadable } from '../formats.ts';
import { type ApplyPolicy, applyPolicy } from './bundle.ts';
import { open, type SealingKey, seal } from './envelope.ts';

const INDEX_FORMAT = 1;
const MAX_BLOB_BYTES = 16 * 1024 * 1024;

const bits256 = z.string().regex(/^[\w-]{43}$/);

/** A blob's key, and the SHA-256 of its content. Its name derives from the key. */
export const blobRef = z.tuple([bits256, bits256]);
export type BlobRef = z.infer<typeof blobRef>;

const blobIndex = z.object({ policy: applyPolicy, objects: z.array(blobRef) });
export type BlobIndex = z.infer<typeof blobIndex>;

export function contentHash(text: string): string {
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

export function encodeIndex(policy: ApplyPolicy, objects: readonly BlobRef[]): string {
  return JSON.stringify({ format: INDEX_FORMAT, policy, objects });
}

export function decodeIndex(text: string): BlobIndex {
  return parseVersioned('the index', text, blobIndex, INDEX_FORMAT);
}
