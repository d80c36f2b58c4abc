import { hash } from 'node:crypto';
import pLimit from 'p-limit';
import { MIB } from '../../shared/bytes.ts';
import { threadCpuMs } from '../../shared/cel/time-limit.ts';
import { ManifestError } from '../../shared/manifests/errors.ts';
import { BUNDLE_TOO_LARGE, MAX_BUNDLE_BYTES } from '../../shared/manifests/limits.ts';
import type { Manifest } from '../../shared/manifests/manifest.ts';
import { jsonLength } from '../../shared/manifests/off-heap.ts';
import { findDuplicate, nameOf } from '../../shared/manifests/validate.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';
import { WeakValues } from '../common/weak-values.ts';
import { type ClusterInputs, distinct, type InputPath, inputKey, inputsOf } from './inputs.ts';
import { type NumberedOverride, numbered, overridesFor, removes, selects } from './overrides.ts';
import { type OverrideUse, RenderError, type Renderer } from './renderer.ts';
import { needsRendering, type RenderJob, type RenderSpec, Template } from './template.ts';

const MAX_CLUSTERS = 50_000;
export const MAX_RENDERED_BYTES = 512 * MIB;
export const RENDERINGS_TOO_LARGE = `the renderings for all clusters exceed the limit of ${MAX_RENDERED_BYTES / MIB} MiB`;
const MAX_CPU_MS = 10_000;
const NO_OVERRIDES: OverrideUse = new Map();

/** The bundle under one set of matching overrides. */
interface Variant {
  /** An object that needs no work has no template. */
  objects: { source: Manifest; template?: Template }[] | RenderError;
  paths: InputPath[];
  use: OverrideUse;
  renderings: WeakValues<Rendering>;
}

interface Rendering {
  variant: Variant;
  result: readonly Manifest[] | RenderError;
  /** Of the objects that it was the first to produce. */
  bytes: number;
  clusters: number;
}

const digest = (value: unknown) => hash('sha256', JSON.stringify(value), 'base64');

function failure(error: unknown, source: Manifest): RenderError {
  if (error instanceof ManifestError) return new RenderError(`${nameOf(source)}: ${error.message}`);
  throw error;
}

/**
 * Renders one revision for any number of clusters: overrides, then labels, then expressions.
 * Only each cluster's latest rendering is held. Every other cache is weak, and serves to share what is held anyway.
 */
export class PlainRenderer implements Renderer {
  readonly #manifests: readonly Manifest[];
  readonly #spec: RenderSpec;
  readonly #overrides: (NumberedOverride & { id: string })[];
  readonly #commonId: string;
  /** Handed down from renderer to renderer. The inner key stands for everything that is done to the object. */
  readonly #templates: WeakMap<Manifest, WeakValues<Template>>;
  readonly #variants = new WeakValues<Variant>();
  readonly #latest = new Map<string, Rendering>();
  /** The previous renderer's results, which keep its templates alive until each cluster has been rendered again. */
  readonly #inherited: Map<string, Rendering>;
  readonly #produced = new WeakSet<Manifest>();
  readonly #uses = new WeakMap<readonly Manifest[], OverrideUse>();
  readonly #turns = pLimit(1);
  readonly #pacer = new Pacer();
  #bytes = 0;
  /** The rendering of a bundle that is the same for every cluster. */
  #only: Rendering | undefined;

