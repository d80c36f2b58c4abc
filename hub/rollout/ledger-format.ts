// A ledger as it is stored. The format calls an inventory `shape`, and prune-exempt objects `spare`.

import * as z from 'zod';
import { parseVersioned } from '../../shared/formats.ts';
import { historyEntry, stagesProgress } from '../../shared/resources/sync-bundle.ts';
import { lineage, sequence } from '../../shared/wire/sequence.ts';
import { intern, internValue } from '../common/intern.ts';
import type { Ledger, Member } from './ledger.ts';

const FORMAT = 1;

const strings = z.array(z.string());

const member = z
  .object({
    revision: z.string(),
    shape: z.string(),
    next: z.string().optional(),
    unproven: z.literal(true).optional(),
    missed: strings.optional(),
    spare: strings.optional(),
    retained: strings.optional(),
    cascades: z.object({ cleared: strings, serial: z.int() }).optional(),
    confirmed: z.array(sequence).optional(),
    spent: z.array(z.object({ at: z.number(), objects: z.int() })).optional(),
    leaving: z.object({ action: z.enum(['delete', 'orphan']), at: z.number() }).optional(),
    unreadySince: z.number().optional(),
    failedSince: z.number().optional(),
  })
  .transform(({ shape, spare, ...rest }) => internValue<Member>({ ...rest, inventory: shape, pruneExempt: spare }));

const members = z.array(z.tuple([z.string().transform(intern), member]));

const stored = z.object({
  current: z.string(),
  latest: z.string(),
  appliedNulls: z.literal(true).optional(),
  wholeId: z.string().optional(),
  good: z.string().optional(),
  history: z.array(historyEntry),
  pin: z
    .object({
      revision: z.string(),
      against: z.string(),
      cause: z.string().optional(),
      stages: stagesProgress.optional(),
    })
    .optional(),
  incoming: historyEntry.pick({ revision: true, actor: true, message: true, approvals: true }).optional(),
  attributed: z.string().optional(),
  promoted: z.string().optional(),
  passing: strings.optional(),
  rollout: z
    .object({
      startedAt: z.number(),
      done: strings,
      approved: strings,
      healthySince: z.number().optional(),
      failure: z.string().optional(),
      failedStage: z.string().optional(),
    })
    .optional(),
  members,
  former: members.optional(),
  shapes: z.array(z.object({ id: z.string(), prunable: strings, kept: strings })),
  inputs: z
    .object({
      bases: z.record(z.string(), z.string()),
      members: z
        .array(
          z.tuple([z.string(), z.object({ usual: z.string(), others: z.record(z.string(), z.string()).optional() })]),
        )
        .transform((entries) => new Map(entries)),
    })
    .optional(),
  departures: z.array(z.object({ at: z.number(), cluster: z.string() })),
  lineage,
  reapply: z.int(),
  confirmations: z.int(),
});

function storedMember([cluster, { inventory, pruneExempt, ...rest }]: [string, Member]) {
  return [cluster, { ...rest, shape: inventory, spare: pruneExempt }];
}

/** The lists of objects and the inputs are large and seldom change, so they stand together, where the store finds them unchanged. */
export function encodeLedger({ members, former, inventories, inputs, ...rest }: Ledger): string {
  return JSON.stringify({
    format: FORMAT,
    ...rest,
    members: Array.from(members, storedMember),
    former: former?.map(storedMember),
    shapes: Array.from(inventories.values(), ({ id, prunable, kept }) => ({ id, prunable, kept })),
    inputs: inputs && { ...inputs, members: [...inputs.members] },
  });
}

export function decodeLedger(text: string): Ledger {
  const { members, shapes, ...rest } = parseVersioned('the ledger', text, stored, FORMAT);
  return { ...rest, members: new Map(members), inventories: new Map(shapes.map((each) => [each.id, each])) };
}
