import { hash } from 'node:crypto';

/** A short name for a value: 64 bits of its SHA-256, for telling changes apart rather than for proof. */
export function shortDigest(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'hex').slice(0, 16);
}
