import { KINDS } from '../../shared/kube/kinds.ts';
import { type KubeObject, keyOf } from '../../shared/kube/objects.ts';
import { type State } from '../../shared/resources/names.ts';
import type { Sequence } from '../../shared/wire/sequence.ts';
import { basisOf, describeHold, type Live, project } from '../drift/live.ts';
import { text } from '../health/fields.ts';
import { assertReadable } from '../reconcile/disclosure.ts';
import { Outdated, severityOf } from '../reconcile/failures.ts';
import { inBatches, rankOf } from '../reconcile/order.ts';
import type { Verdict } from '../reconcile/outcome.ts';
import { inParallel } from '../reconcile/parallel.ts';
import type { Pass } from '../reconcile/pass.ts';
import { isDropped, type Plan } from '../reconcile/plan.ts';
import type { Entry } from '../state/inventory.ts';
import { deleteClaims, findClaims } from './claims.ts';
import { decidePrune, type PruneStep } from './decide.ts';
import { fateOf } from './fate.ts';
import { References } from './references.ts';
import { type Located, release, withdraw } from './release.ts';
import { awaitTermination } from './terminating.ts';

/** How long later objects wait for an earlier one's finalizers, which may need them. After that it counts as stuck. */
const TERMINATION_PATIENCE_MS = 10_000;
const MAX_STAYED = 200;

export interface Pruned {
  verdicts: Verdict[];
  unconfirmed: Sequence[];
}

export function isCollectable({ rules, apiVersion, kind }: Entry): boolean {
  return rules?.garbageCollectable === true && apiVersion === 'v1' && (kind === 'ConfigMap' || kind === 'Secret');
}

/** The pruning of one pass. */
class Pruning {
  readonly unconfirmed: Sequence[] = [];
  /** Why the batches still to come must wait. */
  nextGate: string | undefined;
  readonly #pass: Pass;
  readonly #save: () => Promise<void>;
  readonly #desiredUids: Set<string | undefined>;
  readonly #references: References;
  /** One instant for all, so that objects which were dropped together fall due together, and go in order. */
  readonly #now = Date.now();

  constructor(pass: Pass, plan: Plan, save: () => Promise<void>) {
    this.#pass = pass;
    this.#save = save;
    this.#desiredUids = new Set(plan.wants.keys().map((id) => pass.bundle.inventory.get(id)?.uid));
    this.#references = new References(pass.client);
  }

  /** Undefined when the object has left the inventory. */
  async prune(id: string, entry: Entry, gate: string | undefined): Promise<Verdict | undefined> {
    const pass = this.#pass;
    const placed = { id, ref: entry };
    const kind = await pass.cluster.kinds.resolveStored(entry).catch((error: unknown) => ({ error }));
    if (kind && 'error' in kind) return pass.attempt<never>(placed, 'unresolved', () => Promise.reject(kind.error));
    // The server says that no version of the kind exists, so neither does the object.
    if (!kind) return void pass.bundle.forget(id);
    const watch = await pass.cluster.managed.open(pass, kind, entry.namespace);
    const watched = watch.brokenSince === undefined ? watch.cache.get(keyOf(entry)) : undefined;
    if (entry.shared) pass.subscribe(id);
    return pass.attempt(placed, `dropped ${basisOf(watched)}`, () =>
      this.#judge({ ...placed, kind }, entry, watched, gate),
    );
  }

  async #judge(located: Located, entry: Entry, watched: Live | undefined, gate: string | undefined) {
    const pass = this.#pass;
    const { options } = pass.cluster;
    const decide = (live: Live | undefined) =>
      decidePrune({
        origin: pass.origin,
        directive: pass.directive,
        entry,
        live,
        isAlias: live !== undefined && this.#desiredUids.has(live.uid),
        gate,
        pruneDelay: options.pruneDelay,
        isPruning: options.controllers.has('prune'),
        now: this.#now,
      });

