// Decides the status of each commit: one for a bundle's whole rollout. A newer status takes the place of one that still
// waits in the outbox, so an older one is never sent after it.

import { randomUUID } from 'node:crypto';
import { keyOf, splitKey } from '../../shared/objects.ts';
import type { State } from '../../shared/resources/names.ts';
import type { HistoryEntry, SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { Commit, Journal, NotedCommit, Step } from './journal.ts';
import { after } from './pace.ts';

/** GitHub takes 1,000 statuses for a commit and a context. The gaps grow, and the last few are kept for the outcome. */
const UPDATES = { free: 10, gapStepMs: 5000, most: 990 };
const MAX_WAITING_PER_BUNDLE = 50;
const COMMIT = /(?:^|@)sha(?:1|256):([0-9a-f]{40}|[0-9a-f]{64})$/;

export interface CommitInput {
  journal: Journal;
  bundles: readonly SyncBundle[];
  isGone: (key: string) => boolean;
  /** Absent is all. */
  states?: readonly State[];
  /** Undefined for one that the token is not for. */
  repositoryOf: (gitUrl: string, namespace: string) => string | undefined;
  now: number;
}

type Verdict = Pick<NotedCommit, 'phase' | 'description'>;

const isSame = (a: Commit, b: Commit) => a.repository === b.repository && a.sha === b.sha;

export function setCommitStatuses(input: CommitInput): Step {
  const journal = { ...input.journal, commits: { ...input.journal.commits } };
  let againAt = Infinity;
  for (const [key, { statuses }] of Object.entries(journal.commits)) {
    if (!input.isGone(key)) continue;
    delete journal.commits[key];
    const verdict: Verdict = { phase: 'superseded', description: 'the bundle is gone, or no longer reported on' };
    for (const commit of statuses) if (commit.phase === 'pending') post(journal, key, commit, verdict);
  }
  for (const bundle of input.bundles) {
    // An older status may be about other repositories than the spec names now.
    if (bundle.status?.observedGeneration !== bundle.metadata.generation) continue;
    againAt = Math.min(againAt, follow(journal, bundle, input));
  }
  return { journal, againAt };
}

function follow(journal: Journal, bundle: SyncBundle, input: CommitInput): number {
  const { now, states } = input;
  const key = keyOf(bundle.metadata);
  const { state, revision = '', history = [], sources, pendingApproval, rollout, pinned } = bundle.status ?? {};
  const before = journal.commits[key];
  const current = pinned ? rolledBack(bundle, before, input) : commitsOf(bundle, sources, input);
  if (!state || !current || (!before && current.length === 0)) return Infinity;
  const statuses: NotedCommit[] = [];
  const isKnown = (commit: Commit) => [...current, ...(before?.statuses ?? [])].some((each) => isSame(each, commit));

  // Revisions that came and went between two looks.
  const lastSeen = history.findIndex((entry) => entry.revision === before?.revision);
  const missed = history.slice(pinned ? 1 : 0, Math.max(lastSeen, 0));
  // History names no repository. Once the bundle has moved to another, its missed commits may be the earlier one's.
  const hasStayed = ({ repository }: Commit) =>
    !before?.statuses.length || before.statuses.some((each) => each.repository === repository);
  for (const entry of missed.toReversed()) {
    const verdict = outcomeOf(entry);
    for (const commit of commitsOf(bundle, entry.sources, input))
      if (verdict && hasStayed(commit) && !isKnown(commit)) post(journal, key, commit, verdict);
  }

  for (const earlier of before?.statuses ?? []) {
    if (current.some((commit) => isSame(commit, earlier))) continue;
    // A commit that was still being read at the last look may have become a revision since, or have been one before.
    const entry = earlier.rollingOut
      ? history.find((each) => each.revision === earlier.revision)
      : history.find((each) => commitsOf(bundle, each.sources, input).some((commit) => isSame(commit, earlier)));
    const verdict = outcomeOf(entry);
    if (!verdict) statuses.push({ ...earlier, revision: entry?.revision ?? earlier.revision, rollingOut: true });
    else if (earlier.phase === 'pending' || (earlier.phase === 'failure' && verdict.phase === 'success'))
      post(journal, key, earlier, verdict);
  }

  let againAt = Infinity;
  const verdict = verdictOf(bundle, state);
  const awaitsStage = rollout?.stages.some((stage) => stage.state === 'AwaitingApproval');
  const isInForce = !pinned && state !== 'Suspended' && (!pendingApproval || awaitsStage === true);
  const outcome = history.find((entry) => entry.revision === revision)?.outcome;
  for (const commit of current) {
    const last = before?.statuses.find((each) => isSame(each, commit));
    const wasRollingOut = last?.revision === revision && last.rollingOut;
    const rollingOut = wasRollingOut || (isInForce && outcome === 'InProgress' && verdict.phase === 'pending');
    // The status is about the rollout. What happens to the clusters after its end is not the commit's doing.
    const isOver = last?.phase === 'success' && last.revision === revision && !pinned;
    const isTold = last?.phase === verdict.phase && last.description === verdict.description;
    const isWanted = !isOver && !isTold && (states?.includes(state) ?? true);
    const dueAt = isWanted ? nextUpdate(last, verdict, now) : Infinity;
    if (dueAt <= now) {
      post(journal, key, commit, verdict);
      statuses.push({ ...commit, ...verdict, revision, rollingOut, updates: (last?.updates ?? 0) + 1, at: now });
    } else {
      againAt = Math.min(againAt, dueAt);
      if (last) statuses.push(isTold ? { ...last, revision, rollingOut } : last);
    }
  }
  journal.commits[key] = { revision, statuses };
  return againAt;
}

/**
 * During a rollback, the news is about the commits that it left. The one that it went back to keeps its success.
 * Undefined until it has left any: its revision may first have to be rendered, or its deletions approved.
 */
function rolledBack(
  bundle: SyncBundle,
  before: Journal['commits'][string] | undefined,
  input: CommitInput,
): Commit[] | undefined {
  const left = bundle.status?.history?.[1];
  const statuses = before?.statuses ?? [];
  const wasInForce = [before, ...statuses].some((each) => each && each.revision === left?.revision);
  if (!left || !(wasInForce || left.outcome === 'RolledBack')) return undefined;
  const inForce = commitsOf(bundle, bundle.status?.sources, input);
  const named = commitsOf(bundle, left.sources, input);
  const noted = statuses.filter((each) => each.revision === left.revision && !named.some((c) => isSame(c, each)));
  const isGood = (commit: Commit) =>
    inForce.some((each) => isSame(each, commit)) &&
    (statuses.find((each) => isSame(each, commit))?.phase ?? 'success') === 'success';
  return [...named, ...noted].filter((commit) => !isGood(commit)).map(({ repository, sha }) => ({ repository, sha }));
}

function nextUpdate(last: NotedCommit | undefined, { phase }: Verdict, now: number): number {
  if (!last || last.updates < UPDATES.free || phase === 'success') return now;
  if (last.updates >= UPDATES.most) return phase === 'failure' && last.phase !== phase ? now : Infinity;
  return after(last.at, (last.updates - UPDATES.free + 1) * UPDATES.gapStepMs, now);
}

type Sources = readonly { revision?: string }[] | undefined;

function commitsOf({ metadata, spec }: SyncBundle, sources: Sources, { repositoryOf }: CommitInput): Commit[] {
  const commits: Commit[] = [];
  for (const [index, { git }] of spec.sources.entries()) {
    const sha = COMMIT.exec(sources?.[index]?.revision ?? '')?.[1];
    const repository = git && repositoryOf(git.url, metadata.namespace);
    if (!sha || !repository) continue;
    if (!commits.some((each) => isSame(each, { repository, sha }))) commits.push({ repository, sha });
  }
  return commits;
}

/**
 * It gives counts and states, and no message: those quote manifests and clusters' answers, and whoever can read the
 * repository can read its statuses.
 */
function verdictOf(bundle: SyncBundle, state: State): Verdict {
  const { rollout, clusters, pinned, revision, history } = bundle.status ?? {};
  if (pinned) return { phase: 'failure', description: `rolled back to ${revision}` };
  const progress = rollout?.stages.length
    ? rollout.stages.map(({ name, ready, clusters }) => `${name} ${ready} of ${clusters}`).join(', ')
    : `${clusters?.ready ?? 0} of ${clusters?.selected ?? 0} clusters`;
  if (state === 'Ready') return { phase: 'success', description: progress };
  // The counts are about the revision in force. If that is whole, it is the commit that has not become a revision.
  const isWhole = history?.[0]?.outcome === 'Complete' && clusters?.ready === clusters?.selected;
  if (state === 'Progressing') return { phase: 'pending', description: isWhole ? 'not rolled out yet' : progress };
  const description = isWhole ? `${WORDS[state]}; not rolled out` : `${WORDS[state]}; ${progress}`;
  return { phase: state === 'Failed' ? 'failure' : 'pending', description };
}

const WORDS = {
  Pending: 'waiting',
  Failed: 'failed',
  Drifted: 'drifted',
  AwaitingApproval: 'awaits approval',
  Held: 'held',
  Suspended: 'suspended',
  Unknown: 'clusters are silent',
} satisfies Record<Exclude<State, 'Ready' | 'Progressing'>, string>;

/** For a commit that is no longer the latest. Undefined while its revision is still on its way. */
function outcomeOf(entry: HistoryEntry | undefined): Verdict | undefined {
  switch (entry?.outcome) {
    case 'InProgress':
      return undefined;
    case 'Complete':
      return { phase: 'success', description: 'rolled out' };
    case 'Failed':
      return { phase: 'failure', description: 'failed' };
    case 'RolledBack':
      return { phase: 'failure', description: 'rolled back' };
    default:
      return { phase: 'superseded', description: 'superseded before its rollout ended' };
  }
}

function post(journal: Journal, key: string, { repository, sha }: Commit, verdict: Verdict): void {
  const subject = `${key} ${repository} ${sha}`;
  const commitStatus = { repository, sha, bundle: splitKey(key), ...verdict };
  const entry = { id: randomUUID(), time: new Date().toISOString(), subject, commitStatus };
  // In the place of the one that it replaces, so that a busy rollout does not keep losing its turn.
  const index = journal.outbox.findIndex((each) => each.subject === subject);
  const outbox = index < 0 ? [...journal.outbox, entry] : journal.outbox.with(index, entry);
  const waiting = outbox.filter((each) => each.subject.startsWith(`${key} `));
  journal.outbox = waiting.length > MAX_WAITING_PER_BUNDLE ? outbox.filter((each) => each !== waiting[0]) : outbox;
}
