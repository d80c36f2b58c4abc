import { MIB } from '../bytes.ts';
import { ManifestError } from './errors.ts';

export const MAX_BUNDLE_BYTES = 64 * MIB;
export const MAX_OBJECTS = 10_000;
/** Empty documents cost time too. */
export const MAX_DOCUMENTS = 100_000;
/** The API server takes no larger request. */
export const MAX_OBJECT_BYTES = 3 * MIB;
export const MAX_DEPTH = 200;
/** In one document. See `checkComplexity`. */
export const MAX_MARKS = 2_000_000;

export const BUNDLE_TOO_LARGE = `the bundle is larger than the limit of ${MAX_BUNDLE_BYTES / MIB} MiB unpacked`;
export const TOO_MANY_OBJECTS = 'the bundle has more than the limit of 10,000 objects';
export const OBJECT_TOO_LARGE = `the object is larger than the limit of ${MAX_OBJECT_BYTES / MIB} MiB`;
export const TOO_DEEP = `nesting is deeper than the limit of ${MAX_DEPTH} levels`;

/** By byte. What opens a collection counts twice, since a collection takes more memory than a scalar. */
const WEIGHTS = Uint8Array.from({ length: 256 }, (_, byte) => {
  const char = String.fromCharCode(byte);
  return '[{'.includes(char) ? 2 : Number(",:'\\\n\r".includes(char));
});

/**
 * A parser allocates for each value, line and escape, and each of those takes a punctuation mark. They are counted
 * first because running out of memory inside `JSON.parse` ends the whole process, even on a worker thread.
 */
export function checkComplexity(text: Uint8Array): void {
  if (text.length * 2 <= MAX_MARKS) return;
  let marks = 0;
  for (let at = 0; at < text.length; at++) {
    const byte = text[at] as number;
    const isIndicator = (byte === 0x2d || byte === 0x3f) && (text[at + 1] ?? 0) <= 0x20;
    marks += isIndicator ? 2 : (WEIGHTS[byte] as number);
    if (marks > MAX_MARKS) {
      throw new ManifestError(
        'the document has more than the limit of 2,000,000 values and lines; split it with "---"',
      );
    }
  }
}

/** Walks a JSON value, and stops early: one whose parts are shared can stand for far more than memory holds. */
export function checkBounds(root: unknown, maxSize = Number.POSITIVE_INFINITY): void {
  let size = 0;
  const visit = (value: unknown, depth: number): void => {
    size += typeof value === 'string' ? value.length + 2 : 2;
    if (size > maxSize) throw new ManifestError(OBJECT_TOO_LARGE);
    if (typeof value === 'number' && !Number.isFinite(value)) throw new ManifestError('a number is out of range');
    if (typeof value !== 'object' || value === null) return;
    if (depth > MAX_DEPTH) throw new ManifestError(TOO_DEEP);
    if (Array.isArray(value)) {
      for (const item of value) visit(item, depth + 1);
      return;
    }
    for (const key in value) {
      size += key.length;
      visit((value as Record<string, unknown>)[key], depth + 1);
    }
  };
  visit(root, 1);
}
