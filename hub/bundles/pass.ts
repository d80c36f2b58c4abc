import { messageOf, UserError } from '../../shared/errors.ts';
import { ANNOTATIONS } from '../../shared/resources/names.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import { draftOf, emptyLedger, type Ledger, namedRevisions, urgencyOfChange } from '../ledger/ledger.ts';
import type { Delivery } from '../publishing/publisher.ts';
import { reviseBundle } from '../revisions/revision.ts';
import { type Plan, plan } from '../rollout/plan.ts';
import { chooseRevision, REQUEST_NAMES, type Requests, requestsOn } from '../rollout/requests.ts';
import { SourceError } from '../sources/errors.ts';
import { type BundleSummary, type SummaryInput, summarize } from '../status/bundle-summary.ts';
import { type Placement, type PlacementFacts, placementOf } from '../status/placement-state.ts';
import { observe } from './observe.ts';
import { Orders } from './orders.ts';
import { Renderings } from './renderings.ts';
import type { BundleServices } from './services.ts';
import type { BundleState } from './state.ts';
import { isSelected, type Phase, type Target, targetsOf } from './targets.ts';

interface PassOptions {
  phase: Phase;
  /** It stores and publishes. A standby works out the same, only to show it. */
  acting: boolean;
  /** The caches may be behind what the last leader saw. */
  fresh: boolean;
}

export interface PassResult {
  summary: BundleSummary;
  placements: Placement[];
  latest: string | undefined;
  /** What the ledger became. */
  ledger: Ledger;
  /** Something that no event announces is awaited: a time, or another replica's write. */
  again: 'now' | 'soon' | undefined;
  /** Storing or publishing failed. The summary says so, and the pass is to be tried again. */
  error?: unknown;
}

type Obstacle = SummaryInput['obstacle'];

/** One pass over one bundle: read, plan, store, publish, summarize. */
export async function runPass(
  services: BundleServices,
  state: BundleState,
  bundle: SyncBundle,
  options: PassOptions,
): Promise<PassResult> {
  const { hub, ledgers, clusters, revisions, sequencer } = services;
  const { phase, acting } = options;
  const { key } = state;
  const { spec } = bundle;
  const now = Date.now();
  const { latest, obstacle: sourceObstacle } =
    phase === 'active' ? await readSources(services, state, bundle, options.fresh) : {};

  const before = ledgers.get(key) ?? emptyLedger();
  const draft = draftOf(before);
  const requests = requestsOn(bundle);
  const choice = chooseRevision(draft, latest, requests, now);
  const target = phase === 'active' ? choice.target : draft.current;
  const { targets, notes } = targetsOf(bundle, phase, before, clusters.all());
  const renderings = await Renderings.make(state, revisions, draft, target, targets);
  const ordersBefore = new Orders(key, before, spec);
  const decision = plan(draft, {
    spec,
    target,
    clusters: targets.map((each) => {
      const { name, labels = {} } = each.cluster.metadata;
      return {
        name,
        labels,
        wish: each.wish,
        observed: observe(key, each, before.members.get(name), ordersBefore, renderings.errorOf(target, name)),
        shapeAt: (revision) => renderings.find(revision, name)?.shape,
      };
    }),
    approval: requests.approve,
    deletionWindow: hub.options.deletionWindow,
    epoch: sequencer.epoch,
    now,
  });

  const facts = factsOf(key, bundle, draft, latest, targets, renderings);
  const deliveries = facts.flatMap(({ target, order }): Delivery[] => (order ? [[target.link, order]] : []));
  let error: unknown;
  let obstacle = sourceObstacle;
  let behind = false;
  try {
    if (acting) {
      await store(services, state, bundle, before, draft, decision.approvalUsed);
      // A request has taken effect once it is stored, and must not be carried out again when publishing is retried.
      const settled = sourceObstacle?.state !== 'Progressing';
      await publish(services, key, deliveries, now).finally(() =>
        settleRequests(services, bundle, requests, decision, choice.refusals, settled),
      );
    } else {
      behind = await followLeader(services, key, deliveries);
    }
  } catch (failure) {
    error = failure;
    if (acting)
      obstacle ??= { state: 'Progressing', message: `the hub cannot pass the change on yet: ${messageOf(failure)}` };
  }

  const about = { key, namespace: bundle.metadata.namespace, current: draft.current, suspend: spec.suspend };
  state.awaited = new Set(deliveries.flatMap(([link]) => (link.connected && !link.answerTo(key) ? link.name : [])));
  const placements = facts.map((each) => placementOf(about, each));
  if (hub.options.dryRun && behind) notes.unshift('the hub runs with --dry-run and publishes nothing');
  notes.push(...(state.revisions.get(draft.current)?.notes ?? []));
  const summary = summarize({ spec, phase, ledger: draft, placements, obstacle, ...decision, notes });
  releaseRevisions(services, state, draft, acting);
  // A rollback that has just been decided, or carried out, may have a next step.
  const rollsBack =
    acting && draft.pin?.cause !== undefined && (draft.pin !== before.pin || draft.current !== before.current);
  const timed = decision.progress?.phase === 'Running' && draft.rollout !== undefined;
  const waits = (behind && !hub.options.dryRun) || timed || (acting && requests.approve !== undefined);
  return { summary, placements, latest, ledger: draft, error, again: rollsBack ? 'now' : waits ? 'soon' : undefined };
}

