// Sends each cluster the records that it does not have yet. The blobs go first, then the record, then a job that tells
// the agent to look. A record counts as standing before it is written, so a write that fails is made up for by the resync.

import { Counter, Histogram, type Registry } from 'prom-client';
import type { TransportMetrics } from '../../shared/redis/metrics.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { steadyNow } from '../../shared/time.ts';
import { type Job, MAX_JOB_BLOBS } from '../../shared/wire/messages.ts';
import { compareSequences } from '../../shared/wire/sequence.ts';
import type { Role } from '../common/role.ts';
import type { Observed } from '../observed/observed.ts';
import { type Cluster, type Clusters, latestOf } from '../registry/cluster.ts';
import type { PackedContent } from '../revisions/packer.ts';
import type { BlobStore, Sent } from './blob-store.ts';
import { asksTheSame, type DesiredRecord } from './record.ts';
import type { RecordStore } from './record-store.ts';
import type { Records, StandingRecord } from './records.ts';
import type { Sequencer } from './sequencer.ts';
import { withdraw } from './withdraw.ts';

/** Agents start on one batch while the next is being sealed. */
const BATCH = 250;

export type DesiredByCluster = ReadonlyMap<Cluster, DesiredRecord>;
type Due = [cluster: Cluster, desired: DesiredRecord];

interface DeliveryOptions {
  clusters: Clusters;
  observed: Observed;
  records: Records;
  store: RecordStore;
  blobs: Pick<BlobStore, 'send'>;
  sequencer: Sequencer;
  role: Role;
  metrics: Pick<TransportMetrics, 'timed'>;
  registry: Registry;
  log: Logger;
}

export class Delivery {
  readonly #options: DeliveryOptions;
  readonly #published: Counter;

