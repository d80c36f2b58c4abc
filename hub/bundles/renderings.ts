import { UserError } from '../../shared/errors.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Rendering, Revision } from '../revisions/revision.ts';
import type { RevisionStore } from '../revisions/revision-store.ts';
import type { BundleState } from './state.ts';
import type { Target } from './targets.ts';

/** A user's mistake is a result, which concerns that cluster alone. Any other error stops the pass. */
function asResult(error: unknown): UserError {
  if (error instanceof UserError) return error;
  throw error;
}

/** Every rendering that one pass may ask about, made beforehand so that planning stays pure. */
export class Renderings {
  readonly #byRevision = new Map<string, Map<string, Rendering | UserError>>();

  static async make(
    state: BundleState,
    store: RevisionStore,
    ledger: Ledger,
    target: string,
    targets: readonly Target[],
  ): Promise<Renderings> {
    const renderings = new Renderings();
    const revisions = new Map<string, Revision | UserError>(state.revisions);
    const pacer = new Pacer();
    for (const { link, cluster, wish } of targets) {
      if (wish !== 'hold' || !link.channel) continue;
      const member = ledger.members.get(link.name);
      // The last good revision matters to newcomers and to a rollout, and otherwise need not be loaded.
      const good = !member || ledger.rollout || target !== ledger.current ? ledger.good : undefined;
      for (const id of [target, ledger.current, member?.revision, good]) {
        if (!id || renderings.get(id, link.name)) continue;
        const revision = revisions.get(id) ?? (await store.load(state.key, id, state.packer).catch(asResult));
        revisions.set(id, revision);
        let result: Rendering | UserError;
        if (revision instanceof UserError) {
          result = revision;
        } else {
          state.revisions.set(id, revision);
          result = revision.peek(cluster) ?? (await revision.render(cluster).catch(asResult));
        }
        const byCluster = renderings.#byRevision.get(id) ?? new Map();
        renderings.#byRevision.set(id, byCluster.set(link.name, result));
      }
      if (pacer.due) await pacer.breathe();
    }
    return renderings;
  }

  get(revision: string, cluster: string): Rendering | UserError | undefined {
    return this.#byRevision.get(revision)?.get(cluster);
  }

  find(revision: string, cluster: string): Rendering | undefined {
    const result = this.get(revision, cluster);
    return result instanceof UserError ? undefined : result;
  }

  errorOf(revision: string, cluster: string): string | undefined {
    const result = this.get(revision, cluster);
    return result instanceof UserError ? result.message : undefined;
  }
}
