/** What one caller may see. */
export interface Scope {
  /** Equal scopes have equal ids. */
  readonly id: string;
  /** Undefined: every namespace. Ordered as their bundles' keys are. */
  readonly namespaces: ReadonlySet<string> | undefined;
  /** Otherwise only the clusters that hold a visible bundle. */
  readonly allClusters: boolean;
}

export const WHOLE_FLEET: Scope = { id: '*', namespaces: undefined, allClusters: true };

export function scopeOf(namespaces: readonly string[], allClusters: boolean): Scope {
  const sorted = namespaces.toSorted((a, b) => (`${a}/` < `${b}/` ? -1 : 1));
  return { id: `${allClusters}:${sorted.join()}`, namespaces: new Set(sorted), allClusters };
}

export function sees(scope: Scope, namespace: string): boolean {
  return scope.namespaces?.has(namespace) ?? true;
}
