import { UserError } from '../errors.ts';

export const MIB = 1024 * 1024;
export const MAX_BUNDLE_BYTES = 64 * MIB;
export const MAX_OBJECTS = 10_000;
/** Empty documents cost time too. */
export const MAX_DOCUMENTS = 100_000;
/** The API server takes no larger request. */
export const MAX_OBJECT_BYTES = 3 * MIB;
export const MAX_DEPTH = 200;

export const BUNDLE_TOO_LARGE = `the bundle is larger than the limit of ${MAX_BUNDLE_BYTES / MIB} MiB unpacked`;
export const TOO_MANY_OBJECTS = 'the bundle has more than the limit of 10,000 objects';
export const OBJECT_TOO_LARGE = `the object is larger than the limit of ${MAX_OBJECT_BYTES / MIB} MiB`;
export const TOO_DEEP = `nesting is deeper than the limit of ${MAX_DEPTH} levels`;

/** A mistake in one document. The message never quotes a value, since any document may hold a secret. */
export class ManifestError extends UserError {
  /** Lines before the mistake, counted from the start of the document. */
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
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
