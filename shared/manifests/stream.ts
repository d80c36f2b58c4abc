import { promisify } from 'node:util';
import { brotliDecompress, gunzip } from 'node:zlib';
import { MIB } from '../bytes.ts';
import { ManifestError } from './errors.ts';
import { BUNDLE_TOO_LARGE } from './limits.ts';

const UNPACKERS = [
  { suffix: '.gz', format: 'gzip', unpack: promisify(gunzip) },
  { suffix: '.br', format: 'Brotli', unpack: promisify(brotliDecompress) },
];

/** Unpacks by the name's suffix, and gives up as soon as the output passes `limit`. */
export async function unpack(name: string, content: Uint8Array, limit: number): Promise<Uint8Array> {
  const unpacker = UNPACKERS.find(({ suffix }) => name.toLowerCase().endsWith(suffix));
  let bytes = content;
  try {
    if (unpacker) bytes = await unpacker.unpack(content, { maxOutputLength: limit + 1, chunkSize: MIB / 4 });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new ManifestError(
      code === 'ERR_BUFFER_TOO_LARGE' ? BUNDLE_TOO_LARGE : `not valid ${unpacker?.format}: ${message}`,
    );
  }
  if (bytes.length > limit) throw new ManifestError(BUNDLE_TOO_LARGE);
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) throw new ManifestError('this is gzip data, so its name must end in .gz');
  return bytes;
}

const LF = 0x0a;
const CR = 0x0d;
// Files that were joined together leave byte order marks at the start of a line.
const RULES = ['\n---', '\n\uFEFF---'].map((rule) => Buffer.from(rule));

function utf16Of([first, second, third, fourth]: Uint8Array): string | undefined {
  if ((first === 0 && second === 0) || (third === 0 && fourth === 0)) {
    throw new ManifestError('the text is neither UTF-8 nor UTF-16');
  }
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : undefined;
}

/** UTF-8, in which lines end with LF or CRLF. */
export function toUtf8(content: Uint8Array): Buffer {
  let bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const encoding = utf16Of(bytes);
  try {
    if (encoding) bytes = Buffer.from(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    throw new ManifestError('the text begins as UTF-16 but is not valid UTF-16');
  }
  if (bytes.includes(LF) || !bytes.includes(CR)) return bytes;
  const copy = Buffer.from(bytes);
  for (let at = 0; at < copy.length; at++) if (copy[at] === CR) copy[at] = LF;
  return copy;
}

/** Where each line that begins with `---` starts. The searches are native, so no input makes this slow between two. */
function* ruleStarts(bytes: Buffer): Generator<number> {
  if (RULES.some((rule) => rule.subarray(1).equals(bytes.subarray(0, rule.length - 1)))) yield 0;
  const find = (rule: Buffer, from: number) => bytes.indexOf(rule, from) + 1 || Number.POSITIVE_INFINITY;
  const next = RULES.map((rule) => find(rule, 0));
  for (let at = Math.min(...next); at < bytes.length; at = Math.min(...next)) {
    yield at;
    const which = next.indexOf(at);
    next[which] = find(RULES[which] as Buffer, at);
  }
}

/**
 * Cuts at lines of `---`, as kubectl does before it parses anything. The line itself belongs to no document, so a
 * document's bytes do not depend on its place.
 */
export function* splitDocuments(bytes: Buffer): Generator<{ bytes: Buffer; afterRule: boolean }> {
  let start = 0;
  for (const at of ruleStarts(bytes)) {
    yield { bytes: bytes.subarray(start, at), afterRule: start > 0 };
    start = bytes.indexOf(LF, at) + 1 || bytes.length;
    if (start - at > 4 && !/^\uFEFF?---\s*(#|$)/.test(bytes.toString('utf8', at, start))) {
      let line = 0;
      for (let before = 0; before < at; before++) if (bytes[before] === LF) line++;
      throw new ManifestError('only a comment may follow "---" on its line', line);
    }
  }
  yield { bytes: bytes.subarray(start), afterRule: start > 0 };
}
