// What a cluster is sent while it may take no change. Agents know nothing of windows, so the hub leaves in Redis only
// what the agent is known to hold already. Of what the ledger asks, only suspension and rights get through.

import { asksTheSame, type DesiredRecord, withTerms } from '../delivery/record.ts';
import type { Cluster } from '../registry/cluster.ts';
import type { Traffic } from './observe.ts';

export interface Held {
  /** Absent when the hub cannot say again what the agent holds. */
  record?: DesiredRecord;
  /** The agent lacks something that `wanted` asks. */
  lags: boolean;
}

/** A record that was only read from Redis may come from an old dump. A live agent's answer shows that it does not. */
export function isLatest(
  { records, observed }: Traffic,
  key: string,
  cluster: Cluster,
  record: DesiredRecord,
): boolean {
  return Boolean(record.content || (observed.agent(cluster).connected && records.answer(key, cluster)));
}

/** `wanted` is the record that the cluster would get if it were open. */
export function heldRecord(
  { records, observed }: Traffic,
  key: string,
  cluster: Cluster,
  wanted: DesiredRecord | undefined,
): Held {
  const taken = records.isTaken(key, cluster) ? records.get(key, cluster)?.desired : undefined;
  if (!wanted) return { lags: true };
  if (taken && asksTheSame(wanted, taken)) return { record: wanted, lags: false };
  // After a loss of Redis and a restart, the report is all that tells what the agent holds.
  const reported = observed.get(key, cluster)?.digest;
  const isReported = (suspend: true | undefined) => withTerms(wanted, { ...wanted, suspend }).digest === reported;
  if (!taken && (isReported(true) || isReported(undefined))) return { record: wanted, lags: false };

  // A record that the agent has gone past must not get a new sequence, nor one that may come from an old dump.
  if (!taken || records.sequenceAhead(key, cluster)) return { lags: true };
  if (!isLatest({ records, observed }, key, cluster, taken)) return { record: taken, lags: true };
  if (taken.action === 'apply') return { record: withTerms(taken, wanted), lags: true };
  // A removal that has been called off stops, and one that has stopped does not go on.
  const stops = taken.action === 'delete' && (wanted.action === 'apply' || wanted.suspend);
  return { record: stops ? withTerms(taken, { ...taken, suspend: true }) : taken, lags: true };
}
