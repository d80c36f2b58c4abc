import type { WatchCache } from '../../shared/kube/cache.ts';
import { keyOf } from '../../shared/kube/objects.ts';
import { FINALIZER_PREFIX } from '../../shared/resources/names.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { ResourceWriter } from '../resources.ts';

/** New bundles that come closer together than this are a burst. */
const BURST_GAP_MS = 200;

/**
 * This hub's finalizer on its bundles. It is set before a bundle is first published, except in a burst, where it is owed
 * until the bundle's first status. Meanwhile, a deletion that the watch saw stands in for it.
 */
export class Finalizers {
  readonly #name: string;
  readonly #bundles: WatchCache<SyncBundle>;
  readonly #writer: ResourceWriter<SyncBundle>;
  readonly #owed = new Set<string>();
  readonly #deleted = new Map<string, SyncBundle>();
  #lastNewAt = -Infinity;

  constructor(resourceClass: string, bundles: WatchCache<SyncBundle>, writer: ResourceWriter<SyncBundle>) {
    this.#name = FINALIZER_PREFIX + resourceClass;
    this.#bundles = bundles;
    this.#writer = writer;
    bundles.onChange((key, _after, _before, final) => {
      this.#deleted.delete(key);
      // Only a deletion that the watch itself saw counts: a bundle that is merely missing from a list deletes nothing.
      if (!final || !this.#owed.has(key)) return;
      const metadata = { ...final.metadata, deletionTimestamp: new Date().toISOString() };
      this.#deleted.set(key, { ...final, metadata });
    });
  }

  isOn(bundle: SyncBundle | undefined): boolean {
    return bundle?.metadata.finalizers?.includes(this.#name) ?? false;
  }

  /** The class of another hub that has yet to release the bundle. */
  otherClassOn({ metadata }: SyncBundle): string | undefined {
    const other = metadata.finalizers?.find((each) => each.startsWith(FINALIZER_PREFIX) && each !== this.#name);
    return other?.slice(FINALIZER_PREFIX.length);
  }

  isOwed(key: string): boolean {
    return this.#owed.has(key);
  }

  /** The bundle as it was when it was deleted with its finalizer still owed. Its deletion goes on from this. */
  deletedWhileOwed(key: string): SyncBundle | undefined {
    return this.#deleted.get(key);
  }

  /** Call before a bundle's first pass. */
  noteNew(bundle: SyncBundle): void {
    if (this.isOn(bundle)) return;
    const now = performance.now();
    if (now - this.#lastNewAt < BURST_GAP_MS) this.#owed.add(keyOf(bundle.metadata));
    this.#lastNewAt = now;
  }

  async setUnlessOwed(bundle: SyncBundle): Promise<void> {
    if (!this.isOwed(keyOf(bundle.metadata))) await this.#writer.setFinalizer(bundle, this.#name, true);
  }

  async setIfOwed(key: string): Promise<void> {
    const bundle = this.#bundles.get(key);
    if (!bundle || !this.isOwed(key)) return;
    await this.#writer.setFinalizer(bundle, this.#name, true);
    if (this.isOn(this.#bundles.get(key))) this.#owed.delete(key);
  }

  remove(bundle: SyncBundle): Promise<void> {
    return this.#writer.setFinalizer(bundle, this.#name, false);
  }

  forget(key: string): void {
    this.#owed.delete(key);
    this.#deleted.delete(key);
  }
}
