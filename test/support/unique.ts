import { randomBytes } from 'node:crypto';

/** Test files share API servers, so every name that a test makes up comes from here. */
export function unique(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}
