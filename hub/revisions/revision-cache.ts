import { EventEmitter } from 'node:events';
import { UserError } from '../../shared/errors.ts';
import { withFilledKeys } from '../../shared/manifests/bare-keys.ts';
import { splitKey } from '../../shared/objects.ts';
import { appliedNullsOf, restoreAppliedNulls } from '../../shared/resources/applied-nulls.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { HubSecret } from '../common/hub-secret.ts';
import { Builder, type BuilderOptions, builderMetrics } from '../rendering/builder.ts';
import { type Keeper, NO_VALUES } from '../rendering/generated/keeper.ts';
import type { Artifact, Source } from '../sources/source.ts';
import type { GeneratedStore } from './generated-store.ts';
import type { Mask } from './mask.ts';
import { Packer } from './packer.ts';
import { type Revision, type RevisionTools, reviseBundle } from './revision.ts';
import type { RevisionStore } from './revision-store.ts';

interface CacheOptions {
  source: Source;
  store: Pick<RevisionStore, 'load'>;
  namespace: string;
  secret: HubSecret;
  building: Omit<BuilderOptions, 'keeperOf'>;
  generated: Pick<GeneratedStore, 'keeperOf' | 'readerOf'>;
  /** The id of a bundle's latest revision, if that may be from a hub that did not restore applied nulls. */
  madeWithoutNulls: (key: string) => string | undefined;
  /** The id that the bundle's ledger has for what its sources last said. */
  storedLatest(bundle: string): string | undefined;
  /** If that id leaves out hooks: the one that covered them then. */
  storedWholeId(bundle: string): string | undefined;
}

export interface Latest {
  revision: Revision;
  /** The overrides have nulls that this revision goes without. */
  lacksNulls: boolean;
}

/** The revisions of one bundle that are in use, with their renderings. All of it can be read again. */
export class BundleRevisions {
  readonly #key: string;
  readonly #options: CacheOptions;
  readonly #tools: RevisionTools;
  readonly #revisions = new Map<string, Revision>();
  #twin: Revision | undefined;
  /** What the sources last said, and what that was made from. */
  #latest: (Latest & { artifact: Artifact; version: string }) | undefined;

  constructor(key: string, options: CacheOptions, onRendered: (isIdle: boolean) => void) {
    this.#key = key;
    this.#options = options;
    const { namespace } = splitKey(key);
    const builder = new Builder(
      { ...options.building, keeperOf: (cluster) => options.generated.keeperOf(key, cluster) },
      key,
      onRendered,
    );
    this.#tools = { packer: new Packer(options.secret, namespace), builder };
  }

