// Plain JavaScript, because npm also runs this as `prepare`, on whatever Node installs the package from git.
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const DASHBOARD = 'hub/dashboard/client/main.tsx';

const common = { absWorkingDir: root, bundle: true, format: 'esm', logLevel: 'warning' };

function workerEntries(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return workerEntries(path);
    return path.endsWith('.worker.ts') ? [{ in: path, out: basename(path, '.ts') }] : [];
  });
}

function buildProgram(outdir) {
  return build({
    ...common,
    entryPoints: [{ in: 'cli/main.ts', out: 'spokesync' }, ...workerEntries('hub'), ...workerEntries('shared')],
    outdir,
    platform: 'node',
    target: 'node24',
    // Each subcommand loads only its own chunks. V8 keeps their source in memory, at two bytes a character if even
    // one is not Latin-1, so comments (which esbuild does not escape) go to files of their own. Names stay for stacks.
    splitting: true,
    charset: 'ascii',
    legalComments: 'external',
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // Bundled CommonJS packages require Node's own modules.
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
  });
}

function buildDashboard(outdir) {
  return build({
    ...common,
    entryPoints: [DASHBOARD],
    outdir: join(outdir, 'dashboard'),
    platform: 'browser',
    target: 'es2022',
    jsx: 'automatic',
    jsxImportSource: 'preact',
    minify: true,
  });
}

/** Writes the whole program into a folder, and returns the path of its entry point. */
export async function buildInto(outdir) {
  rmSync(outdir, { recursive: true, force: true });
  await Promise.all([buildProgram(outdir), existsSync(join(root, DASHBOARD)) && buildDashboard(outdir)]);
  const entry = join(outdir, 'spokesync.js');
  writeFileSync(entry, readFileSync(entry, 'utf8').replace(/^(#!.*\n)?/, '#!/usr/bin/env node\n'));
  chmodSync(entry, 0o755);
  return entry;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildInto(join(root, 'dist'));
