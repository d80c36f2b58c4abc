import { KubeError } from './errors.ts';
import type { Kind } from './kinds.ts';

export interface Address {
  namespace?: string;
  name: string;
}

export type Query = Record<string, string | number | boolean | undefined>;

/** Refuses what would make a URL mean another object, or a whole collection, as the server would refuse the name. */
function segment(what: string, text: string | undefined): string {
  if (!text || text === '.' || text === '..' || /[/%]/.test(text) || !text.isWellFormed()) {
    throw new KubeError(400, 'BadRequest', `${JSON.stringify(text ?? '')} is not a valid ${what}`);
  }
  return encodeURIComponent(text);
}

export function groupPath(group: string): string {
  return `/apis/${segment('API group', group)}`;
}

export function versionPath(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  const version = segment('API version', apiVersion.slice(slash + 1));
  return `${slash < 0 ? '/api' : groupPath(apiVersion.slice(0, slash))}/${version}`;
}

/** Without a namespace, the collection across all of them. */
export function collectionPath(kind: Kind, namespace?: string): string {
  const scope = kind.namespaced && namespace ? `/namespaces/${segment('namespace', namespace)}` : '';
  return `${versionPath(kind.apiVersion)}${scope}/${segment('resource', kind.plural)}`;
}

export function objectPath(kind: Kind, { namespace, name }: Address, subresource?: string): string {
  if (kind.namespaced && !namespace) throw new KubeError(400, 'BadRequest', `${kind.kind} ${name} needs a namespace`);
  const path = `${collectionPath(kind, namespace)}/${segment('name', name)}`;
  return subresource ? `${path}/${segment('subresource', subresource)}` : path;
}

export function withQuery(path: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined || value === '' ? [] : `${key}=${encodeURIComponent(value)}`,
  );
  return pairs.length > 0 ? `${path}?${pairs.join('&')}` : path;
}
