import { MIB } from '../bytes.ts';
import { UserError } from '../errors.ts';
import { ManifestError } from '../manifests/errors.ts';
import { toUtf8 } from '../manifests/stream.ts';
import { Pacer } from '../runtime/pacer.ts';
import { matchesWildcards } from '../text.ts';
import { parseDocuments } from './documents.ts';
import { MAX_INDEX_FILE_BYTES } from './limits.ts';
import { ANY, childOf, parentOf, relativeTo } from './paths.ts';
import type { Tree } from './tree.ts';

/** Bounds the work for a tree whose kustomizations or charts refer to each other over and over. */
const MAX_STEPS = 2_000_000;

/** The names in each folder. */
type Folders = ReadonlyMap<string, ReadonlySet<string>>;

/** All bundles of a repository list a new commit at once. A pass over it for each would stall the process. */
const indexes = new WeakMap<Tree, Folders>();

function foldersOf({ entries }: Tree): Folders {
  const folders = new Map<string, Set<string>>([['', new Set()]]);
  for (const file of entries.keys()) {
    for (let path = file, isKnown = false; !isKnown; path = parentOf(path)) {
      const parent = parentOf(path);
      const names = folders.get(parent);
      isKnown = names !== undefined;
      folders.set(parent, (names ?? new Set<string>()).add(relativeTo(parent, path)));
    }
  }
  return folders;
}

/** A tree as folders. */
export class Listing {
  readonly #tree: Tree;
  readonly #folders: Folders;
  readonly #hidden = new Set<string>();
  readonly #texts = new Map<string, string>();
  readonly #documents = new Map<string, unknown[]>();
  readonly #pacer = new Pacer();
  #steps = 0;

  constructor(tree: Tree) {
    this.#tree = tree;
    this.#folders = indexes.get(tree) ?? foldersOf(tree);
    indexes.set(tree, this.#folders);
  }

  /** From now on the file or folder does not exist. */
  hide(path: string): void {
    for (const name of this.names(path)) this.hide(childOf(path, name));
    this.#hidden.add(path);
  }

  isFolder(path: string): boolean {
    return this.#folders.has(path) && !this.#hidden.has(path);
  }

  isFile(path: string): boolean {
    return !this.#folders.has(path) && this.#has(parentOf(path), relativeTo(parentOf(path), path));
  }

  names(folder: string): string[] {
    return [...(this.#folders.get(folder) ?? [])].filter((name) => this.#has(folder, name)).sort();
  }

  #has(folder: string, name: string): boolean {
    return this.#folders.get(folder)?.has(name) === true && !this.#hidden.has(childOf(folder, name));
  }

  /** The files and folders that fit a pattern. */
  async matching(pattern: string): Promise<string[]> {
    let paths = [''];
    for (const segment of pattern ? pattern.split('/') : []) {
      const next: string[] = [];
      for (const folder of paths) {
        for (const name of segment.includes(ANY) ? this.names(folder) : [segment]) {
          await this.step();
          if (this.#has(folder, name) && matchesWildcards(segment, name, ANY)) next.push(childOf(folder, name));
        }
      }
      paths = next;
    }
    return paths;
  }

  /** Throws for a file that is listed but cannot be read. */
  check(path: string): void {
    const problem = this.#tree.entries.get(path)?.problem;
    if (problem) throw new UserError(problem.includes(path) ? problem : `${path}: ${problem}`);
  }

  async text(path: string): Promise<string> {
    const known = this.#texts.get(path);
    if (known !== undefined) return known;
    this.check(path);
    if ((this.#tree.entries.get(path)?.size ?? 0) > MAX_INDEX_FILE_BYTES) {
      throw new UserError(`${path} is larger than the limit of ${MAX_INDEX_FILE_BYTES / MIB} MiB`);
    }
    const content = (await this.#tree.read([path])).get(path);
    if (!content) throw new Error(`${path} is listed, but was not read`);
    try {
      const text = new TextDecoder().decode(toUtf8(content));
      this.#texts.set(path, text);
      return text;
    } catch (error) {
      throw error instanceof ManifestError ? new UserError(`${path}: ${error.message}`) : error;
    }
  }

  async documents(path: string): Promise<unknown[]> {
    const documents = this.#documents.get(path) ?? parseDocuments(path, await this.text(path));
    this.#documents.set(path, documents);
    return documents;
  }

  /** Called for each file or reference that is looked at. */
  async step(): Promise<void> {
    if (++this.#steps > MAX_STEPS)
      throw new UserError('finding the files takes more than the limit of 2,000,000 steps');
    await this.#pacer.breathe();
  }
}
