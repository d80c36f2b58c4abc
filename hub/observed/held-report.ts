import { isDeepStrictEqual } from 'node:util';
import { digestOfSerials, type Heartbeat, type Report } from '../../shared/wire/messages.ts';
import { compareSequences, type Sequence } from '../../shared/wire/sequence.ts';
import { intern, internValue } from '../common/intern.ts';

export interface HeldReport extends Report {
  /** Taken out of the outcome, which is then the same on most clusters. */
  healthySince: number | undefined;
  /** Of its envelope, so that reading the same one again need not open it. */
  checksum: number;
  /** What it unpacked to. */
  bytes: number;
}

/** A larger report is seldom the same on two clusters, and may be nested too deeply to compare. */
const MAX_SHARED_BYTES = 1024;

/** A hub holds a report for each cluster and bundle, so this copy shares what it can, and has no spare room. */
export function heldReport(report: Report, checksum: number, bytes: number): HeldReport {
  const { session, serial, replaces, counted, sequence, digest, revision, outcome } = report;
  const timeless = { ...outcome, message: intern(outcome.message), healthySince: undefined };
  return {
    session,
    serial,
    replaces,
    counted,
    sequence: internValue<Sequence>([sequence[0], sequence[1]]),
    digest: intern(digest),
    revision: intern(revision),
    outcome: bytes <= MAX_SHARED_BYTES ? internValue(timeless) : timeless,
    healthySince: outcome.healthySince,
    checksum,
    bytes,
  };
}

/** False for a large report, which only costs a look at its status. */
export function saysTheSame(a: HeldReport, b: HeldReport): boolean {
  return (
    b.bytes <= MAX_SHARED_BYTES &&
    a.digest === b.digest &&
    a.healthySince === b.healthySince &&
    compareSequences(a.sequence, b.sequence) === 0 &&
    isDeepStrictEqual(a.outcome, b.outcome)
  );
}

/**
 * The serial that the report's bundle had at a heartbeat: 0 if it had no report, and Infinity if this one is too late to
 * tell. A newer report must not count as itself, or it could make up in the sum for another that is being withheld.
 */
function serialAt(lastSerial: number, { serial, replaces = Infinity, counted = Infinity }: Report): number {
  if (serial <= lastSerial) return serial;
  if (replaces <= lastSerial) return replaces;
  return counted <= lastSerial ? counted : Infinity;
}

type Totals = Pick<Heartbeat, 'session' | 'lastSerial' | 'reports' | 'serialSum' | 'serialDigest'>;

/** One cluster's reports, by bundle. */
export class HeldReports extends Map<string, HeldReport> {
  /** Kept until a report changes, so that a heartbeat at rest costs the same however many bundles there are. */
  #totals: Totals | undefined;

  override set(bundle: string, report: HeldReport): this {
    this.#totals = undefined;
    return super.set(bundle, report);
  }

  override delete(bundle: string): boolean {
    this.#totals = undefined;
    return super.delete(bundle);
  }

  /** Whether these are the reports that the heartbeat counts, or have replaced them. */
  match(heartbeat: Totals): boolean {
    const { reports, serialSum, serialDigest } = this.#totalsAt(heartbeat);
    const addsUp = reports === heartbeat.reports && serialSum === heartbeat.serialSum;
    return addsUp && (heartbeat.serialDigest ?? serialDigest) === serialDigest;
  }

  /** Whether some have been replaced since a later heartbeat, so that this one says nothing about them. */
  arePast(heartbeat: Totals): boolean {
    return this.#totalsAt(heartbeat).serialSum === Infinity;
  }

  areBehind(heartbeat: Totals): boolean {
    return this.#totalsAt(heartbeat).serialSum < heartbeat.serialSum;
  }

  #totalsAt({ session, lastSerial }: Totals): Totals {
    if (this.#totals?.session === session && this.#totals.lastSerial === lastSerial) return this.#totals;
    const serials: number[] = [];
    for (const report of this.values()) {
      const serial = report.session === session ? serialAt(lastSerial ?? Infinity, report) : 0;
      if (serial > 0) serials.push(serial);
    }
    const serialSum = serials.reduce((sum, serial) => sum + serial, 0);
    this.#totals = { session, lastSerial, reports: serials.length, serialSum, serialDigest: digestOfSerials(serials) };
    return this.#totals;
  }
}
