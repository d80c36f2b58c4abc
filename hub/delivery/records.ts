import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../shared/errors.ts';
import { NewerFormat } from '../../shared/formats.ts';
import { parseMessage } from '../../shared/wire/channel.ts';
import { checksumOf, keyIdOf } from '../../shared/wire/envelope.ts';
import type { Report } from '../../shared/wire/messages.ts';
import { compareSequences, type Sequence } from '../../shared/wire/sequence.ts';
import { WeakValues } from '../common/weak-values.ts';
import type { Observed } from '../observed/observed.ts';
import { type Cluster, type Clusters, PerCluster } from '../registry/cluster.ts';
import type { DesiredRecord } from './record.ts';

/** The record that stands for one bundle on one cluster. */
export interface StandingRecord {
  desired: DesiredRecord;
  sequence: Sequence;
  /** Of the envelope that Redis was given or found to have, so that a resync need not open it again. */
  checksum?: number;
  /** When the change behind it was noticed, on the steady clock, until the agent reports it applied. */
  changedAt?: number;
  /** Redis did not take the blobs that it travelled with, so it is still due. */
  lacksBlobs?: boolean;
  /** The agent has reported on this change, if perhaps under other rights or suspension. */
  taken?: boolean;
}

type Parsed = Pick<StandingRecord, 'desired' | 'sequence'>;

const PARSED_CHARACTERS = 1_000_000;

class StandingRecords extends Map<string, StandingRecord> {
  /** How many have been put in. While that stays the same, there is no new record to answer. */
  added = 0;

  override set(bundle: string, record: StandingRecord): this {
    this.added++;
    return super.set(bundle, record);
  }
}

class ClusterRecords {
  /** Redis has been read for this cluster. Nothing is sent before, so that nothing unchanged is sent twice. */
  loaded = false;
  readonly standing = new StandingRecords();
  /** Records of a newer release, which are left as they are; the value says so. */
  readonly newer = new Map<string, string>();
}

interface Events {
  /** A record was found in Redis or retired, rather than set by a reconcile. */
  change: [bundle: string, cluster: Cluster];
  loaded: [cluster: Cluster];
}

/** What other stages may ask of the records. Only delivery changes them. */
export type RecordsView = Pick<
  Records,
  'get' | 'newerFormat' | 'isLoaded' | 'allLoaded' | 'answer' | 'isTaken' | 'lastWord' | 'sequenceAhead' | 'on'
>;

/** Each cluster's standing records, and how its reports relate to them. */
export class Records extends EventEmitter<Events> {
  readonly #clusters: Clusters;
  readonly #observed: Observed;
  readonly #state = new PerCluster(() => new ClusterRecords());
  /** Records that were read from Redis, by their JSON, so that clusters that were asked the same share one. */
  readonly #read = new WeakValues<DesiredRecord>();
  /** Records that were sent together have the same text. */
  readonly #parsed = new LRUCache<string, Parsed>({
    maxSize: PARSED_CHARACTERS,
    sizeCalculation: (_, text) => text.length,
    memoMethod: (text) => this.#parse(text),
  });

  constructor(clusters: Clusters, observed: Observed) {
    super();
    this.#clusters = clusters;
    this.#observed = observed;
    observed.on('report', (bundle, cluster) => this.isTaken(bundle, cluster));
  }

  of(cluster: Cluster): ClusterRecords {
    return this.#state.of(cluster);
  }

  get(bundle: string, cluster: Cluster): Readonly<StandingRecord> | undefined {
    return this.of(cluster).standing.get(bundle);
  }

  newerFormat(bundle: string, cluster: Cluster): string | undefined {
    return this.of(cluster).newer.get(bundle);
  }

  isLoaded(cluster: Cluster): boolean {
    return this.of(cluster).loaded;
  }

  /** Whether Redis has been read for every cluster that can have anything there. */
  get allLoaded(): boolean {
    const clusters = this.#clusters;
    return clusters.synced && clusters.all().every((cluster) => !cluster.channel || this.of(cluster).loaded);
  }

  /** Every distinct record that stands anywhere. */
  all(): Set<DesiredRecord> {
    const all = new Set<DesiredRecord>();
    for (const cluster of this.#clusters.all()) {
      for (const { desired } of this.of(cluster).standing.values()) all.add(desired);
    }
    return all;
  }

  /** The agent's report on the very record that stands, from its present session. */
  answer(bundle: string, cluster: Cluster): Report | undefined {
    const record = this.get(bundle, cluster);
    const { reports, heartbeat } = this.#observed.agent(cluster);
    const report = reports.get(bundle);
    if (!record || !report || report.session < (heartbeat?.session ?? 0)) return undefined;
    const echoes = report.digest === record.desired.digest && compareSequences(report.sequence, record.sequence) === 0;
    return echoes ? report : undefined;
  }

  /** As `answer`, but where no record stands, the agent's report on whatever it holds. */
  lastWord(bundle: string, cluster: Cluster): Report | undefined {
    if (this.get(bundle, cluster)) return this.answer(bundle, cluster);
    const { reports, heartbeat } = this.#observed.agent(cluster);
    const report = reports.get(bundle);
    return report && report.session >= (heartbeat?.session ?? 0) ? report : undefined;
  }

  /** Whether the standing record is no news to the agent. That is remembered, since reports can be lost. */
  isTaken(bundle: string, cluster: Cluster): boolean {
    const record = this.of(cluster).standing.get(bundle);
    if (!record) return false;
    return (record.taken ||= this.#observed.get(bundle, cluster)?.digest === record.desired.digest);
  }

  /** The highest sequence that the agent has met for a bundle, if it would refuse the standing record as no newer. */
  sequenceAhead(bundle: string, cluster: Cluster): Sequence | undefined {
    const report = this.#observed.get(bundle, cluster);
    if (!report) return undefined;
    const highest = report.outcome.ahead ?? report.sequence;
    const record = this.get(bundle, cluster);
    if (!record) return highest;
    const order = compareSequences(highest, record.sequence);
    return order > 0 || (order === 0 && report.digest !== record.desired.digest) ? highest : undefined;
  }

  seal(bundle: string, { channel }: Cluster, record: StandingRecord): Buffer | undefined {
    const { content: _, ...fields } = record.desired;
    const envelope = channel?.seal('record', bundle, { ...fields, sequence: record.sequence });
    record.checksum = envelope && checksumOf(envelope);
    return envelope;
  }

  /** A record of a newer release is noted, so that nothing overwrites it. Any other that does not open counts as absent. */
  open(bundle: string, cluster: Cluster, envelope: Buffer): StandingRecord | undefined {
    const { standing, newer } = this.of(cluster);
    newer.delete(bundle);
    try {
      const known = standing.get(bundle);
      const checksum = checksumOf(envelope);
      if (known?.checksum === checksum && keyIdOf(envelope) === cluster.channel?.keyId) return known;
      const text = cluster.channel?.openText('record', bundle, envelope);
      if (text === undefined) return undefined;
      const { desired, sequence } = this.#parsed.memo(text);
      return { desired, sequence, checksum };
    } catch (error) {
      if (error instanceof NewerFormat) newer.set(bundle, messageOf(error));
      return undefined;
    }
  }

  #parse(text: string): Parsed {
    const { sequence, ...fields } = parseMessage('record', text);
    const json = JSON.stringify(fields);
    return { desired: this.#read.get(json) ?? this.#read.set(json, fields), sequence: [sequence[0], sequence[1]] };
  }
}
