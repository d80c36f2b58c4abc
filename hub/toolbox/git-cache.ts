// Keeps commits in bare, shallow repositories: one for each tenant, URL and credentials, so that nobody is given what
// other credentials fetched. Nothing is ever checked out. Any of them may be deleted at any time.

import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import type { TreeEntry } from '../../shared/files/tree.ts';
import { every } from '../../shared/runtime/timers.ts';
import { listingFlags, OBJECT_ID, resolveRefs } from './git-refs.ts';
import { GitRefusal, git, gitWithRemote } from './git-remote.ts';
import { entriesOf } from './git-tree.ts';
import type { FetchLimits, GitRef, Remote, Resolution } from './remotes.ts';
import { ProgramFailure } from './run.ts';

/** Each fetch adds a pack. Starting again is simpler than repacking, and as rare. */
const MAX_COMMITS = 200;
const MEASURE_MS = 100;
const LISTING_BYTES_PER_FILE = 256;

interface Repository {
  folder: string;
  turns: ReturnType<typeof pLimit>;
  /** The jobs that have a turn or wait for one. */
  jobs: number;
  commits: Set<string>;
  bytes: number;
}

const keyOf = ({ tenant, url, credentials }: Remote) => hash('sha256', JSON.stringify([tenant, url, credentials]));

async function packBytes({ folder }: Repository): Promise<number> {
  const packs = join(folder, 'objects', 'pack');
  // git renames its files as it goes.
  const sizeOf = async (name: string) => (await stat(join(packs, name)).catch(() => undefined))?.size ?? 0;
  const sizes = await Promise.all((await readdir(packs)).map(sizeOf));
  return sizes.reduce((sum, size) => sum + size, 0);
}

async function empty(repository: Repository): Promise<void> {
  repository.commits.clear();
  repository.bytes = 0;
  await rm(repository.folder, { recursive: true, force: true, maxRetries: 3 });
}

export class GitCache {
  readonly #folder: string;
  readonly #limits: FetchLimits;
  /** The least recently used comes first. */
  readonly #repositories = new Map<string, Repository>();

  constructor(folder: string, limits: FetchLimits) {
    this.#folder = folder;
    this.#limits = limits;
  }

