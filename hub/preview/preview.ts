import { randomBytes } from 'node:crypto';
import type { PreviewResult } from '../../shared/api/views.ts';
import { messageOf, UserError } from '../../shared/errors.ts';
import { keyOf } from '../../shared/kube/objects.ts';
import { backoffDelay } from '../../shared/runtime/backoff.ts';
import { sleep } from '../../shared/runtime/timers.ts';
import type { Message } from '../../shared/wire/messages.ts';
import type { PreviewInput } from '../api/backend.ts';
import type { BundleServices } from '../bundles/services.ts';
import { type Target, targetsOf } from '../bundles/targets.ts';
import { notAdmitted } from '../placement/place.ts';
import type { BlobStore } from '../publishing/blob-store.ts';
import { type PackedContent, Packer } from '../publishing/content.ts';
import type { Jobs } from '../publishing/jobs.ts';
import { type Revision, reviseBundle } from '../revisions/revision.ts';
import { silenceOf } from '../status/placement-state.ts';

const DEADLINE_MS = 60_000;
const LIFETIME_MS = 2 * DEADLINE_MS;

type Answer = Message<'previewAnswer'> | { reason: string };

/** One preview: asks each cluster's agent for dry runs, through keys that are removed afterwards or expire. */
class Preview {
  readonly #id = randomBytes(12).toString('hex');
  readonly #services: PreviewServices;
  readonly #key: string;
  readonly #stored = new Map<PackedContent, Promise<void>>();

  constructor(services: PreviewServices, key: string) {
    this.#services = services;
    this.#key = key;
  }

  async run({ bundle, files }: PreviewInput, links: readonly Target[]): Promise<Answer[]> {
    const { hub, sources } = this.#services;
    const content = await sources.read(bundle, { fresh: true, unsaved: files });
    const revision = await reviseBundle(bundle, content, hub, new Packer(hub.secret, `preview ${this.#id}`));
    try {
      const asked: Promise<Answer>[] = [];
      for (const target of links) {
        // Rendered one after the other, so that clusters with the same inputs share the work.
        const prepared = await this.#prepare(target, revision, bundle.metadata.namespace);
        asked.push(
          'content' in prepared
            ? this.#ask(target, prepared.content).catch((error) => ({ reason: messageOf(error) }))
            : Promise.resolve(prepared),
        );
      }
      return await Promise.all(asked);
    } finally {
      const names = [...this.#stored.keys()].flatMap(({ index, objects }) =>
        [index, ...objects].map(({ name }) => name),
      );
      await Promise.allSettled([...new Set(names)].map((name) => hub.redis.unlink(hub.keys.blobPrefix + name)));
    }
  }

  async #prepare(
    { link, cluster, wish }: Target,
    revision: Revision,
    namespace: string,
  ): Promise<Answer | { content: PackedContent | undefined }> {
    if (wish === 'frozen') return { changes: [], error: notAdmitted(namespace) };
    if (!link.connected) return { reason: silenceOf(link) };
    try {
      return { content: wish === 'hold' ? (await revision.render(cluster)).content : undefined };
    } catch (error) {
      if (error instanceof UserError) return { changes: [], error: error.message };
      throw error;
    }
  }

  async #ask({ link, wish, rights }: Target, content: PackedContent | undefined): Promise<Answer> {
    const { hub, blobs, jobs } = this.#services;
    const { channel, keys } = link;
    const id = this.#id;
    // A withdrawn tenant may look at nothing there, and its objects would only be left in place.
    if (!rights) return { changes: [] };
    if (!channel) return { reason: silenceOf(link) };
    if (content) {
      if (!this.#stored.has(content)) this.#stored.set(content, blobs.storeFor(LIFETIME_MS, content));
      await this.#stored.get(content);
    }
    const action = content ? 'apply' : wish === 'orphan' ? 'orphan' : 'delete';
    const request = {
      bundle: this.#key,
      action,
      index: content?.index.ref,
      serviceAccount: rights.serviceAccount,
      session: link.session,
    } as const;
    await hub.redis.set(keys.previewRequest(id), channel.seal('previewRequest', id, request), 'PX', LIFETIME_MS);
    try {
      await jobs.add(link, { preview: id });
      const deadline = Date.now() + DEADLINE_MS;
      for (let poll = 0; Date.now() < deadline && link.connected; poll++) {
        await sleep(backoffDelay(poll, { baseMs: 25, maxMs: 500 }));
        const envelope = await hub.redis.getBuffer(keys.previewAnswer(id));
        if (envelope) return channel.open('previewAnswer', id, envelope);
      }
      return { reason: link.connected ? 'its agent did not answer in time' : silenceOf(link) };
    } finally {
      await hub.redis.unlink(keys.previewRequest(id), keys.previewAnswer(id));
    }
  }
}

export interface PreviewServices extends BundleServices {
  blobs: BlobStore;
  jobs: Jobs;
}

export async function preview(services: PreviewServices, input: PreviewInput): Promise<PreviewResult> {
  const { hub, ledgers, clusters } = services;
  const { bundle } = input;
  if (hub.options.dryRun) throw new UserError('this hub runs with --dry-run and asks no cluster for anything');
  if (bundle.spec.className !== hub.options.resourceClass) {
    throw new UserError(`this hub serves class ${hub.options.resourceClass}, not ${bundle.spec.className}`);
  }
  const key = keyOf(bundle.metadata);
  const { targets } = targetsOf(bundle, 'active', ledgers.get(key), clusters.all());
  const answers = await new Preview(services, key).run(input, targets);

  const groups = new Map<string, PreviewResult['groups'][number]>();
  const notChecked: PreviewResult['notChecked'] = [];
  for (const [position, answer] of answers.entries()) {
    const cluster = targets[position]?.link.name ?? '';
    if ('reason' in answer) {
      notChecked.push({ cluster, reason: answer.reason });
      continue;
    }
    const likeness = JSON.stringify([answer.changes, answer.error]);
    const group = groups.get(likeness) ?? { clusters: [], ...answer };
    groups.set(likeness, group);
    group.clusters.push(cluster);
  }
  const changed = groups.values().some(({ changes }) => changes.some(({ action }) => action !== 'error'));
  return { changed, groups: [...groups.values()], notChecked };
}
