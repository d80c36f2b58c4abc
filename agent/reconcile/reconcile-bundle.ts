// One reconcile of one bundle: plan, store, apply in order between its hooks, search for untracked objects, prune, sum up.
// The record and the intent are stored before anything is written to the cluster. For a bundle in sync, it makes no request.

import { inParallelWithHeadStart } from '../../shared/runtime/parallel.ts';
import type { Outcome } from '../../shared/wire/bundle.ts';
import { type Blocker, findBlocker } from '../model/dependencies.ts';
import { INTERCEPTOR_RANK, inBatches } from '../model/order.ts';
import { highestPerEpoch, summarize, type Verdict } from '../model/outcome.ts';
import type { Plan, Unplaced, Want } from '../model/plan.ts';
import { pruneBetweenHooks } from './delete-hooks.ts';
import { hideForeignNamespaces } from './disclosure.ts';
import { awaitsInstall } from './hook-namespaces.ts';
import { planHooks, runPostHooks, runPreHooks } from './hooks.ts';
import { recordIntent, trimMemos } from './intent.ts';
import { notePlacement } from './placement.ts';
import { pruneDropped } from './prune-dropped.ts';
import type { Reconcile } from './reconcile.ts';
import { openWatches, resolvePlan } from './resolve-plan.ts';
import { syncObject } from './sync-object.ts';
import { completeTakeover, describeHelmClaims } from './takeover.ts';
import { enterUntracked, mayHaveUntracked } from './untracked.ts';

const MAX_CASCADES = 1000;

function blockerOf(run: Reconcile): Blocker | undefined {
  if (!run.policy.dependsOn?.length) return undefined;
  const { bundles, options } = run.cluster;
  const hubNamespace = options.hubId.slice(options.hubId.lastIndexOf('/') + 1);
  return findBlocker(run.bundle.name, hubNamespace, (name) => {
    if (name === run.bundle.name) return run.policy;
    run.subscribe(name);
    const other = bundles.get(name);
    const content = other?.record.content;
    return content && { dependsOn: content.policy.dependsOn, state: other.outcome?.state };
  });
}

async function judgeUnplaced(run: Reconcile, object: Unplaced, gate: string | undefined): Promise<Verdict> {
  const { ref, spec, problem } = object;
  if (gate) {
    const state = run.header.suspend ? 'Suspended' : 'Pending';
    return { ref, state, message: gate, applied: false, healthy: false };
  }
  return run.attempt<never>(object, spec.hash, () => Promise.reject(problem));
}

/** A gate is the reason why content that is not applied yet must wait. It never stops drift repair. */
async function syncInOrder(
  run: Reconcile,
  plan: Plan,
  objects: (Want | Unplaced)[],
  bundleGate: string | undefined,
): Promise<Verdict[]> {
  const batches = inBatches(objects, ({ spec }) => spec);
  const isChanged = ({ id, spec }: Want | Unplaced) => run.bundle.inventory.get(id)?.hash !== spec.hash;
  const verdicts: Verdict[][] = [];
  let unfinishedWave: number | undefined;
  // A webhook that went in first could refuse the very objects that it needs to run.
  let isRetrying = false;
  for (const { wave, rank, items } of batches) {
    let gate = bundleGate;
    if (unfinishedWave !== undefined && unfinishedWave < wave) gate ??= `waits for wave ${unfinishedWave}`;
    if (rank === INTERCEPTOR_RANK && plan.unplaced.some((each) => each.awaitsDefinition && each.spec.wave <= wave)) {
      gate ??= "waits for the bundle's custom resources";
    }
    if (rank === INTERCEPTOR_RANK && isRetrying) gate ??= 'waits for the objects that it could block';
    const results = await inParallelWithHeadStart(
      items,
      isChanged,
      (item) => ('problem' in item ? judgeUnplaced(run, item, gate) : syncObject(run, plan, item, gate)),
      run.width,
    );
    if (results.some(({ applied, healthy }) => !applied || !healthy)) unfinishedWave ??= wave;
    isRetrying ||= items.some((item, at) => !('problem' in item) && results[at]?.inGrace && !results[at].applied);
    verdicts.push(results);
  }
  return verdicts.flat();
}

