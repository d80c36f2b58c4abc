import { messageOf, UserError } from '../../shared/errors.ts';
import type { TransportMetrics } from '../../shared/redis/metrics.ts';
import { backoffDelay } from '../../shared/runtime/backoff.ts';
import { aborted, every, sleep } from '../../shared/runtime/timers.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { type AgentCredentials, UNKNOWN_CREDENTIALS } from '../../shared/wire/credentials.ts';
import type { Job } from '../../shared/wire/messages.ts';
import type { KeyChoice, Keyring } from '../credentials/keyring.ts';
import type { Target } from '../model/target.ts';
import type { AgentTransport, Connection } from '../transport/transport.ts';
import { ContactRefused, makeContact } from './contact.ts';
import { type Fetches, Inbox } from './inbox.ts';
import { Outcomes } from './outcomes.ts';
import { answerPreview } from './previews.ts';
import { type ClusterCapabilities, Reporter } from './reporter.ts';
import type { Session } from './session.ts';

interface HubLinkOptions {
  target: Target;
  transport: (credentials: AgentCredentials) => AgentTransport;
  identity: string;
  capabilities: ClusterCapabilities;
  keyring: Pick<Keyring, 'choose'>;
  /** What to do when the gateway does not know the credentials. */
  remedy?: string;
  syncPeriod: number;
  metrics: TransportMetrics;
  log: Logger;
}

const RECONNECT = { baseMs: 200, maxMs: 4000 };
const REFUSED_RETRY_MS = 10_000;
const STALLED_AFTER_MS = 15_000;
/** For a new key that cannot be stored, or does not work yet. The old one serves in the meantime. */
const ROTATION_RETRY = { baseMs: 1000, maxMs: 300_000 };

/** Ends a session that works, as a step of a rotation. */
class Rotating extends UserError {}

/**
 * Keeps a session with the hub. Whatever goes wrong with it, the connection is dropped and everything starts over from
 * contact, so there is one way to recover and it is the one that every start takes.
 */
export class HubLink {
  connected = false;
  readonly #options: HubLinkOptions;
  readonly #outcomes: Outcomes;
  readonly #fetches: Fetches = new Map();
  #attempt: AbortController | undefined;
  #onProgress: (() => void) | undefined;
  #failures = 0;
  #unfinishedRotations = 0;
  #reconnectSpreadMs = 0;

