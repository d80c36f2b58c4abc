import { execFile } from 'node:child_process';
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, UserError } from '../../shared/errors.ts';
import { BUNDLE_TOO_LARGE, MAX_BUNDLE_BYTES } from '../../shared/manifests/limits.ts';
import type { Stream } from '../../shared/manifests/reader.ts';

const MANIFEST_FILE = /\.(ya?ml|json)(\.gz|\.br)?$/i;
const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const KUSTOMIZERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
] as const;

const streamOf = (label: string, file: string, content: Uint8Array): Stream => ({ label, file, load: () => content });

async function readStdin(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BUNDLE_BYTES) throw new UserError(`standard input: ${BUNDLE_TOO_LARGE}`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function kustomize(folder: string): Promise<Stream> {
  const options = { encoding: 'buffer', maxBuffer: MAX_BUNDLE_BYTES } as const;
  for (const [program, verb] of KUSTOMIZERS) {
    try {
      const { stdout } = await promisify(execFile)(program, [verb, await realpath(folder)], options);
      return streamOf(`the output of kustomize for ${folder}`, '', stdout);
    } catch (error) {
      const { code, stderr } = error as { code?: unknown; stderr?: Buffer };
      if (code === 'ENOENT') continue;
      if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') throw new UserError(`${folder}: ${BUNDLE_TOO_LARGE}`);
      throw new UserError(`${program} ${verb} ${folder} failed: ${stderr?.toString().trim() || messageOf(error)}`);
    }
  }
  throw new UserError(`${folder} has a kustomization, which needs kustomize or kubectl on PATH`);
}

/** Collects each file once, however many paths or links lead to it. */
class Collector {
  readonly streams: Stream[] = [];
  readonly seen = new Set<string>();
  #bytes = 0;

  async add(path: string, isNamed: boolean): Promise<void> {
    if (path === '-') {
      if (!this.seen.has(path)) this.streams.push(streamOf('standard input', '', await readStdin()));
      this.seen.add(path);
      return;
    }
    const isWanted = isNamed || MANIFEST_FILE.test(path);
    const info = await stat(path).catch((error: unknown) => {
      // A dangling link matters only if its name says that it is a manifest.
      if (isWanted) throw error;
    });
    if (!info || !(isWanted || info.isDirectory())) return;
    if (KUSTOMIZATIONS.includes(basename(path))) return this.add(dirname(path), true);
    // A pipe, as from `-f <(helm template .)`, has no real path.
    const identity = info.isFIFO() ? path : await realpath(path);
    if (this.seen.has(identity)) return;
    this.seen.add(identity);
    if (info.isDirectory()) return this.#addFolder(path);
    this.#bytes += info.size;
    if (this.#bytes > MAX_BUNDLE_BYTES) throw new UserError(`${path}: ${BUNDLE_TOO_LARGE}`);
    this.streams.push(streamOf(path, path, await readFile(path)));
  }

  async #addFolder(folder: string): Promise<void> {
    const names = (await readdir(folder)).filter((name) => !name.startsWith('.')).sort();
    if (names.some((name) => KUSTOMIZATIONS.includes(name))) {
      this.streams.push(await kustomize(folder));
    } else if (names.includes('Chart.yaml')) {
      throw new UserError(`${folder} is a Helm chart; pipe the output of \`helm template\` to \`-f -\``);
    } else {
      for (const name of names) await this.add(join(folder, name), false);
    }
  }
}

/** The manifest streams behind `-f`, in order. `bundleFile` is no manifest even if it lies among them. */
export async function collectStreams(paths: readonly string[], bundleFile?: string): Promise<Stream[]> {
  const collector = new Collector();
  if (bundleFile) collector.seen.add(await realpath(bundleFile).catch(() => bundleFile));
  for (const path of paths) {
    try {
      await collector.add(path, true);
    } catch (error) {
      throw error instanceof UserError ? error : new UserError(`cannot read ${path}: ${messageOf(error)}`);
    }
  }
  return collector.streams;
}
