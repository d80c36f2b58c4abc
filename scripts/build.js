// Plain JavaScript, because npm also runs this as `prepare`, on whatever Node installs the package from git.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

const common = { absWorkingDir: root, bundle: true, format: 'esm', logLevel: 'warning', metafile: true };

function workerEntries(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return workerEntries(path);
    return path.endsWith('.worker.ts') ? [{ in: path, out: basename(path, '.ts') }] : [];
  });
}

/**
 * The Kubernetes client is used only to load kubeconfigs, but its KubeConfig class also refers to every generated API
 * class and to libraries for proxies and logins. Tree shaking cannot drop what a method names.
 */
const kubeconfigLoadingOnly = {
  name: 'kubeconfig-loading-only',
  setup(bundler) {
    const filter = /^(\.\/gen\/index\.js|hpagent|js-yaml|jsonpath-plus|openid-client|rfc4648|socks(-proxy-agent)?)$/;
    bundler.onResolve({ filter }, ({ path, importer, kind }) => {
      if (!/@kubernetes[\\/]client-node/.test(importer)) return undefined;
      // It is handed JSON, for which the parser that is bundled anyway will do.
      return path === 'js-yaml' ? bundler.resolve(path, { kind, resolveDir: root }) : { path, namespace: 'left-out' };
    });
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** Stand-ins for modules that would bring in far more than is used, which every agent would then hold in memory. */
const SLIM_MODULES = {
  // Its index also has fetch, WebSocket, caches and mocks.
  undici: `
    import api from 'undici/lib/api/index.js';
    import Dispatcher from 'undici/lib/dispatcher/dispatcher.js';
    Object.assign(Dispatcher.prototype, api);
    export { default as Agent } from 'undici/lib/dispatcher/agent.js';
    export { default as Pool } from 'undici/lib/dispatcher/pool.js';
    export { default as ProxyAgent } from 'undici/lib/dispatcher/proxy-agent.js';`,
  // Its CommonJS build, which Node would pick, cannot be tree-shaken.
  bullmq: `
    export { Queue } from 'bullmq/dist/esm/classes/queue.js';
    export { Worker } from 'bullmq/dist/esm/classes/worker.js';`,
  // zod's messages in sixty languages.
  '../locales/index.js': `export { default as en } from 'zod/v4/locales/en.js';`,
};

const slimModules = {
  name: 'slim-modules',
  setup(bundler) {
    bundler.onResolve({ filter: /^(undici|bullmq|\.\.\/locales\/index\.js)$/ }, ({ path }) => ({
      path,
      namespace: 'slim',
    }));
    bundler.onLoad({ filter: /./, namespace: 'slim' }, ({ path }) => ({
      contents: SLIM_MODULES[path],
      resolveDir: root,
    }));
  },
};

function buildProgram(outdir) {
  return build({
    ...common,
    entryPoints: [{ in: 'cli/main.ts', out: 'spokesync' }, ...workerEntries('hub'), ...workerEntries('shared')],
    outdir,
    platform: 'node',
    target: 'node24',
    plugins: [kubeconfigLoadingOnly, slimModules],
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
    entryPoints: ['hub/dashboard/client/main.tsx'],
    outdir: join(outdir, 'dashboard'),
    platform: 'browser',
    target: 'es2022',
    jsx: 'automatic',
    jsxImportSource: 'preact',
    minify: true,
  });
}

/** The licences of the bundled packages ask for their notices to travel with the code. */
function licenceNotices(results) {
  const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].map((folder) => {
    const read = (file) => readFileSync(join(root, folder, file), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
  });
  return notices.join(`\n\n${'-'.repeat(80)}\n`);
}

/** Writes the whole program into a folder, and returns the path of its entry point. */
export async function buildInto(outdir) {
  rmSync(outdir, { recursive: true, force: true });
  const results = await Promise.all([buildProgram(outdir), buildDashboard(outdir)]);
  writeFileSync(join(outdir, 'THIRD-PARTY-NOTICES.txt'), licenceNotices(results));
  const entry = join(outdir, 'spokesync.js');
  writeFileSync(entry, readFileSync(entry, 'utf8').replace(/^(#!.*\n)?/, '#!/usr/bin/env node\n'));
  chmodSync(entry, 0o755);
  return entry;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildInto(join(root, 'dist'));
