import type { SyncBundleSpec } from '../../shared/resources/sync-bundle.ts';
import type { Ledger, Member } from '../ledger/ledger.ts';
import { makeOrder, type Order } from '../publishing/order.ts';
import type { Rendering } from '../revisions/revision.ts';
import type { Target } from './targets.ts';

/** Turns one bundle's ledger into an order for each member. Clusters that are asked the same get the same instance. */
export class Orders {
  readonly #bundle: string;
  readonly #ledger: Ledger;
  readonly #suspend: boolean;
  readonly #made = new Map<Rendering, Map<string, Order>>();

  constructor(bundle: string, ledger: Ledger, { suspend }: Pick<SyncBundleSpec, 'suspend'>) {
    this.#bundle = bundle;
    this.#ledger = ledger;
    this.#suspend = suspend;
  }

  apply(target: Target, { revision, spare }: Member, rendering: Rendering): Order {
    const { content } = rendering;
    const terms = this.#terms(target);
    const variants = this.#made.get(rendering) ?? new Map<string, Order>();
    const variant = `${terms.suspend} ${terms.serviceAccount?.namespace}/${terms.serviceAccount?.name}`;
    let order = variants.get(variant);
    if (!order) {
      order = makeOrder(
        { ...terms, action: 'apply', revision, index: content.index.ref, content },
        this.#ledger.confirmations,
      );
      this.#made.set(rendering, variants.set(variant, order));
    }
    return spare ? { ...order, spare } : order;
  }

  /** For a cluster that is to get no new content: what it has, under today's rights and suspension. */
  keep(target: Target): Order | undefined {
    const { link, rights } = target;
    const standing = link.records.get(this.#bundle)?.order;
    // A record that the agent has gone past is stale, and must not get a new sequence.
    if (standing?.action !== 'apply' || link.markAhead(this.#bundle)) return undefined;
    const terms = this.#terms(target);
    return makeOrder({ ...standing, ...(rights ? terms : { suspend: terms.suspend }) }, this.#ledger.confirmations);
  }

  remove(target: Target, { revision, spare }: Member, { action, at }: NonNullable<Member['leaving']>): Order {
    const { lineage, serviceAccount, suspend } = this.#terms(target);
    // Orphaning changes no workload, so suspension does not hold it up.
    return makeOrder(
      { action, revision, lineage, spare, serviceAccount, suspend: action === 'delete' ? suspend : undefined },
      [at, this.#ledger.confirmations],
    );
  }

  #terms({ link, rights }: Target) {
    const { lineage, reapply } = this.#ledger;
    const suspend = this.#suspend || link.resource.spec.suspend || undefined;
    return { lineage, serviceAccount: rights?.serviceAccount, suspend, reapply: reapply || undefined };
  }
}