  constructor(options: HubLinkOptions) {
    this.#options = options;
    this.#outcomes = new Outcomes(options.target);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { target, remedy, metrics, log } = this.#options;
    await Promise.race([target.loaded(), aborted(signal)]);
    signal.addEventListener('abort', () => this.reconnect('the agent is stopping'), { once: true });
    let lastProblem: string | undefined;
    while (!signal.aborted) {
      const error = await this.#connectOnce();
      const problem = messageOf(error);
      const advice = remedy && problem.includes(UNKNOWN_CREDENTIALS) ? `; ${remedy}` : '';
      if (error instanceof Rotating) log.info(problem);
      else if (!signal.aborted && (this.connected || problem !== lastProblem))
        log.warn(`no contact with the hub: ${problem}${advice}`);
      lastProblem = problem;
      // A fleet loses its connections all at once, and must not come back all at once.
      const turn = this.connected && !(error instanceof Rotating) ? Math.random() * this.#reconnectSpreadMs : 0;
      this.connected = false;
      metrics.up.set(0);
      await sleep(turn + (error instanceof ContactRefused ? REFUSED_RETRY_MS : this.#nextRetryMs()), signal);
    }
  }

  /** A large fleet that tried again every few seconds would ask more of the gateway and the hub than they can answer. */
  #nextRetryMs(): number {
    const maxMs = Math.max(RECONNECT.maxMs, this.#reconnectSpreadMs / 2);
    return backoffDelay(this.#failures++, { ...RECONNECT, maxMs });
  }

  reconnect(reason: string): void {
    this.#attempt?.abort(new UserError(reason));
  }

  /** Resolves with what ended the connection. */
  async #connectOnce(): Promise<unknown> {
    const attempt = new AbortController();
    this.#attempt = attempt;
    let transport: AgentTransport | undefined;
    try {
      const choice = await this.#options.keyring.choose();
      attempt.signal.throwIfAborted();
      transport = this.#options.transport(choice.credentials);
      throw await this.#connect(choice, transport, attempt);
    } catch (error) {
      return error instanceof UserError || !transport ? error : new UserError(transport.explain(error));
    }
  }

  async #connect(
    { credentials, settle }: KeyChoice,
    transport: AgentTransport,
    attempt: AbortController,
  ): Promise<unknown> {
    const { identity, metrics, log } = this.#options;
    const { peer } = transport;
    const end = (error: unknown) => attempt.abort(error);
    const watchdog = setTimeout(() => end(new UserError(`${peer} does not answer`)), STALLED_AFTER_MS);
    let connection: Connection | undefined;
    try {
      const channel = new Channel({ ...credentials, identity });
      connection = transport.connect({ onLost: end, onProgress: () => this.#onProgress?.() });
      makeContact(
        { connection, peer, channel, takesOffers: settle !== undefined, metrics, log },
        identity,
        attempt.signal,
      )
        .then((session) => {
          clearTimeout(watchdog);
          return Promise.all([
            this.#serve(session, attempt.signal, end),
            this.#settle(session, settle, attempt.signal),
          ]);
        })
        .catch(end);
      await aborted(attempt.signal);
      return attempt.signal.reason;
    } finally {
      clearTimeout(watchdog);
      connection?.close();
    }
  }

  /** Stores what this contact has shown about the keys. If a rotation is not over with that, it ends the session. */
  async #settle({ offered, log }: Session, settle: KeyChoice['settle'], signal: AbortSignal): Promise<void> {
    if (!settle || signal.aborted) return;
    try {
      await settle(offered);
      if (!offered) {
        this.#unfinishedRotations = 0;
        return;
      }
    } catch (error) {
      log.error(`cannot store the cluster's keys: ${messageOf(error)}`);
    }
    const earlier = this.#unfinishedRotations++;
    if (earlier > 0) await sleep(backoffDelay(earlier - 1, ROTATION_RETRY), signal);
    throw new Rotating('connecting again to change keys');
  }

  async #serve(session: Session, signal: AbortSignal, end: (error: unknown) => void): Promise<void> {
    const { target, syncPeriod, capabilities, log } = this.#options;
    signal.throwIfAborted();
    this.connected = true;
    this.#reconnectSpreadMs = session.reconnectSpreadMs;
    log.info('in contact with the hub');
    const watchdog = setTimeout(
      () => end(new UserError(`${session.peer} does not answer`)),
      session.heartbeatMs * 3 + 2000,
    );
    signal.addEventListener('abort', () => clearTimeout(watchdog), { once: true });
    const feedWatchdog = () => {
      if (!signal.aborted) watchdog.refresh();
    };
    this.#onProgress = feedWatchdog;
    const reporter = new Reporter(session, this.#outcomes, capabilities);
    const inbox = new Inbox(session, target, reporter, this.#fetches);
    const handle = ({ bundle, blobs, preview, resend, contact, apis }: Job) => {
      if (contact) return end(new Rotating('connecting again to fetch a new key'));
      if (bundle) return inbox.lookAt(bundle, blobs);
      if (preview) {
        answerPreview(session, target, preview).catch((error) => log.warn(`preview failed: ${messageOf(error)}`));
        return;
      }
      if (apis) return reporter.sendApis();
      if (resend) reporter.resendAll();
      inbox.lookAtAll().catch(end);
    };
    await Promise.all([
      reporter.run(signal, () => {
        feedWatchdog();
        this.#failures = 0;
      }),
      inbox.run(signal),
      session.connection.changes(handle, signal),
      every(syncPeriod, signal, () => inbox.lookAtAll(), end),
    ]);
  }
}
