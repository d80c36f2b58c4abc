import { UserError } from '../../shared/errors.ts';
import { sleep } from '../../shared/runtime/timers.ts';
import { steadyNow } from '../../shared/time.ts';
import { VERSION } from '../../shared/version.ts';
import { digestOfSerials, type Heartbeat, MAX_FETCHING } from '../../shared/wire/messages.ts';
import type { Capabilities } from '../cluster/capabilities.ts';
import type { Outcomes } from './outcomes.ts';
import type { Session } from './session.ts';

export type ClusterCapabilities = Pick<Capabilities, 'version' | 'apis' | 'onChange'>;

type Refusal = Omit<Heartbeat['refused'][number], 'bundle'>;

const MAX_REFUSALS = 1000;
const HEARTBEATS_FOR_RECORDS = 3;
const TURN_POLL_MS = 100;
const SPREAD_MS_PER_REPORT = 75;

/**
 * Writes the reports and heartbeats of one session. Reports go one batch at a time, so that they arrive in order. A heartbeat
 * may pass a batch, and counts only the reports that have been written.
 */
export class Reporter {
  readonly #session: Session;
  readonly #outcomes: Outcomes;
  readonly #capabilities: ClusterCapabilities;
  readonly #dirty = new Set<string>();
  readonly #serials = new Map<string, number>();
  /** For the bundles that have been reported since the last heartbeat: the serials that it counted. */
  readonly #counted = new Map<string, number>();
  readonly #refusals = new Map<string, Refusal>();
  readonly #fetching = new Set<string>();
  /** The highest that has been written. */
  #lastSerial = 0;
  #lastHeartbeat: Buffer | undefined;
  #heartbeatDue = true;
  #resendDue = true;
  #apisDue = false;
  #wake: (() => void) | undefined;

  constructor(session: Session, outcomes: Outcomes, capabilities: ClusterCapabilities) {
    this.#session = session;
    this.#outcomes = outcomes;
    this.#capabilities = capabilities;
  }