    // The watch is enough to go on waiting. Anything else needs a fresh look.
    const likely = watched && decide(watched);
    if (watched && likely === 'forget' && !entry.uid) return void pass.bundle.forget(located.id);
    if (watched && likely && likely !== 'forget' && likely !== 'orphan' && likely !== 'remove') {
      await assertReadable(pass, located, watched);
      return this.#wait(likely, located, entry, watched, gate);
    }
    if (
      watched &&
      likely === 'remove' &&
      isCollectable(entry) &&
      fateOf(pass, entry, watched, undefined).action === 'delete'
    ) {
      const staying = await this.#whileReferenced(located, entry);
      if (staying) return staying;
    }

    const object = await pass.read(located.kind, entry).catch((error: unknown) => {
      // What could never be created or even read must not hold up its bundle.
      if (entry.uid || watched || severityOf(error) === 'transient') throw error;
      return undefined;
    });
    const live = object && project(object, located.kind);
    const step = decide(live);
    if (!object || !live || step === 'forget') {
      if (!object) await deleteClaims(pass, entry);
    } else if (step === 'orphan') await release(pass, located, object);
    else if (step === 'remove') return this.#remove(located, entry, object, live);
    else return this.#wait(step, located, entry, live, gate);
    return void pass.bundle.forget(located.id);
  }

  async #wait(step: PruneStep, located: Located, entry: Entry, live: Live, gate = ''): Promise<Verdict> {
    const pass = this.#pass;
    switch (step) {
      case 'terminating': {
        const memo = pass.bundle.memo(located.id);
        memo.terminatingSince ??= Date.now();
        const stuckAt = memo.terminatingSince + TERMINATION_PATIENCE_MS;
        if (Date.now() < stuckAt) {
          this.nextGate ??= 'waits for objects that are pruned before it';
          pass.wakeAt(stuckAt);
        }
        return dropped(entry, 'Progressing', await awaitTermination(pass, located, live, entry.rules));
      }
      case 'unconfirmed':
        this.unconfirmed.push(entry.since);
        pass.sawSequence(live.sequence);
        return dropped(entry, 'AwaitingApproval', 'the hub has no record of adding it, so pruning it needs approval');
      case 'ahead':
        pass.sawSequence(live.sequence);
        return dropped(entry, 'Progressing', 'it is at a later revision than the agent has stored');
      case 'hold':
        pass.wakeAt(live.holdUntil ?? Infinity);
        return dropped(entry, 'Held', describeHold(live));
      case 'switched-off':
        return this.#stays(entry, "the agent's prune controller is switched off");
      case 'gated':
        return dropped(entry, 'Pending', gate);
      default:
        pass.wakeAt((entry.droppedAt ?? 0) + pass.cluster.options.pruneDelay);
        return dropped(entry, 'Progressing', 'it will be pruned shortly, unless another bundle claims it');
    }
  }

  /** An object that stays for now is no fault of the bundle, but it does keep a removal from finishing. */
  #stays(entry: Entry, reason: string): Verdict {
    return dropped(entry, this.#pass.directive.action === 'apply' ? 'Ready' : 'Pending', `it stays while ${reason}`);
  }

  async #whileReferenced({ id }: Located, entry: Entry): Promise<Verdict | undefined> {
    const pass = this.#pass;
    const { controllers, syncPeriod, pruneDelay } = pass.cluster.options;
    if (!controllers.has('garbage-collector'))
      return this.#stays(entry, "the agent's garbage collector is switched off");
    const memo = pass.bundle.memo(id);
    const now = Date.now();
    if (!memo.referenced || now >= memo.referenced.until) {
      const user = await this.#references.userOf(entry);
      // References are most likely to end soon after the drop, as the new Pods roll out.
      const interval = Math.min(Math.max((now - (entry.droppedAt ?? now) - pruneDelay) / 2, 1000), syncPeriod);
      memo.referenced = user === undefined ? undefined : { user, until: now + interval };
    }
    if (!memo.referenced) return undefined;
    pass.wakeAt(memo.referenced.until);
    return this.#stays(entry, `${memo.referenced.user} refers to it`);
  }

  async #remove(located: Located, entry: Entry, object: KubeObject, live: Live): Promise<Verdict | undefined> {
    const pass = this.#pass;
    const { bundle } = pass;
    const { id, kind } = located;
    const fate = fateOf(pass, entry, live, text(object, 'spec', 'names', 'kind'));
    if (fate.action === 'withdraw') {
      pass.assertCurrent('remove');
      await withdraw(pass, located, live.uid);
    } else if (fate.action === 'delete') {
      const staying = isCollectable(entry) && (await this.#whileReferenced(located, entry));
      if (staying) return staying;
      if (entry.rules?.deleteClaims && kind.plural === KINDS.statefulSet.plural) {
        entry.claims = await findClaims(pass, object);
        bundle.changed();
        await this.#save();
      }
      const remains = await this.#delete(located, entry, live);
      if (remains) return this.#wait('terminating', located, entry, project(remains, kind));
      await deleteClaims(pass, entry);
    } else {
      await release(pass, located, object, fate.action === 'hand-over');
      if (fate.action === 'keep') this.#noteStayed(id, entry, fate.reason);
    }
    return void bundle.forget(id);
  }

  async #delete({ kind }: Located, entry: Entry, { uid, resourceVersion }: Live): Promise<KubeObject | undefined> {
    const pass = this.#pass;
    const { prunes } = pass.cluster.metrics;
    pass.assertCurrent('remove');
    if (pass.cluster.claimedByAnother(entry, pass.bundle.name)) throw new Outdated();
    try {
      // The resourceVersion makes the checks of owner, keep and hold part of the delete itself.
      const remains = await pass.client.delete(kind, entry, { uid, resourceVersion });
      prunes.inc({ result: 'deleted' });
      pass.log('info', 'pruned', entry);
      return remains;
    } catch (error) {
      prunes.inc({ result: 'failed' });
      throw error;
    }
  }

  #noteStayed(id: string, { apiVersion, kind, namespace, name }: Entry, reason: string): void {
    const { bundle, directive } = this.#pass;
    bundle.stayed.set(id, { apiVersion, kind, namespace, name, reason, revision: directive.revision, at: Date.now() });
    const oldest = bundle.stayed.keys().next().value;
    if (bundle.stayed.size > MAX_STAYED && oldest) bundle.stayed.delete(oldest);
  }
}