export async function reconcileBundle(run: Reconcile): Promise<Outcome> {
  const { bundle, header, cluster } = run;
  const suspended = header.suspend === true;
  const plan = await resolvePlan(run);
  run.assertCurrent();
  if (!suspended) {
    await planHooks(run, plan);
    recordIntent(run, plan);
  }
  // The first lists of new kinds run while the state is stored.
  const mustStore = bundle.storedRecord !== run.record || bundle.hasUnsavedIntent;
  await Promise.all([
    mustStore && cluster.states.save(bundle),
    openWatches(run, plan),
    // Which of the namespaces a tenant may be told of is known only at the end.
    notePlacement(run, plan, run.isTenant ? undefined : plan.namespaces),
  ]);
  bundle.hasUnsavedIntent = false;
  const { asked } = bundle.searches;
  const mustSearch = mayHaveUntracked(run, plan);

  const blocker = blockerOf(run);
  const gate = suspended ? 'not applied while the bundle is suspended' : blocker?.message;
  const preHooks = await runPreHooks(run, plan, gate);
  const contentGate =
    gate ?? (preHooks.length > 0 ? `waits for the pre-${bundle.hooks.operation?.type} hooks` : undefined);
  // Copies that wait for their install must hold up no wave and no post hook of the operation that they wait for.
  const isLater = awaitsInstall(run, plan);
  const { now = [], later = [] } = Object.groupBy(plan.wants.values(), (want) => (isLater(want) ? 'later' : 'now'));
  const current = await syncInOrder(run, plan, [...now, ...plan.unplaced], contentGate);
  const installGate = gate ?? "waits for its namespace's install, which follows the hooks that are under way";
  const synced = [...current, ...(await syncInOrder(run, plan, later, installGate))];
  if (mustSearch !== undefined && !suspended) {
    if (mustSearch) await enterUntracked(run, plan);
    bundle.searches.done = asked;
    if (bundle.unsearched && bundle.searches.asked === asked) {
      bundle.unsearched = false;
      bundle.damaged = undefined;
      bundle.changed();
    }
  }

  const areApplied = (verdicts: Verdict[]) => preHooks.length === 0 && verdicts.every(({ applied }) => applied);
  const isApplied = areApplied(synced);
  if (isApplied && !suspended) completeTakeover(run, plan);
  const pruneGate = contentGate ?? (isApplied ? undefined : 'waits until every object of the bundle is applied');
  const prune = bundle.hooks.onDelete ? pruneBetweenHooks : pruneDropped;
  const pruned = suspended ? { verdicts: [], unconfirmed: [] } : await prune(run, plan, pruneGate);
  const postHooks = await runPostHooks(run, areApplied(current), gate);
  trimMemos(run, plan);

  const { verdicts, namespaces } = await hideForeignNamespaces(run, plan, synced);
  await notePlacement(run, plan, namespaces);
  const retained = [...bundle.retained.values()];
  const matchesNothing = plan.namespaces?.length === 0 && 'targetNamespaceSelector matches no namespace';
  const note = [matchesNothing, await describeHelmClaims(run, plan, isApplied)].filter(Boolean).join('; ');
  const outcome = summarize({
    verdicts: [...preHooks, ...verdicts, ...pruned.verdicts, ...postHooks],
    retained,
    note,
    blocker,
    suspended,
  });
  if (plan.clusterScoped.length > 0) outcome.clusterScoped = plan.clusterScoped;
  if (run.cascades.size > 0) {
    const cascades = [...run.cascades].sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, MAX_CASCADES);
    outcome.cascades = cascades.map(([identity, objects]) => ({ identity, objects }));
  }
  if (run.feedback.size > 0) {
    const names = [...run.feedback.keys()].sort();
    outcome.feedback = Object.fromEntries(names.map((name) => [name, run.feedback.get(name)?.value]));
  }
  if (pruned.unconfirmed.length > 0) outcome.unconfirmed = highestPerEpoch(pruned.unconfirmed);
  if (run.ahead) outcome.ahead = run.ahead;
  const isEmpty = bundle.inventory.size === 0 && !bundle.hooks.onDelete;
  if (header.action !== 'apply' && !suspended && isEmpty) outcome.removed = true;
  return outcome;
}