  /** Rejects when the connection fails, or the session is over. `onAnswer` tells that the line still works. */
  async run(signal: AbortSignal, onAnswer: () => void): Promise<void> {
    const { heartbeatMs } = this.#session;
    this.#outcomes.onChange = (bundle) => {
      this.#dirty.add(bundle);
      this.#wake?.();
    };
    this.#capabilities.onChange = () => this.#requestHeartbeat();
    const timer = setInterval(() => this.#requestHeartbeat(), heartbeatMs);
    signal.addEventListener('abort', () => this.#wake?.(), { once: true });
    try {
      await this.#awaitTurn(signal);
      while (!signal.aborted) {
        if (this.#dirty.size > 0) await this.#beatDuring(this.#writeNews(), onAnswer);
        if (this.#heartbeatDue) {
          this.#heartbeatDue = false;
          const { nonce, flushed } = await this.#checkForLoss();
          if (!flushed) await this.#catchUp().then(() => this.#writeHeartbeat(nonce));
          onAnswer();
          if (flushed) await this.#startOver(signal, onAnswer);
        }
        if (this.#dirty.size > 0 || this.#heartbeatDue || signal.aborted) continue;
        await this.#woken();
      }
    } finally {
      clearInterval(timer);
    }
  }

  resendAll(): void {
    this.#resendDue = true;
    this.#requestHeartbeat();
  }

  sendApis(): void {
    this.#apisDue = true;
    this.#requestHeartbeat();
  }

  refusedBundles(): string[] {
    return [...this.#refusals.keys()];
  }

  setRefusal(bundle: string, refusal: Refusal | undefined): void {
    if (this.#refusals.get(bundle)?.message === refusal?.message) return;
    if (!refusal) this.#refusals.delete(bundle);
    else if (this.#refusals.size < MAX_REFUSALS) this.#refusals.set(bundle, refusal);
    this.#requestHeartbeat();
  }

  /** Heartbeats name the bundle meanwhile, so that the hub does not take it for lagging and send it again. */
  whileFetching<T>(bundle: string, content: Promise<T>): Promise<T> {
    this.#fetching.add(bundle);
    return content.finally(() => this.#fetching.delete(bundle));
  }

  #woken(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** Large reports on a slow link must not make the agent look silent. Anything but a plain heartbeat waits for them. */
  async #beatDuring(write: Promise<void>, onAnswer: () => void): Promise<void> {
    const written = write.then(() => true);
    const isDue = () => this.#heartbeatDue && this.#lastHeartbeat && !this.#resendDue;
    while (!(await Promise.race([written, isDue() ? undefined : this.#woken()]))) {
      if (!isDue()) continue;
      const { nonce, flushed } = await this.#checkForLoss();
      if (flushed) return write;
      this.#heartbeatDue = false;
      await this.#writeHeartbeat(nonce);
      onAnswer();
    }
  }

  #requestHeartbeat(): void {
    this.#heartbeatDue = true;
    this.#wake?.();
  }

  /**
   * The first heartbeat retires the last session's reports, so it waits for our own: a restart must not show as a dip.
   * Repeating many waits a random time too, since after a loss of Redis the whole fleet does it. News goes out meanwhile.
   */
  async #awaitTurn(signal: AbortSignal): Promise<void> {
    const { heartbeatMs } = this.#session;
    const start = performance.now();
    const repeats = this.#outcomes.complete ? this.#outcomes.bundles().length : 0;
    const turn = Math.random() * Math.min(heartbeatMs * 1.5, repeats * SPREAD_MS_PER_REPORT);
    const isTime = (waited: number) => waited >= turn && (this.#outcomes.complete || waited >= heartbeatMs);
    while (!signal.aborted && !isTime(performance.now() - start)) {
      if (this.#dirty.size > 0) await this.#writeNews();
      await sleep(TURN_POLL_MS, signal);
    }
  }

  /**
   * The session outlives a flush, so jobs are taken all along, but only if the hub puts the records back. It does not
   * when it is down, has not noticed, or has revoked this cluster and deleted its keys.
   */
  async #startOver(signal: AbortSignal, onAnswer: () => void): Promise<void> {
    const { connection, peer, heartbeatMs } = this.#session;
    this.#warnOfLoss();
    const deadline = performance.now() + heartbeatMs * HEARTBEATS_FOR_RECORDS;
    this.#lastHeartbeat = undefined;
    await this.#awaitTurn(signal);
    while (!signal.aborted && (await connection.records()).size === 0) {
      if (performance.now() > deadline) throw new UserError(`the hub has not put back what ${peer} lost`);
      onAnswer();
      await sleep(heartbeatMs / 10, signal);
    }
    this.resendAll();
  }

  #warnOfLoss(): void {
    const { peer, log } = this.#session;
    log.warn(`${peer} has lost data; reporting everything again`);
  }

  #writeNews(): Promise<void> {
    const bundles = [...this.#dirty];
    this.#dirty.clear();
    return this.#writeReports(bundles, 'news');
  }

  /** A report that is only repeated keeps its serial, so a hub that has it sees that from the heartbeat's counts. */
  async #writeReports(bundles: string[], occasion: 'news' | 'repeat'): Promise<void> {
    const { connection, channel, id: session } = this.#session;
    const sealed = new Map<string, Buffer>();
    const serials = new Map<string, number>();
    let lastSerial = this.#lastSerial;
    for (const bundle of bundles) {
      const finding = this.#outcomes.get(bundle);
      if (!finding) continue;
      const isNews = occasion === 'news' || this.#dirty.has(bundle);
      const replaces = this.#serials.get(bundle) ?? 0;
      const counted = this.#counted.get(bundle) ?? replaces;
      const serial = isNews || replaces === 0 ? ++lastSerial : replaces;
      serials.set(bundle, serial);
      sealed.set(bundle, channel.seal('report', bundle, { session, serial, replaces, counted, ...finding }));
    }
    if (sealed.size > 0) await connection.report(sealed, { notify: occasion === 'news' });
    for (const [bundle, serial] of serials) {
      if (!this.#counted.has(bundle)) this.#counted.set(bundle, this.#serials.get(bundle) ?? 0);
      this.#serials.set(bundle, serial);
    }
    this.#lastSerial = lastSerial;
  }

  /** A flush takes the reports too. The heartbeat alone goes when the hub ends the session, or another agent writes. */
  async #checkForLoss(): Promise<{ nonce: string; flushed: boolean }> {
    const { connection, peer } = this.#session;
    const [current, stored] = await Promise.all([connection.nonce(), connection.lastHeartbeat()]);
    const nonce = current?.slice(0, 320) ?? '';
    if (!this.#lastHeartbeat || stored?.equals(this.#lastHeartbeat)) return { nonce, flushed: false };
    if (stored) throw new UserError(`${peer} has lost data, or another agent uses these credentials`);
    const flushed = (await connection.reported()).length < this.#serials.size;
    if (!flushed) throw new UserError(`the hub has ended the session, or ${peer} has lost data`);
    return { nonce, flushed };
  }

  /** Makes the stored reports those that the next heartbeat is to vouch for. */
  async #catchUp(): Promise<void> {
    const repeats = this.#resendDue;
    if (repeats) {
      this.#resendDue = false;
      // The heartbeat's notification covers these: a hub that finds its counts off reads them in one go.
      await this.#writeReports(this.#outcomes.bundles(), 'repeat');
    }
    await this.#dropForgotten(repeats ? await this.#session.connection.reported() : []);
  }

  async #writeHeartbeat(nonce: string): Promise<void> {
    const { connection, channel, id: session } = this.#session;
    const { version, apis } = this.#capabilities;
    const list = this.#apisDue ? apis?.list : undefined;
    this.#apisDue = false;
    this.#counted.clear();
    const envelope = channel.seal('heartbeat', '', {
      session,
      nonce,
      reports: this.#serials.size,
      serialSum: this.#serials.values().reduce((sum, serial) => sum + serial, 0),
      lastSerial: this.#lastSerial,
      serialDigest: digestOfSerials(this.#serials.values()),
      clock: steadyNow(),
      agentVersion: VERSION,
      kubernetesVersion: version,
      apis: { digest: apis?.digest, list },
      fetching: this.#fetching.size > 0 ? this.#fetching.values().take(MAX_FETCHING).toArray() : undefined,
      refused: [...this.#refusals].map(([bundle, refusal]) => ({ bundle: bundle.slice(0, 320), ...refusal })),
    });
    const { replaced } = await connection.heartbeat(envelope);
    this.#lastHeartbeat = envelope;
    // A flush since the check for a loss would leave no other trace, now that there is a heartbeat again.
    if (replaced || (await connection.reported()).length >= this.#serials.size) return;
    this.#warnOfLoss();
    this.resendAll();
  }

  /** Removes the reports of bundles that this agent no longer holds, also those of an earlier session or an old dump. */
  async #dropForgotten(stored: readonly string[]): Promise<void> {
    const { connection } = this.#session;
    const held = new Set(this.#outcomes.bundles());
    const fields = [...this.#serials.keys(), ...stored];
    const forgotten = fields.filter((field) => !held.has(field));
    for (const bundle of forgotten) this.#serials.delete(bundle);
    if (forgotten.length > 0) await connection.dropReports(forgotten);
  }
}
