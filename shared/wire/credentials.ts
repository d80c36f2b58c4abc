import * as z from 'zod';
import { parseVersioned } from '../formats.ts';

const FORMAT = 1;

/** The key under which a Secret holds an agent's credentials, on the hub and in the target cluster. */
export const CREDENTIALS_KEY = 'credentials.json';

export function clusterSecretName(cluster: string): string {
  return `spokesync-cluster-${cluster}`;
}

/** Marks on that Secret, by which `join` knows that the hub has handled its request. */
export const HANDLED_ANNOTATIONS = { rotate: 'spokesync.dev/rotated', rebind: 'spokesync.dev/rebound' } as const;

export const keyId = z.string().regex(/^[0-9a-f]{8}$/);
export const clusterKey = z.string().regex(/^[A-Za-z0-9+/]{43}=$/);

const agentCredentials = z.object({
  hubId: z.string().min(1),
  cluster: z.string().min(1),
  keyId,
  key: clusterKey,
  redis: z.object({
    url: z.string(),
    username: z.string().optional(),
    password: z.string().optional(),
    /** PEM. */
    ca: z.string().optional(),
  }),
});
export type AgentCredentials = z.infer<typeof agentCredentials>;

export function encodeCredentials(credentials: AgentCredentials): string {
  return `${JSON.stringify({ format: FORMAT, ...credentials }, null, 2)}\n`;
}

export function decodeCredentials(what: string, text: string): AgentCredentials {
  return parseVersioned(what, text.replace(/^\uFEFF/, ''), agentCredentials, FORMAT);
}
