import type { Heartbeat, Report } from '../../shared/wire/messages.ts';
import type { HeldReport } from './held-report.ts';

/** A bundle's present run of health on one cluster. */
export interface HealthStreak {
  /** On this replica's steady clock. */
  since: number;
  /** It had lost its health at this revision before. */
  relapsed: boolean;
}

/** Delays in transit move an estimate by less than this. Following them would move the end of every soak. */
const CLOCK_TOLERANCE_MS = 1000;

const isHealthy = ({ outcome }: Report) => outcome.applied && outcome.healthy;

/**
 * Since when each bundle has been healthy on one cluster. An agent says so itself, on its own clock, and so covers
 * the times when no hub was listening. For an agent that does not, only what this replica has seen counts.
 */
export class HealthStreaks {
  /** What to add to a time of the agent's, in that session, to get ours. */
  #clock: { session: number; offset: number } | undefined;
  readonly #seen = new Map<string, { revision: string; since: number | undefined; relapsed: boolean }>();

  noteHeartbeat({ session, clock }: Heartbeat, now: number): void {
    if (clock === undefined) return;
    const offset = now - clock;
    const holds = this.#clock?.session === session && Math.abs(this.#clock.offset - offset) < CLOCK_TOLERANCE_MS;
    if (!holds) this.#clock = { session, offset };
  }

  noteReport(bundle: string, report: HeldReport, now: number): void {
    const { revision, healthySince } = report;
    const seen = this.#seen.get(bundle);
    const before = seen?.revision === revision ? seen : undefined;
    if (healthySince !== undefined || (!before && !isHealthy(report))) this.#seen.delete(bundle);
    else if (!isHealthy(report)) this.#seen.set(bundle, { revision, since: undefined, relapsed: true });
    else this.#seen.set(bundle, { revision, since: before?.since ?? now, relapsed: before?.relapsed ?? false });
  }

  forget(bundle: string): void {
    this.#seen.delete(bundle);
  }

  /** Undefined unless the report is healthy. Until the agent's clock is known, a streak has only just begun. */
  of(bundle: string, report: HeldReport, now: number): HealthStreak | undefined {
    if (!isHealthy(report)) return undefined;
    const { healthySince, outcome } = report;
    if (healthySince === undefined) {
      const seen = this.#seen.get(bundle);
      return { since: seen?.since ?? now, relapsed: seen?.relapsed ?? false };
    }
    if (this.#clock?.session !== report.session) return { since: now, relapsed: false };
    return { since: Math.round(healthySince + this.#clock.offset), relapsed: outcome.relapsed ?? false };
  }
}