async function readSources(
  { sources, hub }: BundleServices,
  state: BundleState,
  bundle: SyncBundle,
  fresh: boolean,
): Promise<{ latest?: string; obstacle?: Obstacle }> {
  const { generation, uid } = bundle.metadata;
  try {
    const content = await sources.read(bundle, { fresh });
    let known = state.latest;
    if (known?.content !== content || known.generation !== generation || known.uid !== uid) {
      known = {
        revision: await reviseBundle(bundle, content, hub, state.packer, known?.revision),
        content,
        generation,
        uid,
      };
      state.latest = known;
    }
    state.revisions.set(known.revision.id, known.revision);
    return { latest: known.revision.id };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return {
      obstacle: {
        state: error instanceof SourceError && error.transient ? 'Progressing' : 'Failed',
        message: error.message,
      },
    };
  }
}

function factsOf(
  key: string,
  { spec }: SyncBundle,
  ledger: Ledger,
  latest: string | undefined,
  targets: readonly Target[],
  renderings: Renderings,
): PlacementFacts[] {
  const orders = new Orders(key, ledger, spec);
  // A leader can die between publishing an edit and storing it. Unless the sources or a person say what is right,
  // its successor must not take the clusters back to the last revision that was stored.
  const unsure = latest !== ledger.current && !ledger.pin;
  const holdsUnknownRevision = ({ link }: Target) => {
    const held = link.records.get(key)?.order.revision ?? link.reports.get(key)?.revision;
    return held !== undefined && !ledger.history.some(({ revision }) => revision === held);
  };
  return targets.flatMap((target): PlacementFacts[] => {
    const { name } = target.link;
    const member = ledger.members.get(name);
    if (!member && !isSelected(target)) return [];
    const renderError = renderings.errorOf(member?.revision ?? ledger.current, name);
    const facts = { target, member, renderError, order: undefined, withheld: false };
    if (!member) return [facts];
    if (member.leaving) return [{ ...facts, order: orders.remove(target, member, member.leaving) }];
    const rendering = renderings.find(member.revision, name);
    if (rendering?.shape.id !== member.shape || (unsure && holdsUnknownRevision(target))) {
      return [{ ...facts, order: orders.keep(target), withheld: true }];
    }
    return [{ ...facts, order: orders.apply(target, member, rendering) }];
  });
}

/** The ledger, and a finalizer that is not owed, come before anything that they would have to undo. */
async function store(
  services: BundleServices,
  state: BundleState,
  bundle: SyncBundle,
  before: Ledger,
  draft: Ledger,
  approved: boolean,
): Promise<void> {
  const { ledgers, revisions, finalizers, hub } = services;
  const staged = bundle.spec.rollout !== undefined;
  const urgency = approved ? 'first' : urgencyOfChange(before, draft, staged);
  const commit = async () => {
    const current = state.revisions.get(draft.current);
    if (staged && current) await revisions.save(state.key, current);
    await ledgers.commit(state.key, before, draft);
  };
  const served = bundle.spec.className === hub.options.resourceClass;
  if (urgency === 'later') ledgers.set(state.key, before, draft);
  await Promise.all([served && finalizers.setUnlessOwed(bundle), urgency === 'first' && commit()]);
}

async function publish(
  { publisher, hub }: BundleServices,
  key: string,
  deliveries: readonly Delivery[],
  changedAt: number,
): Promise<void> {
  const due = publisher.due(key, deliveries);
  const [first] = due;
  if (!first) return;
  await publisher.publish(key, due, changedAt);
  const where = due.length === 1 ? { cluster: first[0].name } : { clusters: due.length };
  hub.log.info({ bundle: key, revision: first[1].revision, action: first[1].action, ...where }, 'published');
}

/** Resolves with whether the records in Redis are not yet what this replica has worked out. */
async function followLeader(
  { publisher }: BundleServices,
  key: string,
  deliveries: readonly Delivery[],
): Promise<boolean> {
  const outdated = () => publisher.due(key, deliveries).map(([link]) => link);
  const links = outdated();
  if (links.length === 0) return false;
  await publisher.reread(key, links);
  return outdated().length > 0;
}

/** An approval that matches nothing goes too: it must not linger, and release the same change on another day. */
async function settleRequests(
  { writer, events, clusters }: BundleServices,
  bundle: SyncBundle,
  requests: Requests,
  { approvalUsed }: Plan,
  refusals: string[],
  sourcesSettled: boolean,
): Promise<void> {
  for (const name of REQUEST_NAMES) {
    if (requests[name] === undefined) continue;
    if (name === 'approve' && !approvalUsed) {
      if (!sourcesSettled || !clusters.loaded) continue;
      refusals.push(`approval ${requests.approve} matches no change that is waiting`);
    }
    await writer.removeAnnotation(bundle, ANNOTATIONS[name]);
  }
  for (const refusal of refusals) await events.record(bundle, 'Warning', 'RequestRefused', refusal.slice(0, 500));
}

function releaseRevisions({ revisions }: BundleServices, state: BundleState, ledger: Ledger, acting: boolean): void {
  const named = namedRevisions(ledger);
  for (const id of state.revisions.keys()) {
    const unsaved = acting && !revisions.has(state.key, id) && ledger.history.some(({ revision }) => revision === id);
    if (!named.has(id) && !unsaved && id !== state.latest?.revision.id) state.revisions.delete(id);
  }
}
