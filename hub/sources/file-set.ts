import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import type { Dependency } from '../../shared/files/chart.ts';
import { leavesOf, revealedBy } from '../../shared/files/confidential.ts';
import { contentsAt } from '../../shared/files/contents.ts';
import { parseDocuments } from '../../shared/files/documents.ts';
import type { FileSet } from '../../shared/files/file-set.ts';
import { MAX_ENCRYPTED_FILES, sizeProblem } from '../../shared/files/limits.ts';
import { listingFor, OUTLINE_FILE, type Outline } from '../../shared/files/outline.ts';
import { childOf, resolveIn } from '../../shared/files/paths.ts';
import { type Selection, selectFiles } from '../../shared/files/select.ts';
import { sopsFormatOf } from '../../shared/files/sops.ts';
import { sopsStandIn, valuesStandIn } from '../../shared/files/stand-ins.ts';
import type { Files, Tree } from '../../shared/files/tree.ts';
import type { Source } from '../../shared/resources/sync-bundle.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';
import { Interrupted } from '../toolbox/run.ts';
import type { Toolbox } from '../toolbox/toolbox.ts';

export interface FileSetInput {
  tree: Tree;
  source: Source;
  /** The source's place in `spec.sources`. */
  position: number;
  bundle: { namespace: string; name: string };
  /** The texts that `helm.valuesFrom` names, in its order. */
  valuesFrom: readonly string[];
  /** The texts of the keys that end in .agekey; undefined if the bundle has no `decryption`. */
  ageKeys: readonly string[] | undefined;
  /** The files of a chart, with its Chart.yaml at the root. */
  fetchDependency(dependency: Dependency): Promise<Tree>;
  /** The result of `selectFiles`, if the caller has it already. */
  selection?: Selection;
  /** Stand-ins take the place of secret values, and nothing is decrypted. */
  standIns?: boolean;
  signal?: AbortSignal;
}

type Decrypter = Pick<Toolbox, 'decrypt'>;

/** By the keys as well as the content, so that nobody gets what another's key has opened. */
const decrypted = new LRUCache<string, { plain: Buffer; revealed: string[] }>({
  maxSize: 32 * MIB,
  sizeCalculation: ({ plain }) => 3 * plain.length + 256,
});

function checkSize(files: number, sizes: Iterable<number>): void {
  const problem = sizeProblem(
    files,
    Iterator.from(sizes).reduce((sum, size) => sum + size, 0),
  );
  if (problem) throw new UserError(`with its dependencies, the source uses ${problem}`);
}

async function addDependency(files: Map<string, Buffer>, dependency: Dependency, tree: Tree): Promise<void> {
  for (const [path, { problem }] of tree.entries) {
    if (problem) throw new UserError(`the dependency ${dependency.name}: ${path}: ${problem}`);
  }
  const sizes = [...files.values().map(({ length }) => length), ...tree.entries.values().map(({ size }) => size)];
  checkSize(sizes.length, sizes);
  for (const [path, content] of await tree.read([...tree.entries.keys()]))
    files.set(childOf(dependency.folder, path), content);
}

/** In place. A file that stays encrypted is taken out and listed as unreadable. Returns the values that were revealed. */
async function decryptAll(files: Map<string, Buffer>, outline: Outline, input: FileSetInput, toolbox: Decrypter) {
  const { ageKeys, bundle, signal } = input;
  const pacer = new Pacer();
  const revealed: string[][] = [];
  let count = 0;
  for (const [path, content] of files) {
    await pacer.breathe();
    const format = sopsFormatOf(path, content);
    if (!format) continue;
    if (++count > MAX_ENCRYPTED_FILES) throw new UserError('the source has more than the limit of 1,000 SOPS files');
    try {
      if (!ageKeys) throw new UserError('the bundle has no decryption.sops');
      if (format === 'ini') throw new UserError('the INI format is not supported; encrypt it as binary');
      if (input.standIns) {
        files.set(path, sopsStandIn(format, content));
        continue;
      }
      const id = hash('sha256', JSON.stringify([ageKeys, format, hash('sha256', content)]));
      let result = decrypted.get(id);
      if (!result) {
        const plain = await toolbox.decrypt(
          { bundle: `${bundle.namespace}/${bundle.name}`, format, content, ageKeys },
          signal,
        );
        result = { plain, revealed: revealedBy(format, content, plain) };
        decrypted.set(id, result);
      }
      files.set(path, result.plain);
      (outline.decrypted ??= []).push([path, format]);
      revealed.push(result.revealed);
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof Interrupted) throw error;
      files.delete(path);
      outline.unreadable.push([path, `${path} is encrypted with SOPS and cannot be decrypted: ${error.message}`]);
    }
  }
  return revealed.flat();
}

/** Throws the first problem if it is one that every cluster would meet. */
async function checkSomeStart(files: Files, { starts, unreadable }: Outline, { source }: FileSetInput): Promise<void> {
  if (unreadable.length === 0) return;
  let first: unknown;
  for (const { path } of starts.filter(({ problem }) => !problem)) {
    try {
      await contentsAt(listingFor(files, path), path, true);
      const named = source.helm?.valuesFiles?.map((file) => resolveIn(path, file));
      const [, problem] = unreadable.find(([file]) => named?.includes(file)) ?? [];
      if (!problem) return;
      first ??= new UserError(problem);
    } catch (error) {
      first ??= error;
    }
  }
  throw first;
}

/** Gathers all that a Git or chart source needs to be rendered. A mistake that concerns every cluster is a UserError. */
export async function makeFileSet(input: FileSetInput, toolbox: Decrypter): Promise<FileSet> {
  const { tree, source, position, bundle } = input;
  const valuesFrom = [...input.valuesFrom];
  const selection = input.selection ?? (await selectFiles(tree, source));
  const outline = structuredClone(selection.outline);
  const files = new Map(await tree.read(selection.paths));
  const confidential = await decryptAll(files, outline, input, toolbox);
  for (const dependency of selection.dependencies) {
    await addDependency(files, dependency, await input.fetchDependency(dependency));
  }
  const { valuesFrom: references = [], skipSchemaValidation, ...helm } = source.helm ?? {};
  if (skipSchemaValidation) outline.skipSchemaValidation = true;
  const fromSecrets = references.flatMap(({ secretRef }, at) => {
    const label = secretRef && `the key ${secretRef.key} of the Secret ${secretRef.name}`;
    if (label && input.standIns) valuesFrom[at] = valuesStandIn(label, valuesFrom[at] ?? '');
    return label && !input.standIns ? leavesOf(parseDocuments(label, valuesFrom[at] ?? '')) : [];
  });
  files.set(OUTLINE_FILE, Buffer.from(JSON.stringify(outline)));
  await checkSomeStart(files, outline, input);
  return {
    position,
    files: new Map([...files].sort(([a], [b]) => (a < b ? -1 : 1))),
    path: source.git?.path ?? '',
    helm: {
      ...helm,
      releaseName: helm.releaseName ?? bundle.name,
      ...(valuesFrom.length > 0 && { valuesFrom }),
    },
    confidential: [...new Set([...confidential, ...fromSecrets])].filter(Boolean).sort(),
  };
}
