import { EventEmitter } from 'node:events';
import { messageOf } from '../../shared/errors.ts';
import { NewerFormat } from '../../shared/formats.ts';
import { hasStatus } from '../../shared/kube/errors.ts';
import type { Damaged, Stored } from '../../shared/store/secret-store.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { internValue } from '../common/intern.ts';
import { type Documents, loadOrDamaged } from './documents.ts';
import { emptyLedger, type Ledger } from './ledger.ts';
import { decodeLedger, encodeLedger } from './ledger-format.ts';

interface Entry {
  ledger: Ledger;
  /** Null when its document has been deleted behind the leader's back. */
  version: string | null;
  /** Set when a newer release wrote it: it must not be acted on or replaced. */
  newer?: string;
}

/** Most clusters stand alike, and planning has made a copy for each that it changed. */
function shareMembers(basis: Ledger, { members }: Ledger): void {
  for (const [name, member] of members) if (member !== basis.members.get(name)) members.set(name, internValue(member));
}

/** What other stages may ask of the ledgers. Only the bundle reconciler changes them. */
export type LedgersView = Pick<LedgerStore, 'loaded' | 'bundles' | 'get' | 'newerFormat'>;

/**
 * Each bundle's ledger. A ledger is in force only once it is stored, so whatever is read here survives this replica.
 * A standby is given the stored ones as they change. The leader reads them once, and from then on writes them.
 */
export class LedgerStore extends EventEmitter<{ read: [bundle: string]; loaded: [] }> {
  readonly #documents: Documents;
  readonly #log: Logger;
  readonly #entries = new Map<string, Entry>();
  #loaded = false;

  constructor(documents: Documents, log: Logger) {
    super();
    this.#documents = documents;
    this.#log = log;
  }

  /** Until then, a ledger that is missing here may well exist. */
  get loaded(): boolean {
    return this.#loaded;
  }

  markLoaded(): void {
    if (this.#loaded) return;
    this.#loaded = true;
    this.emit('loaded');
  }

  async loadAll(): Promise<void> {
    const documents = new Map((await this.#documents.loadAll()).map((document) => [document.id, document]));
    for (const bundle of new Set([...this.#entries.keys(), ...documents.keys()])) {
      this.take(bundle, documents.get(bundle));
    }
    this.markLoaded();
  }

  /** Puts what has been read from the store in force. */
  take(bundle: string, document: Stored | Damaged | undefined): void {
    if (document) this.#entries.set(bundle, { ...this.#decode(document), version: document.version });
    else this.#entries.delete(bundle);
    this.emit('read', bundle);
  }

  bundles(): string[] {
    return [...this.#entries.keys()];
  }

  get(bundle: string): Ledger | undefined {
    return this.#entries.get(bundle)?.ledger;
  }

  newerFormat(bundle: string): string | undefined {
    return this.#entries.get(bundle)?.newer;
  }

  /** Stores a ledger that was planned from `basis`. Calls for one bundle must not overlap. */
  async commit(bundle: string, basis: Ledger, ledger: Ledger): Promise<void> {
    const entry = this.#entries.get(bundle);
    if (entry && entry.ledger !== basis) throw new Error('the ledger was read again in the meantime');
    try {
      const version = await this.#documents.save(bundle, encodeLedger(ledger), {
        expectVersion: entry?.version ?? null,
      });
      shareMembers(basis, ledger);
      this.#entries.set(bundle, { ledger, version });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // Someone restored or deleted it, or the answer to our own write was lost.
      const found = await loadOrDamaged(this.#documents, bundle);
      if (found) this.take(bundle, found);
      else if (entry) entry.version = null;
      throw error;
    }
  }

  async remove(bundle: string): Promise<void> {
    if (!this.#entries.has(bundle)) return;
    await this.#documents.remove(bundle);
    this.#entries.delete(bundle);
  }

  /** Starting afresh is safe: an empty ledger removes nothing, and agents prune nothing that it does not remember. */
  #decode(document: Stored | Damaged): Pick<Entry, 'ledger' | 'newer'> {
    try {
      if ('text' in document) return { ledger: decodeLedger(document.text) };
      throw document.newerFormat
        ? new NewerFormat(`the ledger cannot be read: ${document.damage}`)
        : new Error(document.damage);
    } catch (error) {
      this.#log.error({ bundle: document.id }, `cannot read the ledger: ${messageOf(error)}`);
      return { ledger: emptyLedger(), newer: error instanceof NewerFormat ? error.message : undefined };
    }
  }
}
