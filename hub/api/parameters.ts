import * as z from 'zod';
import { MAX_PAGE_SIZE } from '../../shared/api/paths.ts';
import { state } from '../../shared/api/views.ts';
import { parseCappedDuration, parseDuration } from '../../shared/duration.ts';
import { dnsLabel, duration, objectName } from '../../shared/resources/fields.ts';

const TOKEN_PREFIX = 'after:';
const MAX_WAIT = '1h';

export function continueToken(key: string): string {
  return Buffer.from(TOKEN_PREFIX + key).toString('base64url');
}

const afterKey = z.string().transform((token, context) => {
  const key = Buffer.from(token, 'base64url').toString().slice(TOKEN_PREFIX.length);
  if (token !== '' && continueToken(key) !== token) context.addIssue('is not a value that this API gave out');
  return key;
});

export const noQuery = z.strictObject({});

export const listQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(500).describe('The most items in one page.'),
  continue: afterKey.prefault('').describe('From the page before.'),
  state: state.optional().describe('Only items in this state.'),
});

export const fleetFilters = {
  namespace: dnsLabel.optional().describe('Only bundles of this namespace.'),
  cluster: objectName.optional().describe('Only what is on this cluster.'),
};

export const waitQuery = z
  .strictObject({
    wait: state.optional().describe('Holds the answer until the latest generation is in this state.'),
    timeout: z
      .string()
      .refine((text) => duration.safeParse(text).success && parseCappedDuration(text) <= parseDuration(MAX_WAIT), {
        error: `must be a duration such as 60s, and at most ${MAX_WAIT}`,
      })
      .optional()
      .describe('How long to wait; 60s unless given. When it runs out, the answer is the state at that time.'),
  })
  .refine(({ wait, timeout }) => wait !== undefined || timeout === undefined, {
    path: ['timeout'],
    error: 'needs the parameter wait',
  });

export const bundleParams = z.object({ namespace: dnsLabel, name: objectName });
