import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { UserError } from '../errors.ts';
import { readYamlFile } from '../runtime/yaml-file.ts';
import { isRecord } from './objects.ts';

export interface ClusterConfig {
  server: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  'disable-compression'?: boolean;
  extensions?: { name: string; extension: unknown }[];
}

export interface ExecConfig {
  apiVersion: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
}

export interface UserConfig {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  exec?: ExecConfig;
  'auth-provider'?: { name?: string; config?: Record<string, string> };
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

/** One context of a kubeconfig, with every path in it made absolute. */
export interface KubeContext {
  cluster: ClusterConfig;
  user: UserConfig;
  namespace?: string;
}

interface KubeconfigFile {
  path: string;
  content: Record<string, unknown>;
}

const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** The files that kubectl would read. A named file must exist; those of KUBECONFIG and the default need not. */
export function kubeconfigPaths(named: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (named) return [named];
  const candidates = env.KUBECONFIG
    ? env.KUBECONFIG.split(delimiter)
    : [join(env.HOME || homedir(), '.kube', 'config')];
  return candidates.filter((path) => existsSync(path));
}

/** Merges as kubectl does: the first file to define a name wins, and paths are relative to the file that has them. */
export function readContext(paths: string[], contextName?: string): KubeContext {
  const files = paths.map((path) => ({ path, content: readYamlFile(path, 'kubeconfig') }));
  const where = `kubeconfig ${paths.join(', ')}`;
  const lookUp = (section: 'context' | 'cluster' | 'user', name: unknown) => {
    const entry = findEntry(files, section, name);
    if (!entry) throw new UserError(`${where} has no ${section} ${JSON.stringify(name ?? '')}`);
    return entry;
  };

  const name = contextName || files.map(({ content }) => content['current-context']).find(Boolean);
  if (!name) throw new UserError(`${where} has no current context; name one with --context`);
  const context = lookUp('context', name);
  const cluster = lookUp('cluster', context.cluster);
  if (typeof cluster.server !== 'string' || !cluster.server) {
    throw new UserError(`${where} gives no server for cluster ${JSON.stringify(context.cluster)}`);
  }
  return {
    cluster: { ...cluster, server: cluster.server },
    user: context.user ? lookUp('user', context.user) : {},
    namespace: typeof context.namespace === 'string' && context.namespace ? context.namespace : undefined,
  };
}

function findEntry(files: KubeconfigFile[], section: string, name: unknown): Record<string, unknown> | undefined {
  for (const { path, content } of files) {
    const entry = [content[`${section}s`]]
      .flat()
      .filter(isRecord)
      .find((candidate) => candidate.name === name);
    const fields = entry?.[section];
    if (entry) return withAbsolutePaths(isRecord(fields) ? fields : {}, dirname(path));
  }
  return undefined;
}

function withAbsolutePaths(fields: Record<string, unknown>, folder: string): Record<string, unknown> {
  const result = { ...fields };
  for (const field of PATH_FIELDS) {
    const path = fields[field];
    if (typeof path === 'string' && path) result[field] = resolve(folder, path);
  }
  // A bare command is looked up in PATH.
  const { exec } = fields;
  if (isRecord(exec) && typeof exec.command === 'string' && exec.command.includes('/')) {
    result.exec = { ...exec, command: resolve(folder, exec.command) };
  }
  return result;
}
