/**
 * Decides where each piece of a document is stored. A piece that a pack holds already stays there. The others ride in
 * the head while they are few, and go into new packs once they are many. So most edits change the head alone, and no
 * edit writes much more than what changed.
 */
import { KIB } from '../bytes.ts';
import { lengthOf, type Piece, type PieceRef } from './pieces.ts';

/** The head is written whole at every save. */
const HEAD_BYTES = 32 * KIB;
/** One edit may have to move half a pack. Smaller packs take more Secrets and more requests. */
const PACK_BYTES = 128 * KIB;

/** Pieces that follow each other in one place. The head is place 0, and then come the kept packs and the new ones. */
export type Extent = [place: number, firstPiece: number, count: number];

export interface Layout<Pack> {
  inHead: Piece[];
  kept: Pack[];
  added: Piece[][];
  extents: Extent[];
}

/** Of about equal size, so that no pack is a small rest. */
function intoPacks(pieces: Piece[]): Piece[][] {
  const total = lengthOf(pieces);
  const size = total / Math.ceil(total / PACK_BYTES);
  let at = 0;
  const packOf = ({ length }: Piece) => Math.floor(((at += length) - length / 2) / size);
  return [...Map.groupBy(pieces, packOf).values()];
}

function extentsOf(pieces: readonly Piece[], places: (readonly PieceRef[])[]): Extent[] {
  const found = new Map<string, [place: number, index: number]>();
  for (const [place, held] of places.entries()) {
    for (const [index, { digest }] of held.entries()) if (!found.has(digest)) found.set(digest, [place, index]);
  }
  const extents: Extent[] = [];
  for (const { digest } of pieces) {
    const last = extents.at(-1);
    if (last && places[last[0]]?.[last[1] + last[2]]?.digest === digest) last[2]++;
    else extents.push([...(found.get(digest) as [number, number]), 1]);
  }
  return extents;
}

/** A pack is given up once less than half of it is in use, so packs never take more than twice the document. */
export function layOut<Pack extends { pieces: readonly PieceRef[] }>(
  pieces: readonly Piece[],
  packs: readonly Pack[],
): Layout<Pack> {
  const unplaced = new Map(pieces.map((piece) => [piece.digest, piece]));
  const kept: Pack[] = [];
  for (const pack of packs) {
    const used = pack.pieces.filter(({ digest }) => unplaced.has(digest));
    if (2 * lengthOf(used) < lengthOf(pack.pieces)) continue;
    kept.push(pack);
    for (const { digest } of used) unplaced.delete(digest);
  }
  const rest = [...unplaced.values()];
  const [inHead, added] = lengthOf(rest) <= HEAD_BYTES ? [rest, []] : [[], intoPacks(rest)];
  return { inHead, kept, added, extents: extentsOf(pieces, [inHead, ...kept.map((pack) => pack.pieces), ...added]) };
}