  /** The revision that the bundle and its sources make. Throws a UserError when they make none. */
  async readLatest(bundle: SyncBundle, fresh: boolean): Promise<Latest & { artifact: Artifact }> {
    const artifact = await this.#options.source.artifact(bundle, { fresh });
    // A `kubectl apply` that changes only a null leaves the generation as it is.
    const nulls = appliedNullsOf(bundle);
    const { uid, generation } = bundle.metadata;
    const version = [uid, generation, nulls, nulls && this.#options.madeWithoutNulls(this.#key)].join();
    let known = this.#latest;
    if (known?.artifact !== artifact || known.version !== version) {
      const made = await this.#revise(bundle, artifact);
      // After a restart, the stored revision is rendered before the first fetch ends, and its renderings are kept.
      const revision = (made.revision.hasFiles && this.get(made.revision.id)) || made.revision;
      known = { ...made, revision, artifact, version };
      this.#latest = known;
    }
    this.#revisions.set(known.revision.id, known.revision);
    return known;
  }

  /** The id that `readLatest` would give by a fresh read. It keeps nothing, so it may run beside a reconcile. */
  async freshId(bundle: SyncBundle): Promise<string> {
    return (await this.#revise(bundle, await this.#options.source.artifact(bundle, { fresh: true, fetch: true })))
      .revision.id;
  }

  get(id: string): Revision | undefined {
    return this.#revisions.get(id);
  }

  async load(id: string): Promise<Revision> {
    const revision = this.get(id) ?? (await this.#options.store.load(this.#key, id, this.#tools));
    this.#revisions.set(id, revision);
    return revision;
  }

  /** The id of a revision that staged labels or values make. It derives from the hub's key, so it confirms no guess. */
  idOf(content: unknown): string {
    return this.#options.secret.derive('revision inputs', JSON.stringify(content), 'hex').slice(0, 12);
  }

  /** The revision of that id, which differs from `base` only in the clusters' inputs that the ledger has for it. */
  alias(base: Revision, id: string): Revision {
    const revision = this.get(id) ?? base.copy(id, this.#tools);
    this.#revisions.set(id, revision);
    return revision;
  }

  /** A revision holds one rendering for each cluster, so it takes a second one to try other inputs. */
  twinOf(base: Revision): Revision {
    if (this.#twin?.id === base.id) return this.#twin;
    this.#twin?.stop();
    return (this.#twin = base.copy(base.id, this.#tools));
  }

  /** Lets go of all but these and the latest. */
  retain(ids: ReadonlySet<string>): void {
    for (const [id, revision] of this.#revisions) {
      if (ids.has(id) || id === this.#latest?.revision.id) continue;
      revision.stop();
      this.#revisions.delete(id);
    }
  }

  stop(): void {
    this.#twin?.stop();
    for (const revision of this.#revisions.values()) revision.stop();
  }

  /** Hides what is confidential in any of the revisions that are in use now. Undefined when nothing is. */
  mask(): Mask | undefined {
    const revisions = [...this.#revisions.values()].filter(({ isConfidential }) => isConfidential);
    return revisions.length > 0 ? (text) => revisions.reduce((rest, each) => each.mask(rest), text) : undefined;
  }

  /** An upgrade of the hub must not delete keys by itself, so an earlier hub's revision stays until something changes. */
  async #revise(bundle: SyncBundle, artifact: Artifact): Promise<Latest> {
    const manifests = artifact.manifests.map(withFilledKeys);
    if (manifests.some((each, index) => each !== artifact.manifests[index])) {
      const earlier = await this.#reviseOverrides(bundle, { ...artifact, manifests });
      if (earlier.revision.id === this.#options.storedLatest(this.#key)) return earlier;
    }
    return this.#reviseOverrides(bundle, artifact);
  }

  /** The same holds for the nulls that `kubectl apply` dropped from the overrides. */
  async #reviseOverrides(bundle: SyncBundle, artifact: Artifact): Promise<Latest> {
    const revise = (from: SyncBundle) =>
      reviseBundle(from, artifact, this.#options, this.#tools, this.#latest?.revision, (...ids) =>
        this.#omitsHooks(...ids),
      );
    const restored = restoreAppliedNulls(bundle);
    const earlier = restored !== bundle && this.#options.madeWithoutNulls(this.#key);
    if (earlier) {
      const revision = await revise(bundle);
      if (revision.id === earlier) return { revision, lacksNulls: true };
    }
    return { revision: await revise(restored), lacksNulls: false };
  }

  /** Whether the sources last had that id, and already had the hooks then that it does not cover. */
  async #omitsHooks(id: string, wholeId: string): Promise<boolean> {
    if (this.#options.storedLatest(this.#key) !== id) return false;
    // Other hooks under the same id would reach every cluster past the stages.
    const known = this.#options.storedWholeId(this.#key);
    if (known !== undefined) return known === wholeId;
    try {
      return (this.get(id) ?? (await this.#options.store.load(this.#key, id, this.#tools))).mayOmitHooks;
    } catch (error) {
      // One that waits for approval is not stored yet, and its approval must stay valid.
      if (error instanceof UserError) return true;
      throw error;
    }
  }
}

/** `rendered` says that a bundle has a new rendering or a retry is due, and whether it has no build left to wait for. */
export class RevisionCache extends EventEmitter<{ rendered: [key: string, isIdle: boolean] }> {
  readonly #options: CacheOptions;
  readonly #bundles = new Map<string, BundleRevisions>();

  constructor(options: CacheOptions) {
    super();
    this.#options = options;
    // A counter that appears only with its first count shows no increase.
    builderMetrics(options.building.registry);
  }

  of(key: string): BundleRevisions {
    const revisions =
      this.#bundles.get(key) ?? new BundleRevisions(key, this.#options, (isIdle) => this.emit('rendered', key, isIdle));
    this.#bundles.set(key, revisions);
    return revisions;
  }

  /** For a preview, or a look at an earlier revision: it uses the generated values that there are, and stores none. */
  readOnlyBuilder(key: string, { withoutValues = false } = {}): Builder {
    const { building, generated } = this.#options;
    const readers = new Map<string, Keeper>();
    const keeperOf = (cluster: string) => {
      const reader = readers.get(cluster) ?? (withoutValues ? NO_VALUES : generated.readerOf(key, cluster));
      readers.set(cluster, reader);
      return reader;
    };
    return new Builder({ ...building, keeperOf }, key);
  }

  find(key: string): BundleRevisions | undefined {
    return this.#bundles.get(key);
  }

  forget(key: string): void {
    this.#bundles.get(key)?.stop();
    this.#bundles.delete(key);
    this.#options.source.forget(key);
  }
}