  constructor({ manifests, spec }: { manifests: readonly Manifest[]; spec: RenderSpec }, earlier?: Renderer) {
    const previous = earlier instanceof PlainRenderer ? earlier : undefined;
    this.#manifests = spec.screen ? manifests.map(spec.screen) : manifests;
    this.#spec = spec;
    this.#overrides = numbered(spec.overrides).map((each) => {
      const { jsonPatch, mergePatch, strategicMergePatch } = each.override;
      return { ...each, id: digest([jsonPatch, mergePatch, strategicMergePatch]) };
    });
    this.#commonId = digest([spec.injectLabels, spec.substitute]);
    this.#templates = previous ? previous.#templates : new WeakMap();
    this.#inherited = new Map(previous ? previous.#latest : []);
  }

  /** Known once it has rendered for some cluster. */
  get isUniform(): boolean {
    return this.#only !== undefined;
  }

  peek(cluster: ClusterInputs): readonly Manifest[] | undefined {
    const result = this.#known(cluster)?.result;
    return result instanceof RenderError ? undefined : result;
  }

  async render(cluster: ClusterInputs): Promise<readonly Manifest[]> {
    const { result } = this.#known(cluster) ?? (await this.#turns(() => this.#known(cluster) ?? this.#make(cluster)));
    if (result instanceof RenderError) throw result;
    return result;
  }

  overridesIn(manifests: readonly Manifest[]): OverrideUse {
    return this.#uses.get(manifests) ?? NO_OVERRIDES;
  }

  #matching({ labels }: ClusterInputs) {
    return this.#overrides.filter((override) => selects(override, labels));
  }

  #variantKey(cluster: ClusterInputs): string {
    return this.#matching(cluster)
      .map(({ index }) => index)
      .join();
  }

  #known(cluster: ClusterInputs): Rendering | undefined {
    if (this.#only) return this.#only;
    const variant = this.#variants.get(this.#variantKey(cluster));
    const rendering = variant?.renderings.get(inputKey(inputsOf(cluster), variant.paths));
    return rendering && this.#hold(cluster.name, rendering);
  }

  #hold(cluster: string, rendering: Rendering): Rendering {
    if (this.#latest.get(cluster) === rendering) return rendering;
    this.#release(cluster);
    if (this.#latest.size >= MAX_CLUSTERS) this.#release(this.#latest.keys().next().value as string);
    this.#latest.set(cluster, rendering);
    if (rendering.clusters++ === 0) this.#bytes += rendering.bytes;
    return rendering;
  }

  #release(cluster: string): void {
    const rendering = this.#latest.get(cluster);
    if (rendering && --rendering.clusters === 0) this.#bytes -= rendering.bytes;
    this.#latest.delete(cluster);
    this.#inherited.delete(cluster);
  }

  async #make(cluster: ClusterInputs): Promise<Rendering> {
    if (this.#bytes - (this.#latest.get(cluster.name)?.bytes ?? 0) > MAX_RENDERED_BYTES) {
      throw new RenderError(RENDERINGS_TOO_LARGE);
    }
    const job = this.#startJob(cluster);
    const key = this.#variantKey(cluster);
    const variant = this.#variants.get(key) ?? this.#variants.set(key, await this.#prepare(cluster, job));
    const result = await this.#renderObjects(variant, job);
    if (!(result instanceof RenderError)) this.#uses.set(result, variant.use);

    let bytes = 0;
    for (const manifest of result instanceof RenderError ? [] : result) {
      if (!this.#produced.has(manifest)) bytes += jsonLength(manifest);
      this.#produced.add(manifest);
    }
    const rendering = { variant, result, bytes, clusters: 0 };
    this.#hold(cluster.name, variant.renderings.set(inputKey(job.inputs, variant.paths), rendering));
    if (variant.paths.length === 0 && this.#overrides.every(({ override }) => !override.clusterSelector)) {
      this.#only = rendering;
      this.#inherited.clear();
    }
    return rendering;
  }

  #startJob(cluster: ClusterInputs): RenderJob {
    let spent = 0;
    let since = threadCpuMs();
    const pause = async () => {
      if (!this.#pacer.due) return;
      spent += threadCpuMs() - since;
      if (spent > MAX_CPU_MS) throw new ManifestError(`rendering takes more than the limit of ${MAX_CPU_MS / 1000}s`);
      await this.#pacer.breathe();
      since = threadCpuMs();
    };
    return { inputs: inputsOf(cluster), values: new Map(), pause };
  }

  async #prepare(cluster: ClusterInputs, job: RenderJob): Promise<Variant> {
    const candidates = this.#matching(cluster);
    const use = new Map(candidates.map(({ index }) => [index, false]));
    const objects: Variant['objects'] = [];
    const renderings = new WeakValues<Rendering>();
    for (const source of this.#manifests) {
      try {
        if (this.#pacer.due) await job.pause();
        const overrides = overridesFor(source, candidates, this.#spec.targetNamespace);
        for (const { index } of overrides) use.set(index, true);
        if (overrides.some(removes)) continue;
        if (overrides.length === 0 && !needsRendering(source, this.#spec)) {
          objects.push({ source });
          continue;
        }
        const templates = this.#templates.get(source) ?? new WeakValues<Template>();
        this.#templates.set(source, templates);
        const key = [this.#commonId, ...overrides.map(({ id }) => id)].join();
        const template = templates.get(key) ?? (await Template.build(source, overrides, this.#spec, job));
        objects.push({ source, template: templates.set(key, template) });
      } catch (error) {
        return { objects: failure(error, source), paths: [], use, renderings };
      }
    }
    return { objects, paths: distinct(objects.flatMap(({ template }) => template?.paths ?? [])), use, renderings };
  }

  async #renderObjects({ objects, use }: Variant, job: RenderJob): Promise<Rendering['result']> {
    if (objects instanceof RenderError) return objects;
    const manifests: Manifest[] = [];
    let bytes = 0;
    for (const { source, template } of objects) {
      try {
        if (this.#pacer.due) await job.pause();
        const manifest = template ? await template.render(job) : source;
        manifests.push(manifest);
        bytes += jsonLength(manifest);
      } catch (error) {
        return failure(error, source);
      }
      if (bytes > MAX_BUNDLE_BYTES) return new RenderError(`after rendering, ${BUNDLE_TOO_LARGE}`);
    }
    const twice = manifests[findDuplicate(manifests, this.#spec.targetNamespace)?.[1] ?? -1];
    if (twice) return new RenderError(`after rendering, ${nameOf(twice)} is in the bundle twice`);
    // `overridesIn` tells variants apart by their arrays, so only the one without overrides may hand on the source's.
    const unchanged =
      use.size === 0 &&
      manifests.length === this.#manifests.length &&
      manifests.every((manifest, at) => manifest === this.#manifests[at]);
    return unchanged ? this.#manifests : manifests;
  }
}
