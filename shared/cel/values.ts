import { type CelInput, type CelValue, isCelList, isCelMap, isCelUint } from '@bufbuild/cel';
import { isRawNumber, parseJson } from '../json.ts';
import { CelError } from './errors.ts';

/** Roughly in characters of JSON. It bounds a result and every value on the way to it. */
export const MAX_VALUE_SIZE = 1024 * 1024;
export const TOO_LARGE = 'a value is larger than 1 MiB';

/** JSON has one kind of number. Whole ones become CEL ints, as they do in Kubernetes. */
export function toCel(value: unknown): CelInput {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return (value ?? null) as CelInput;
  if (Array.isArray(value)) return value.map(toCel);
  if (isRawNumber(value)) return BigInt(JSON.stringify(value));
  const map = new Map<string, CelInput>();
  for (const [key, field] of Object.entries(value)) if (field !== undefined) map.set(key, toCel(field));
  return map;
}

/** Stops counting past the limit: lists share their items, so a small value can stand for an enormous one. */
export function sizeOf(value: CelValue, limit = MAX_VALUE_SIZE): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length + 2;
  let size = 2;
  if (isCelList(value)) {
    for (const item of value) {
      size += sizeOf(item, limit - size);
      if (size > limit) break;
    }
  } else if (isCelMap(value)) {
    for (const [key, item] of value) {
      size += sizeOf(key) + sizeOf(item, limit - size);
      if (size > limit) break;
    }
  }
  return size;
}

export function fromCel(value: CelValue): unknown {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return parseJson(String(value));
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw new CelError('the result is not a finite number');
    return value;
  }
  if (isCelUint(value)) return fromCel(value.value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (isCelList(value)) return Array.from(value, fromCel);
  if (isCelMap(value)) {
    return Object.fromEntries(
      Array.from(value, ([key, item]) => [String(isCelUint(key) ? key.value : key), fromCel(item)]),
    );
  }
  throw new CelError('the result has no JSON form; convert it with string()');
}
