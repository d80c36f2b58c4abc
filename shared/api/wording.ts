import type { State } from '../resources/names.ts';
import type { ClusterCounts } from '../resources/sync-bundle.ts';
import { BY_URGENCY } from './states.ts';

/** `45s ago`, `3h ago`: the largest unit that fits. */
export function ago(time: string, now = Date.now()): string {
  const seconds = Math.max(0, Math.round((now - Date.parse(time)) / 1000));
  if (Number.isNaN(seconds)) return time;
  if (seconds < 120) return `${seconds}s ago`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m ago`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h ago` : `${Math.floor(seconds / 86_400)}d ago`;
}

/** `2/5 ready, 1 failed, 2 unknown` */
export function describeCounts({ selected, ready, progressing, failed, unknown }: ClusterCounts): string {
  const others = Object.entries({ progressing, failed, unknown }).filter(([, count]) => count > 0);
  return [`${ready}/${selected} ready`, ...others.map(([name, count]) => `${count} ${name}`)].join(', ');
}

/** `1 Failed, 4 Ready` */
export function describeStates(counts: Record<State, number>): string {
  const present = BY_URGENCY.filter((state) => counts[state] > 0);
  return present.map((state) => `${counts[state]} ${state}`).join(', ');
}

export function labelPairs(labels: Record<string, string>): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

export function approveCommand(bundle: { namespace: string; name: string }, id: string): string {
  return `spokesync approve ${bundle.name} -n ${bundle.namespace} --id ${id}`;
}

/** The names come from an agent and end up in a shell, so anything unusual in them is left out. */
export function forgetCommand(cluster: string, bundle: { namespace: string; name: string }): string {
  const key = `${bundle.namespace}/${bundle.name}`.replace(/[^a-z0-9./-]/g, '');
  return `spokesync forget ${cluster} ${key} --workloads orphan`;
}