function dropped(ref: Entry, state: State, message: string): Verdict {
  return { ref, state, message: `dropped from the bundle; ${message}`, applied: true, healthy: true };
}

/** Removes what the bundle has dropped, in the reverse of the order of applying. */
export async function pruneDropped(
  pass: Pass,
  plan: Plan,
  save: () => Promise<void>,
  gate: string | undefined,
): Promise<Pruned> {
  const entries = [...pass.bundle.inventory].filter(
    ([id, entry]) => entry.droppedAt !== undefined && isDropped(pass, plan, { id, ref: entry }),
  );
  if (entries.length === 0) return { verdicts: [], unconfirmed: [] };
  const pruning = new Pruning(pass, plan, save);
  const verdicts: Verdict[] = [];
  for (const { items } of inBatches(entries, ([, entry]) => ({
    wave: entry.wave ?? 0,
    rank: rankOf(entry),
  })).reverse()) {
    const batchGate = gate ?? pruning.nextGate;
    for (const verdict of await inParallel(items, ([id, entry]) => pruning.prune(id, entry, batchGate))) {
      // Trouble with a dropped object says nothing about the revision's own objects.
      if (verdict) verdicts.push({ ...verdict, applied: true, healthy: true });
    }
  }
  return { verdicts, unconfirmed: pruning.unconfirmed };
}
