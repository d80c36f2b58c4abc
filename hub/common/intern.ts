import { LRUCache } from 'lru-cache';

const ENTRY_BYTES = 100;

/** Agents choose some of the texts, so the pool is bounded. One that falls out is only shared less. */
const pool = new LRUCache<string, string>({
  maxSize: 8_000_000,
  sizeCalculation: (text) => text.length + ENTRY_BYTES,
});

/** An equal text that is already in memory, if there is one. Parsing makes a copy for each cluster and bundle. */
export function intern(text: string): string {
  const known = pool.get(text);
  if (known === undefined) pool.set(text, text);
  return known ?? text;
}

/** Longer values are seldom the same on two clusters. */
const MAX_VALUE_CHARACTERS = 1024;

const values = new LRUCache<string, object>({ max: 10_000 });

/** The same for plain data, which nobody may change afterwards. A field that is undefined counts as absent. */
export function internValue<T extends object>(value: T): T {
  const json = JSON.stringify(value);
  if (json.length > MAX_VALUE_CHARACTERS) return value;
  const known = values.get(json) as T | undefined;
  if (!known) values.set(json, value);
  return known ?? value;
}

/** What is worth sharing comes close together. Without this, the pools would fill up with past revisions. */
export function forgetInterned(): void {
  pool.clear();
  values.clear();
}