  constructor(options: DeliveryOptions) {
    this.#options = options;
    const { observed, records, registry } = options;
    this.#published = new Counter({
      name: 'spokesync_records_published_total',
      help: 'New records sent to clusters.',
      registers: [registry],
    });
    const changeToApplied = new Histogram({
      name: 'spokesync_change_to_applied_seconds',
      help: 'Time from the hub acting on a change until a cluster reports it applied.',
      buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300],
      registers: [registry],
    });
    observed.on('report', (bundle, cluster) => {
      const record = records.of(cluster).standing.get(bundle);
      if (record?.changedAt === undefined || !records.answer(bundle, cluster)?.outcome.applied) return;
      changeToApplied.observe((steadyNow() - record.changedAt) / 1000);
      record.changedAt = undefined;
    });
  }

  get connected(): boolean {
    return this.#options.store.connected;
  }

  /** Clusters that are not named keep the record that they have: absence removes nothing. */
  async setDesired(bundle: string, byCluster: DesiredByCluster, changedAt = steadyNow()): Promise<void> {
    const due = this.#due(bundle, byCluster);
    const [first] = due;
    if (!first) return;
    await this.#getAheadOfAgents(bundle, due);
    const { jobs, sent } = await this.#sendBlobs(bundle, due);
    for (let start = 0; start < due.length; start += BATCH) {
      await this.#publish(bundle, due.slice(start, start + BATCH), { jobs, sent, changedAt });
    }
    const [{ name }, { revision, action }] = first;
    const where = due.length === 1 ? { cluster: name } : { clusters: due.length };
    this.#options.log.info({ bundle, revision, action, ...where }, 'published');
  }

  async withdraw(bundle: string, clusters: readonly Cluster[]): Promise<void> {
    await Promise.all(clusters.map((cluster) => withdraw(this.#options, bundle, cluster)));
  }

  /** For a replica that does not publish: learns what the leader has sent. Resolves with whether that is all of it. */
  async follow(bundle: string, byCluster: DesiredByCluster): Promise<boolean> {
    const { store, records, metrics } = this.#options;
    const reads = this.#due(bundle, byCluster).map(async ([cluster]) => {
      const envelope = await store.read(cluster, bundle);
      const record = envelope && records.open(bundle, cluster, envelope);
      if (record) records.of(cluster).standing.set(bundle, record);
      else records.of(cluster).standing.delete(bundle);
    });
    if (reads.length === 0) return true;
    await metrics.timed('read_record', Promise.all(reads));
    return this.#due(bundle, byCluster).length === 0;
  }

  /** Where the standing record is missing, says something else, or would be refused as old. */
  #due(bundle: string, byCluster: DesiredByCluster): Due[] {
    const { records, sequencer } = this.#options;
    return [...byCluster].filter(([cluster, desired]) => {
      const { loaded, standing, newer } = records.of(cluster);
      if (!loaded || !cluster.channel || newer.has(bundle)) return false;
      const record = standing.get(bundle);
      if (record?.desired.digest !== desired.digest || record.lacksBlobs) return true;
      // The same record, but with its content at hand, in case Redis loses it.
      if (desired.content && record.desired.content !== desired.content) record.desired = desired;
      const ahead = records.sequenceAhead(bundle, cluster);
      return ahead !== undefined && sequencer.canPass(ahead);
    });
  }

  async #getAheadOfAgents(bundle: string, due: readonly Due[]): Promise<void> {
    const { records, sequencer } = this.#options;
    const highest = due
      .flatMap(([cluster]) => [records.get(bundle, cluster)?.sequence, records.sequenceAhead(bundle, cluster)])
      .reduce((a, b) => (b && sequencer.canPass(b) && (!a || compareSequences(b, a) > 0) ? b : a), undefined);
    if (highest) await sequencer.pass(highest);
  }

  /** The last content may still be on its way, so that the records travel with it. */
  async #sendBlobs(bundle: string, due: readonly Due[]) {
    const jobs = new Map<PackedContent | undefined, Job>();
    let sent: Sent | undefined;
    for (const content of new Set(due.flatMap(([, { content }]) => content ?? []))) {
      await sent?.acknowledged;
      sent = await this.#options.blobs.send(content);
      jobs.set(content, { bundle, blobs: [...new Set([...sent.names, content.index.name])].slice(-MAX_JOB_BLOBS) });
    }
    return { jobs, sent };
  }

  async #publish(
    bundle: string,
    batch: readonly Due[],
    { jobs, sent, changedAt }: { jobs: Map<PackedContent | undefined, Job>; sent?: Sent; changedAt: number },
  ): Promise<void> {
    const { clusters, records, store, sequencer, role, metrics } = this.#options;
    role.assertLeading();
    const written: StandingRecord[] = [];
    const markUnsent = (error: unknown) => {
      for (const record of written) record.lacksBlobs = true;
      throw error;
    };
    const writes: Promise<unknown>[] = sent ? [sent.acknowledged.catch(markUnsent)] : [];
    // Sequences are compared only on one cluster, so the batch shares one.
    const sequence = sequencer.next();
    for (const [planned, desired] of batch) {
      // Its key may have been rotated, or revoked, since the plan was made.
      const cluster = latestOf(clusters, planned);
      if (!cluster || cluster.resource.metadata.deletionTimestamp) continue;
      const record: StandingRecord = { desired, sequence, checksum: undefined, changedAt, taken: undefined };
      const envelope = records.seal(bundle, cluster, record);
      if (!envelope) continue;
      const { standing } = records.of(cluster);
      const last = standing.get(bundle);
      const isRetry = last?.lacksBlobs && last.desired.digest === desired.digest;
      if (!isRetry) this.#published.inc();
      record.taken = last && records.isTaken(bundle, cluster) && asksTheSame(desired, last.desired);
      standing.set(bundle, record);
      written.push(record);
      const job = jobs.get(desired.content) ?? { bundle };
      writes.push(store.write(cluster, new Map([[bundle, envelope]])), store.addJob(cluster, job));
    }
    await metrics.timed('publish', Promise.all(writes));
  }
}
