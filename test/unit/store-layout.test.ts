import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { KIB } from '../../shared/bytes.ts';
import { layOut } from '../../shared/store/layout.ts';
import {
  type Attachment,
  contentDigestOf,
  lengthOf,
  type Piece,
  pieceBytes,
  piecesOf,
  RecordReader,
} from '../../shared/store/pieces.ts';

const noise = (seed: number, length: number) =>
  createHash('shake256', { outputLength: length }).update(String(seed)).digest('base64').slice(0, length);

/** One document's packs from save to save. */
class Saves {
  packs: { pieces: Piece[] }[] = [];

  async save(records: Attachment[]) {
    const { inHead, kept, added, extents } = layOut(await piecesOf(records), this.packs);
    this.packs = [...kept, ...added.map((pieces) => ({ pieces }))];
    const places = [inHead, ...this.packs.map(({ pieces }) => pieces)];
    return {
      addedPacks: added.length,
      written: lengthOf([...inHead, ...added.flat()]),
      read: () => extents.flatMap(([place, first, count]) => places[place].slice(first, first + count)),
    };
  }
}

test('records come back as they were, whatever was stored before them', async () => {
  // Few seeds, so that records repeat within a document and from one to the next.
  const long = fc.tuple(fc.nat(5), fc.constantFrom(900, 20_000, 150_000));
  const record = fc.oneof(
    fc.string({ unit: 'binary' }),
    long.map(([seed, length]) => noise(seed, length).replaceAll('a', '€')),
  );
  const roundTrip = fc.asyncProperty(fc.array(fc.array(record, { maxLength: 8 }), { maxLength: 4 }), async (all) => {
    const saves = new Saves();
    for (const records of all) {
      const [reader, bytesOf] = [new RecordReader(), pieceBytes()];
      const pieces = (await saves.save(records)).read();
      for (const piece of pieces) reader.push(bytesOf(piece));
      expect(pieces.every((piece) => contentDigestOf(bytesOf(piece)) === piece.digest)).toBe(true);
      expect(reader.records.map(String)).toEqual(records);
      expect((await saves.save(records)).addedPacks).toBe(0);
    }
  });
  await fc.assert(roundTrip, { seed: 1, numRuns: 30 });
});

test.for([5, 200, 5000])('no insertion into one of %i records of 5 MB writes much', async (count) => {
  const records = Array.from({ length: count }, (_, seed) => ({ json: noise(seed, 5e6 / count) }));
  const saves = new Saves();
  await saves.save(records);
  for (let step = 0; step < 40; step++) {
    const index = (step * 257) % count;
    const { json } = records[index];
    const at = Math.floor((json.length * step) / 40);
    records[index] = { json: `${json.slice(0, at)}!${json.slice(at)}` };
    expect((await saves.save(records)).written).toBeLessThan(160 * KIB);
  }
});

test('over many edits, few add a pack, and packs stay within twice the document', async () => {
  const records = Array.from({ length: 200 }, (_, seed) => ({ json: noise(seed, KIB) }));
  const saves = new Saves();
  await saves.save(records);
  let packsAdded = 0;
  for (let step = 0; step < 600; step++) {
    records[(step * 37) % 200] = { json: noise(200 + step, KIB) };
    const { addedPacks, written } = await saves.save(records);
    packsAdded += addedPacks;
    expect(written).toBeLessThan(160 * KIB);
    expect(lengthOf(saves.packs.flatMap(({ pieces }) => pieces))).toBeLessThanOrEqual(2 * 200 * (KIB + 1));
  }
  expect(packsAdded).toBeLessThan(600 / 15);
});

test('an edit reads no other object', async () => {
  let reads = 0;
  const records: Attachment[] = Array.from({ length: 500 }, (_, seed) => ({
    get json() {
      reads++;
      return noise(seed, 1000);
    },
  }));
  await piecesOf(records);
  await piecesOf(records.with(250, 'edited'));
  expect(reads).toBe(500);
});
