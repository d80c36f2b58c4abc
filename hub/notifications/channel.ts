// One Notifier at work: it looks, stores the journal, and then sends what is in the stored outbox, one entry at a time.
// Looking and sending do not wait for each other, and only a look writes the journal.

import { isDeepStrictEqual } from 'node:util';
import { shortDigest } from '../../shared/digest.ts';
import { type Notifier, setsCommitStatus } from '../../shared/resources/notifier.ts';
import { DamagedDocument, type SecretStore } from '../../shared/store/secret-store.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { formatTime, steadyNow } from '../../shared/time.ts';
import { Attempts } from './attempts.ts';
import { DeliveryError } from './http.ts';
import { type Entry, emptyJournal, type Journal, parseJournal } from './journal.ts';
import type { Standing } from './notifier-status.ts';
import type { Receiver } from './receiver.ts';
import type { Schedule } from './schedule.ts';
import { advance, type Fleet } from './scope.ts';

/** Slack and GitHub both ask for at most one post a second. */
const PAUSE_MS = { Webhook: 0, Slack: 1000, GitHub: 1000, GitLab: 0 };

export type Result = 'delivered' | 'failed' | 'dropped';

export interface ChannelOptions {
  key: string;
  fleet: Fleet;
  store: Pick<SecretStore, 'load' | 'save'>;
  schedule: Schedule;
  /** Throws a DeliveryError, or any other error once this replica must not send. */
  deliver: (receiver: Receiver, entry: Entry) => Promise<void>;
  /** An attempt has ended, so another look is due. */
  onResult: (result: Result) => void;
  log: Logger;
}

export class Channel {
  readonly #options: ChannelOptions;
  readonly #attempts = new Attempts();
  readonly #firstSeen = new Map<string, number>();
  #stored: { journal: Journal | undefined; version: string | null } | undefined;
  /** Set only together with the outbox that was stored for it. */
  #open: { receiver: Receiver; outbox: readonly Entry[] } | undefined;
  #settings: string | undefined;
  #sending = false;
  #lastDeliveryTime: string | undefined;

  constructor(options: ChannelOptions) {
    this.#options = options;
  }

  /** Nothing more is sent until the next look. */
  pause(): void {
    this.#open = undefined;
  }

  /** `standing` is undefined while an inherited outbox has not been tried: the last leader's status still holds. */
  async look(notifier: Notifier, receiver: Receiver): Promise<{ standing?: Standing; againAt: number }> {
    const { key, fleet, store } = this.#options;
    const attempts = this.#attempts;
    const { type, url, token, ca } = receiver;
    const settings = shortDigest([notifier.metadata.uid, notifier.metadata.generation, url, token, ca]);
    if (settings !== this.#settings) {
      this.pause();
      attempts.hurry();
      this.#settings = settings;
    }
    const owner = `${notifier.metadata.uid} ${setsCommitStatus(type) ? shortDigest([type, url]) : 'messages'}`;
    this.#stored ??= await this.#load();
    let { journal: before, version } = this.#stored;
    if (before?.owner !== owner) before = emptyJournal(owner);
    const left = { ...before, outbox: before.outbox.filter(({ id }) => !attempts.done.has(id)) };
    const look = { notifier, receiver, journal: left, firstSeen: this.#firstSeen, now: steadyNow() };
    const { journal, againAt, remark } = advance(fleet, look);
    if (!isDeepStrictEqual(journal, before)) {
      try {
        version = await store.save(key, JSON.stringify(journal), { expectVersion: version });
      } catch (error) {
        // The save may have happened, and then the outbox in hand has statuses that the stored one has replaced.
        this.#stored = undefined;
        this.pause();
        throw error;
      }
      this.#stored = { journal, version };
    }
    const { outbox } = journal;
    this.#open = { receiver, outbox };
    attempts.keepTo(outbox, performance.now());
    this.#plan();
    const wasFailing = notifier.status?.conditions?.some(({ reason }) => reason === 'DeliveryFailed');
    if (wasFailing && !attempts.tried && outbox.length > 0) return { againAt };
    const lastDeliveryTime = this.#lastDeliveryTime;
    return { standing: { failing: attempts.problem, pending: outbox.length, lastDeliveryTime, remark }, againAt };
  }

  /** A damaged journal is begun anew, which repeats some messages. One of a newer release is left alone. */
  async #load(): Promise<{ journal: Journal | undefined; version: string | null }> {
    const { key, store, log } = this.#options;
    const stored = await store.load(key).catch((error: unknown) => {
      if (!(error instanceof DamagedDocument) || error.document.newerFormat) throw error;
      return { text: '', version: error.document.version };
    });
    const journal = stored && parseJournal(stored.text);
    if (stored && !journal) log.warn('its journal cannot be read, and is begun anew');
    this.#attempts.inherit(journal?.outbox ?? [], performance.now());
    return { journal, version: stored?.version ?? null };
  }

  #plan(): void {
    const now = performance.now();
    const next = this.#sending ? undefined : this.#attempts.next(this.#open?.outbox ?? [], now);
    if (next) this.#options.schedule.add(this.#options.key, next.at - now, () => void this.#send());
  }

  async #send(): Promise<void> {
    if (this.#sending) return;
    this.#sending = true;
    try {
      while (this.#open) {
        const now = performance.now();
        const next = this.#attempts.next(this.#open.outbox, now);
        if (!next || next.at > now) break;
        this.#options.onResult(await this.#attempt(this.#open.receiver, next.entry));
      }
    } catch (err) {
      this.pause();
      this.#options.log.warn({ err }, 'stopped sending');
    }
    this.#sending = false;
    this.#plan();
  }

  async #attempt(receiver: Receiver, entry: Entry): Promise<Result> {
    const { deliver, log } = this.#options;
    const pauseMs = PAUSE_MS[receiver.type];
    try {
      await deliver(receiver, entry);
      this.#attempts.delivered(entry, performance.now(), pauseMs);
      this.#lastDeliveryTime = formatTime(Date.now());
      return 'delivered';
    } catch (error) {
      if (!(error instanceof DeliveryError)) throw error;
      const known = this.#attempts.problem;
      const isDropped = this.#attempts.failed(entry, error, performance.now(), pauseMs);
      if (isDropped) log.warn({ id: entry.id }, `gave up a message after a day of refusals: ${error.message}`);
      else if (this.#attempts.problem !== known) log.warn({ id: entry.id }, `cannot deliver: ${error.message}`);
      return isDropped ? 'dropped' : 'failed';
    }
  }
}
