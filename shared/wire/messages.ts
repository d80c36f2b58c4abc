import * as z from 'zod';
import { KIB } from '../bytes.ts';
import { shortDigest } from '../digest.ts';
import { apiReport } from './apis.ts';
import { blobRef } from './blobs.ts';
import { objectChange, outcome, recordHeader } from './bundle.ts';
import { exchangeKey } from './key-exchange.ts';
import { keyOffer } from './key-offer.ts';
import { sequence } from './sequence.ts';

export const MESSAGE_FORMAT = 1;

export const MAX_FETCHING = 100;
/** Of one cluster. */
export const MAX_REPORTS = 20_000;

const short = z.string().max(320);

/** An agent asks for contact. `attempt` is random, and the accept is bound to it. */
const hello = z.object({
  attempt: short,
  nonce: short,
  identity: short.min(1),
  /** Set by an agent that can store a new key: what to seal it for. */
  publicKey: exchangeKey.optional(),
});

const accept = z.object({
  /** Grows with each contact. Reports and heartbeats carry it. */
  session: z.int(),
  heartbeatMs: z.int().min(50),
  /** When the connection is lost, the fleet's reconnects are to be spread over this time. */
  reconnectSpreadMs: z.int().min(0).optional(),
  /** Set when contact is refused. */
  refusal: z.string().optional(),
  /** Set when the agent's key is being rotated. */
  offer: keyOffer.optional(),
});

const record = recordHeader.extend({ index: blobRef.optional() });

const report = z.object({
  session: z.int(),
  /** Grows with each report of the session. */
  serial: z.int(),
  /** The serials of the bundle's report before this one, and of the one that the last heartbeat counted; 0 for none. */
  replaces: z.int().optional(),
  counted: z.int().optional(),
  sequence,
  digest: short,
  revision: short,
  outcome,
});

const heartbeat = z.object({
  session: z.int(),
  nonce: short,
  /** How many reports stand, and the sum of their serials: a withheld or outdated report shows in these. */
  reports: z.int(),
  serialSum: z.number(),
  /** Reports with a higher serial came after this heartbeat. Both are absent from agents of earlier releases. */
  lastSerial: z.int().optional(),
  serialDigest: short.optional(),
  /** The agent's steady clock when it sealed this, to which `healthySince` in the session's reports is relative. */
  clock: z.number().optional(),
  agentVersion: short,
  kubernetesVersion: short,
  /** Absent from agents of earlier releases. */
  apis: apiReport.optional(),
  /** Bundles whose content is on its way, so that the agent needs no reminder of them. */
  fetching: z.array(short).max(MAX_FETCHING).optional(),
  /** Records that it could not take. */
  refused: z.array(z.object({ bundle: short, message: z.string().max(KIB), missingContent: z.boolean() })).max(1000),
});

const previewRequest = recordHeader
  .pick({ action: true, serviceAccount: true })
  .extend({ bundle: z.string(), index: blobRef.optional(), session: z.int() });

const previewAnswer = z.object({ changes: z.array(objectChange), error: z.string().max(KIB).optional() });

export const MESSAGES = {
  hello: { schema: hello, maxBytes: 4 * KIB },
  accept: { schema: accept, maxBytes: 4 * KIB },
  record: { schema: record, maxBytes: 8192 * KIB },
  report: { schema: report, maxBytes: 4096 * KIB },
  heartbeat: { schema: heartbeat, maxBytes: 2048 * KIB },
  previewRequest: { schema: previewRequest, maxBytes: 16 * KIB },
  previewAnswer: { schema: previewAnswer, maxBytes: 16_384 * KIB },
} as const;

export type MessageKind = keyof typeof MESSAGES;
export type Message<Kind extends MessageKind> = z.infer<(typeof MESSAGES)[Kind]['schema']>;
export type BundleRecord = Message<'record'>;
export type Report = Message<'report'>;
export type Heartbeat = Message<'heartbeat'>;

/** Stands for a session's reports, each of which has a serial of its own. Other reports can have the same sum. */
export const digestOfSerials = (serials: Iterable<number>) => shortDigest([...serials].sort((a, b) => a - b));

export const PREVIEW_ANSWER_LIFETIME_MS = 60_000;
export const MAX_JOB_BLOBS = 4;

/** A job only says where to look: without a bundle or a preview, at every record. */
export const job = z.object({
  bundle: short.optional(),
  /** Names of blobs that the bundle's record probably leads to, so that all can be read in one round trip. */
  blobs: z.array(short).max(MAX_JOB_BLOBS).optional(),
  preview: short.optional(),
  /** Asks for every report too. */
  resend: z.boolean().optional(),
  /** Asks the agent to make contact again, to be offered a new key. */
  contact: z.boolean().optional(),
  /** Asks for a heartbeat with the whole list of the cluster's APIs. */
  apis: z.boolean().optional(),
});
export type Job = z.infer<typeof job>;

/** Jobs with the same subject may be merged. */
export function subjectOf({ bundle, preview, resend, contact, apis }: Job): string {
  return bundle ?? preview ?? (contact ? 'contact' : resend ? 'resend' : apis ? 'apis' : 'all');
}
