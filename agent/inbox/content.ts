import { UserError } from '../../shared/errors.ts';
import { type BlobRef, blobName, decodeIndex, openBlob } from '../../shared/wire/blobs.ts';
import type { BundleContent, DesiredObject } from '../../shared/wire/bundle.ts';
import type { Line } from '../link/session.ts';

const BATCH = 200;

export class MissingBlob extends UserError {}

async function fetchBlob(line: Line, ref: BlobRef): Promise<string> {
  const envelope = await line.redis.getBuffer(line.hub.blobPrefix + blobName(ref));
  if (!envelope) throw new MissingBlob(`blob ${blobName(ref)} is missing from Redis`);
  return openBlob(ref, envelope);
}

/** The whole content of a record, or an error: never a part. Only objects that are not held already are fetched. */
export async function fetchContent(line: Line, index: BlobRef, held?: BundleContent): Promise<BundleContent> {
  const { policy, objects: refs } = decodeIndex(await fetchBlob(line, index));
  const byHash = new Map<string, DesiredObject>();
  for (const object of held?.objects ?? []) byHash.set(object.hash, object);
  const wanted = refs.filter(([, hash]) => !byHash.has(hash));
  for (let start = 0; start < wanted.length; start += BATCH) {
    await Promise.all(
      wanted.slice(start, start + BATCH).map(async (ref) => {
        byHash.set(ref[1], { hash: ref[1], json: await fetchBlob(line, ref) });
      }),
    );
  }
  return { policy, objects: refs.map(([, hash]) => byHash.get(hash) as DesiredObject) };
}
