// Decides which messages a Webhook or Slack receiver is owed. A change that is held back is not noted, so the next look
// finds it again, or finds that it has undone itself. The present state is therefore always told in the end.

import { randomUUID } from 'node:crypto';
import { keyOf } from '../../shared/objects.ts';
import type { State } from '../../shared/resources/names.ts';
import { listSome } from '../../shared/text.ts';
import type { Journal, Message, Noted, Step } from './journal.ts';
import { after, nextAllowed, paced } from './pace.ts';
import type { Reading } from './readings.ts';

export const MAX_OUTBOX = 200;
const MAX_ITEMS = 1000;
/** Clusters that lose contact together are found silent over several seconds. */
const DEBOUNCE = { quietMs: 5000, longestMs: 30_000, singles: 2 };
/** Beyond this allowance for one Notifier, changes are told in summaries. */
const SINGLES = { burst: 30, refillMs: 3000 };
const SUMMARY_GAP_MS = 15_000;

export interface AnnounceInput {
  journal: Journal;
  readings: readonly Reading[];
  /** Whether a subject without a reading is known to be gone. */
  isGone: (subject: string) => boolean;
  states: readonly State[];
  /** When the Notifier was made. What was Ready by then is no news. */
  createdAt: string;
  /** When each waiting change of contact was first seen. The caller keeps it from one look to the next. */
  firstSeen: Map<string, number>;
  now: number;
}

interface Change {
  reading: Reading;
  before: Noted | undefined;
}

/** The journal lists only the clusters that are not Ready. */
const CONNECTED: Noted = { state: 'Ready', revision: '', occasion: '' };

const isAboutContact = ({ reading, before }: Change) =>
  reading.state === 'Unknown' || (before?.state === 'Unknown' && before.revision === reading.revision);

export function announce(input: AnnounceInput): Step {
  const { readings, states, createdAt, isGone, now } = input;
  const noted = Object.fromEntries(Object.entries(input.journal.noted).filter(([subject]) => !isGone(subject)));
  const journal = { ...input.journal, begun: true, noted, outbox: [...input.journal.outbox] };
  const changes: Change[] = [];
  for (const reading of readings) {
    const { subject, kind, state, revision, occasion, since } = reading;
    const before = noted[subject] ?? (kind === 'TargetCluster' ? CONNECTED : undefined);
    if (before?.state === state && before.revision === revision && before.occasion === occasion) continue;
    // Times are whole seconds. Within the Notifier's own, only what its first look finds came before it.
    const isOld = !before && state === 'Ready' && (input.journal.begun ? since < createdAt : since <= createdAt);
    if (states.includes(state) && !isOld) changes.push({ reading, before });
    // Passing through Progressing, as after a restart or when a cluster joins, does not make the same state news.
    else if (state !== 'Progressing') note(journal, reading, before?.pace);
  }
  // Room comes with a delivery, which causes another look.
  if (journal.outbox.length >= MAX_OUTBOX) return { journal, againAt: Infinity };
  const { contact = [], other = [] } = Object.groupBy(changes, (each) => (isAboutContact(each) ? 'contact' : 'other'));
  const againAt = Math.min(tellContact(journal, contact, input), tellOthers(journal, other, now));
  return { journal, againAt };
}

function tellContact(journal: Journal, changes: readonly Change[], { firstSeen, now }: AnnounceInput): number {
  const seen = changes.map(({ reading: { subject } }) => [subject, firstSeen.get(subject) ?? now] as const);
  firstSeen.clear();
  if (changes.length === 0) return Infinity;
  let [first, last] = [now, 0];
  for (const [, at] of seen) [first, last] = [Math.min(first, at), Math.max(last, at)];
  const debounced = Math.min(after(last, DEBOUNCE.quietMs, now), first + DEBOUNCE.longestMs);
  const dueAt = Math.max(debounced, nextAllowed(journal.contactPace, now));
  if (dueAt > now) {
    for (const [subject, at] of seen) firstSeen.set(subject, at);
    return dueAt;
  }
  journal.contactPace = paced(journal.contactPace, now);
  tell(journal, changes, DEBOUNCE.singles);
  for (const { reading, before } of changes) note(journal, reading, before?.pace);
  return Infinity;
}

function tellOthers(journal: Journal, changes: readonly Change[], now: number): number {
  let againAt = Infinity;
  const due = changes.filter(({ before }) => {
    const allowedAt = nextAllowed(before?.pace, now);
    if (allowedAt > now) againAt = Math.min(againAt, allowedAt);
    return allowedAt <= now;
  });
  if (due.length === 0) return againAt;
  const wholeMs = SINGLES.burst * SINGLES.refillMs;
  const usedMs = Math.min(Math.max((journal.restedAt ?? 0) - now, 0), wholeMs) + due.length * SINGLES.refillMs;
  if (usedMs <= wholeMs) {
    journal.restedAt = now + usedMs;
    tell(journal, due, Infinity);
  } else {
    const summaryAt = after(journal.summarizedAt ?? 0, SUMMARY_GAP_MS, now);
    if (summaryAt > now) return Math.min(againAt, summaryAt);
    journal.summarizedAt = now;
    tell(journal, due, 1);
  }
  for (const { reading, before } of due) note(journal, reading, paced(before?.pace, now));
  return againAt;
}

function note({ noted }: Journal, { subject, kind, state, revision, occasion }: Reading, pace: Noted['pace']): void {
  if (kind === 'TargetCluster' && state === CONNECTED.state) delete noted[subject];
  else noted[subject] = { state, revision, occasion, ...(pace && { pace }) };
}

/** More than `singles` changes of one kind to one state become one summary. */
function tell({ outbox }: Journal, changes: readonly Change[], singles: number): void {
  const add = (subject: string, message: Message) =>
    outbox.push({ id: randomUUID(), time: new Date().toISOString(), subject, message });
  for (const group of Map.groupBy(changes, ({ reading }) => `${reading.kind} ${reading.state}`).values()) {
    if (group.length > singles) add('summary', summaryOf(group as [Change, ...Change[]]));
    else for (const change of group) add(change.reading.subject, messageAbout(change));
  }
}

function messageAbout({ reading: { kind, namespace, name, state, revision, message }, before }: Change): Message {
  return { kind, namespace, name, state, previousState: before?.state ?? '', revision, message };
}

function summaryOf(group: readonly [Change, ...Change[]]): Message {
  const first = messageAbout(group[0]);
  const all = group.map(messageAbout);
  const common = <Field extends 'namespace' | 'previousState'>(field: Field) =>
    all.every((each) => each[field] === first[field]) ? first[field] : '';
  const names = all.map((each) => (each.kind === 'SyncBundle' ? keyOf(each) : each.name));
  return {
    ...first,
    namespace: common('namespace'),
    name: '',
    previousState: common('previousState'),
    revision: '',
    message: `${listSome(names, 5)}; ${names[0]}: ${first.message}`,
    count: all.length,
    items: all.slice(0, MAX_ITEMS).map(({ namespace, name }) => ({ namespace, name })),
  };
}