  async resolve(remote: Remote, refs: GitRef[], signal?: AbortSignal): Promise<Resolution[]> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const options = { timeoutMs: this.#limits.resolveMs, maxOutputBytes: this.#limits.indexBytes, signal };
    const args = (address: string) => ['ls-remote', ...listingFlags(refs), '--', address];
    return resolveRefs(String(await gitWithRemote(remote, this.#folder, args, options)), refs);
  }

  list(remote: Remote, id: string, signal?: AbortSignal): Promise<Map<string, TreeEntry>> {
    const { commitFiles } = this.#limits;
    return this.#withCommit(remote, id, signal, async (repository) => {
      const maxOutputBytes = commitFiles * LISTING_BYTES_PER_FILE + MIB;
      const listing = await this.#git(repository, ['ls-tree', '-r', '-l', '-z', id], { maxOutputBytes, signal });
      return entriesOf(String(listing), (blobs) => this.#blobs(repository, blobs, signal), commitFiles);
    });
  }

  read(remote: Remote, id: string, blobs: string[], signal?: AbortSignal): Promise<Buffer[]> {
    return this.#withCommit(remote, id, signal, (repository) => this.#blobs(repository, blobs, signal));
  }

  forget(remote: Remote): Promise<void> {
    return this.#inTurn(keyOf(remote), empty);
  }

  async #inTurn<T>(key: string, work: (repository: Repository) => Promise<T>): Promise<T> {
    const repository = this.#repositories.get(key) ?? {
      folder: join(this.#folder, key),
      turns: pLimit(1),
      jobs: 0,
      commits: new Set<string>(),
      bytes: 0,
    };
    this.#repositories.delete(key);
    this.#repositories.set(key, repository);
    repository.jobs++;
    try {
      return await repository.turns(work, repository);
    } finally {
      if (--repository.jobs === 0 && repository.bytes === 0) this.#repositories.delete(key);
    }
  }

  async #withCommit<T>(
    remote: Remote,
    id: string,
    signal: AbortSignal | undefined,
    work: (repository: Repository) => Promise<T>,
  ): Promise<T> {
    if (!OBJECT_ID.test(id)) throw new UserError('the server named a commit by what is not an id');
    return this.#inTurn(keyOf(remote), async (repository) => {
      signal?.throwIfAborted();
      if (!existsSync(repository.folder)) await empty(repository);
      if (!repository.commits.has(id)) await this.#fetch(repository, remote, id, signal);
      try {
        return await work(repository);
      } catch (error) {
        if (!(error instanceof ProgramFailure)) throw error;
        await empty(repository);
        throw new UserError(`git cannot read ${id} as a commit`);
      }
    });
  }

  async #fetch(repository: Repository, remote: Remote, id: string, signal?: AbortSignal): Promise<void> {
    const { commitBytes, downloadMs } = this.#limits;
    const { commits, folder } = repository;
    if (commits.size === 0 || commits.size >= MAX_COMMITS || repository.bytes > commitBytes) {
      await empty(repository);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      const format = `--object-format=${id.length === 40 ? 'sha1' : 'sha256'}`;
      await this.#git(repository, ['init', '--quiet', '--bare', '--template=', format], { maxOutputBytes: MIB });
    }

    const before = repository.bytes;
    const ended = new AbortController();
    const measure = async () => {
      if ((await packBytes(repository)) - before <= commitBytes) return;
      ended.abort(new UserError(`the commit is larger than the limit of ${commitBytes} bytes`));
    };
    const measuring = every(MEASURE_MS, ended.signal, measure, (error) => ended.abort(error));
    const flags = ['--quiet', '--depth=1', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head'];
    try {
      // The ref tells the server what the next fetch can leave out.
      await gitWithRemote(
        remote,
        this.#folder,
        (address) => ['fetch', ...flags, '--', address, `${id}:refs/kept/${id}`],
        {
          env: { GIT_DIR: folder },
          timeoutMs: downloadMs,
          maxOutputBytes: MIB,
          signal: signal ? AbortSignal.any([signal, ended.signal]) : ended.signal,
        },
      );
      await measure();
      ended.signal.throwIfAborted();
      repository.bytes = await packBytes(repository);
      commits.add(id);
    } catch (error) {
      if (error instanceof GitRefusal && commits.size > 0) repository.bytes = await packBytes(repository);
      else await empty(repository);
      throw error;
    } finally {
      ended.abort();
      await measuring;
    }
    await this.#evict();
  }

  async #evict(): Promise<void> {
    const total = () => this.#repositories.values().reduce((sum, { bytes }) => sum + bytes, 0);
    for (const key of Array.from(this.#repositories.keys())) {
      if (total() <= this.#limits.cacheBytes) return;
      if (this.#repositories.get(key)?.jobs === 0) await this.#inTurn(key, empty);
    }
  }

  #git(
    { folder }: Repository,
    args: string[],
    options: { maxOutputBytes: number; input?: string; signal?: AbortSignal },
  ) {
    return git(args, { ...options, cwd: folder, env: { GIT_DIR: folder }, timeoutMs: this.#limits.resolveMs });
  }

  async #blobs(repository: Repository, ids: string[], signal?: AbortSignal): Promise<Buffer[]> {
    const input = ids.map((id) => `${id}\n`).join('');
    const maxOutputBytes = this.#limits.readBytes + input.length * 2;
    const output = await this.#git(repository, ['cat-file', '--batch'], { input, maxOutputBytes, signal });
    let at = 0;
    return ids.map(() => {
      const start = output.indexOf('\n', at) + 1;
      const size = / blob (\d+)\n$/.exec(output.toString('latin1', at, start))?.[1];
      if (size === undefined) throw new ProgramFailure('git', 'an object is missing');
      at = start + Number(size) + 1;
      // A copy, so that one file that is kept does not keep all the others in memory.
      return Buffer.from(output.subarray(start, at - 1));
    });
  }
}
