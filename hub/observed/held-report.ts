import { isDeepStrictEqual } from 'node:util';
import type { Report } from '../../shared/wire/messages.ts';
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

/** A hub holds a report for each cluster and bundle, so this copy shares what it can, and has no spare room. */
export function heldReport(report: Report, checksum: number, bytes: number): HeldReport {
  const { session, serial, sequence, digest, revision, outcome } = report;
  return {
    session,
    serial,
    sequence: internValue<Sequence>([sequence[0], sequence[1]]),
    digest: intern(digest),
    revision: intern(revision),
    outcome: internValue({ ...outcome, healthySince: undefined }),
    healthySince: outcome.healthySince,
    checksum,
    bytes,
  };
}

export function saysTheSame(a: HeldReport, b: HeldReport): boolean {
  return (
    a.digest === b.digest &&
    a.healthySince === b.healthySince &&
    compareSequences(a.sequence, b.sequence) === 0 &&
    isDeepStrictEqual(a.outcome, b.outcome)
  );
}

/** One cluster's reports, by bundle. */
export class HeldReports extends Map<string, HeldReport> {
  /** Kept until a report changes, so that a heartbeat at rest costs the same however many bundles there are. */
  #counted: { session: number; sum: number } | undefined;

  override set(bundle: string, report: HeldReport): this {
    this.#counted = undefined;
    return super.set(bundle, report);
  }

  override delete(bundle: string): boolean {
    this.#counted = undefined;
    return super.delete(bundle);
  }

  serialSum(session: number): number {
    if (this.#counted?.session === session) return this.#counted.sum;
    let sum = 0;
    for (const report of this.values()) if (report.session === session) sum += report.serial;
    this.#counted = { session, sum };
    return sum;
  }
}
