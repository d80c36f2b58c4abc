import { MIB } from '../bytes.ts';
import type { Secret } from '../objects.ts';
import { inParallel, PARALLEL_REQUESTS } from '../runtime/parallel.ts';
import type { Stored } from './document.ts';
import { liftManifests } from './lift-manifests.ts';
import { RecordReader } from './pieces.ts';
import {
  contentOf,
  decodeHead,
  decodePack,
  decodePackedHead,
  familyOf,
  isPacked,
  mismatch,
  type Pack,
  packNameOf,
  partNamesOf,
} from './secret-format.ts';
import type { Secrets } from './secrets.ts';

/** `inPart` tells that the fault is not the head's. */
type Fault = { damage: string; inPart?: boolean };
type Reading = (Pick<Stored, 'text' | 'attachments'> & { packs?: Pack[] }) | Fault;

const LARGE_TEXT_BYTES = MIB;

const missing = (part: string): Fault => ({ damage: `its part, Secret ${part}, is missing`, inPart: true });

export function readDocument(secrets: Secrets, head: Secret): Promise<Reading> {
  return isPacked(head) ? readPacked(secrets, head) : readWhole(secrets, head);
}

async function readWhole(secrets: Secrets, head: Secret): Promise<Reading> {
  const parts: Buffer[] = [];
  for (const name of partNamesOf(head)) {
    const part = await secrets.find(name);
    if (!part) return missing(name);
    parts.push(contentOf(part));
  }
  const decoded = await decodeHead(head, parts);
  if ('damage' in decoded) return decoded;
  return decoded.bytes.length > LARGE_TEXT_BYTES ? liftManifests(decoded.bytes) : { text: decoded.bytes.toString() };
}

/** Reads packs in the order of their first use, and lets each go after its last, so that few are in memory at a time. */
async function readPacked(secrets: Secrets, head: Secret): Promise<Reading> {
  const layout = await decodePackedHead(head);
  if (!layout) return mismatch(head.metadata.name);
  const lastUses = new Map(layout.extents.map(([place], index) => [place, index]));
  const unread = [...lastUses.keys()].filter((place) => place > 0);
  const open = new Map([[0, layout.inHead]]);
  const packs: Pack[] = [];
  const faults: Fault[] = [];
  const readPack = async (place: number) => {
    const { suffix = '', digest } = layout.packs[place - 1] ?? {};
    const name = packNameOf(secrets.place.role, familyOf(head) ?? '', suffix);
    const secret = await secrets.find(name);
    const decoded = secret && (await decodePack(suffix, secret));
    if (decoded && decoded.pack.digest === digest) {
      packs.push(decoded.pack);
      open.set(place, decoded.bytes);
    } else {
      faults.push(secret ? { ...mismatch(name), inPart: true } : missing(name));
    }
  };

  const reader = new RecordReader();
  for (const [index, [place, first, count]] of layout.extents.entries()) {
    if (!open.has(place)) await inParallel(unread.splice(0, PARALLEL_REQUESTS), readPack);
    if (faults[0]) return faults[0];
    for (const piece of open.get(place)?.slice(first, first + count) ?? []) reader.push(piece);
    if (lastUses.get(place) === index) open.delete(place);
  }
  const [text = '', ...attachments] = reader.records;
  return { text: text.toString(), ...(attachments.length > 0 && { attachments }), packs };
}
