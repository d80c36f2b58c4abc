import { createHash, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip, gzipSync } from 'node:zlib';
import { LABELS } from '../resources/names.ts';
import type { KubeObject, Secret } from './objects.ts';

/** On a part: the digest of its document's id. Heads do not have it. */
export const PART_LABEL = 'spokesync.dev/part-of';
const ID = 'spokesync.dev/id';
const FORMAT = 'spokesync.dev/format';
const CHECKSUM = 'spokesync.dev/sha256';
/** On the head of a split document: `<generation>/<count>`. A generation is random, so it is never used twice. */
const PARTS = 'spokesync.dev/parts';
const CONTENT_KEY = 'content.gz';
const CURRENT_FORMAT = 1;
/** A Secret holds 1 MiB. */
const PART_BYTES = 900 * 1024;

const INLINE_CHARACTERS = 32 * 1024;
const UNPACKED_CHARACTERS = 2048;

const gzipInPool = promisify(gzip);
const decompress = promisify(gunzip);
const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');

export interface Place {
  namespace: string;
  role: string;
}

export const digestOf = (id: string) => sha256(id).slice(0, 32);
export const headNameOf = (role: string, digest: string) => `spokesync-${role}-${digest}`;
export const idOf = (head: KubeObject) => head.metadata.annotations?.[ID] ?? head.metadata.name;

export function partNamesOf({ metadata }: KubeObject): string[] {
  const [, generation, count] = /^(\w+)\/(\d{1,4})$/.exec(metadata.annotations?.[PARTS] ?? '') ?? [];
  return Array.from({ length: Number(count ?? 0) }, (_, index) => `${metadata.name}-${generation}-${index}`);
}

/** Saves are on the path of every change, so the fastest level is used, and a small text skips the thread pool. */
function compress(text: string): Buffer | Promise<Buffer> {
  const options = { level: text.length > UNPACKED_CHARACTERS ? 1 : 0 };
  return text.length > INLINE_CHARACTERS
    ? gzipInPool(text, options)
    : gzipSync(text, { ...options, memLevel: 7, windowBits: 13 });
}

/** The Secrets that hold a document. The parts must exist before the head is written. */
export async function encodeDocument(
  { namespace, role }: Place,
  id: string,
  text: string,
): Promise<{ head: Secret; parts: Secret[] }> {
  const content = await compress(text);
  const digest = digestOf(id);
  const count = content.length > PART_BYTES ? Math.ceil(content.length / PART_BYTES) : 0;
  const secret = { apiVersion: 'v1', kind: 'Secret', type: `spokesync.dev/${role}` };
  const annotations: Record<string, string> = {
    [ID]: id,
    [FORMAT]: String(CURRENT_FORMAT),
    [CHECKSUM]: sha256(content),
  };
  if (count > 0) annotations[PARTS] = `${randomBytes(6).toString('hex')}/${count}`;
  const head: Secret = {
    ...secret,
    metadata: { namespace, name: headNameOf(role, digest), labels: { [LABELS.store]: role }, annotations },
    data: count > 0 ? {} : { [CONTENT_KEY]: content.toString('base64') },
  };
  const parts = partNamesOf(head).map((name, index) => ({
    ...secret,
    metadata: { namespace, name, labels: { [LABELS.store]: role, [PART_LABEL]: digest } },
    immutable: true,
    data: { [CONTENT_KEY]: content.toString('base64', index * PART_BYTES, (index + 1) * PART_BYTES) },
  }));
  return { head, parts };
}

/** Why this version must leave the document alone, if a later one wrote it. */
export function newerFormatOf(head: KubeObject): string | undefined {
  const format = Number(head.metadata.annotations?.[FORMAT]);
  if (!(format > CURRENT_FORMAT)) return undefined;
  return `Secret ${head.metadata.name} has format ${format}, which is newer than this version reads (${CURRENT_FORMAT}); upgrade spokesync`;
}

export async function decodeDocument(head: Secret, parts: Secret[]): Promise<{ text: string } | { damage: string }> {
  const holders = parts.length > 0 ? parts : [head];
  const content = Buffer.concat(holders.map(({ data }) => Buffer.from(data?.[CONTENT_KEY] ?? '', 'base64')));
  if (sha256(content) !== head.metadata.annotations?.[CHECKSUM]) {
    return { damage: `the content of Secret ${head.metadata.name} does not match its checksum` };
  }
  return decompress(content).then(
    (bytes) => ({ text: bytes.toString() }),
    () => ({ damage: `the content of Secret ${head.metadata.name} is not gzip` }),
  );
}
