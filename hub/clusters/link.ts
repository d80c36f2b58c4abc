import type { TargetCluster } from '../../shared/resources/target-cluster.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { type ClusterKeys, clusterKeys } from '../../shared/wire/keys.ts';
import type { Heartbeat, Report } from '../../shared/wire/messages.ts';
import { compareSequences, type Sequence } from '../../shared/wire/sequence.ts';
import type { Order } from '../publishing/order.ts';
import type { Access } from './access.ts';

export interface Published {
  order: Order;
  sequence: Sequence;
  /** Of the envelope that Redis was given or found to have, so that an audit need not open it again. */
  checksum?: number;
  /** When this replica sent it, until the agent reports it applied. */
  sentAt?: number;
  /** Redis did not take the blobs that it travelled with, so it is still due. */
  lacksBlobs?: boolean;
}

/** What this replica knows of one cluster and of the traffic with it. */
export class ClusterLink {
  readonly name: string;
  readonly keys: ClusterKeys;
  resource: TargetCluster;
  access: Access | undefined;
  /** Why its credentials cannot be read. */
  accessProblem: string | undefined;
  /** Absent until an agent with the right identity has made contact: nothing can be sealed for it before. */
  channel: Channel | undefined;
  /** The records and reports below have been read from Redis, under this channel. */
  loaded = false;
  readonly records = new Map<string, Published>();
  /** Records of a newer release, which are left as they are; the value says so. */
  readonly newerRecords = new Map<string, string>();
  readonly reports = new Map<string, Report>();
  heartbeat: Heartbeat | undefined;
  lastSeen: number | undefined;
  connected = false;
  session = 0;
  /** The last contact from the wrong cluster. */
  rejection: { message: string; at: number } | undefined;
  readonly #hubId: string;
  #identity: string | undefined;

  constructor(hubId: string, resource: TargetCluster) {
    this.#hubId = hubId;
    this.name = resource.metadata.name;
    this.keys = clusterKeys(hubId, this.name);
    this.resource = resource;
  }

  /** The identity that an agent must have; undefined when the next one to make contact is taken. */
  get identity(): string | undefined {
    return this.resource.spec.identity ?? this.access?.identity;
  }

  update(resource: TargetCluster, access: Access | undefined): void {
    this.resource = resource;
    this.access = access;
    const identity = access?.identity === this.identity ? this.identity : undefined;
    const login = identity === undefined ? undefined : (access?.previous ?? access?.current);
    if (identity === this.#identity && login?.keyId === this.channel?.keyId) return;
    if (identity !== this.#identity) {
      // What another cluster said counts for nothing.
      this.reports.clear();
      this.heartbeat = undefined;
      this.lastSeen = undefined;
      this.connected = false;
      this.loaded = false;
    }
    this.#identity = identity;
    this.channel =
      login && identity !== undefined
        ? new Channel({ ...login, hubId: this.#hubId, cluster: this.name, identity })
        : undefined;
  }

  /** The agent's answer to the very record that stands, from its present session. */
  answerTo(bundle: string): Report | undefined {
    const record = this.records.get(bundle);
    const report = this.reports.get(bundle);
    if (!record || !report || report.session < (this.heartbeat?.session ?? 0)) return undefined;
    return report.digest === record.order.digest && compareSequences(report.sequence, record.sequence) === 0
      ? report
      : undefined;
  }

  /** The highest sequence that the agent has met for a bundle, if the record that stands cannot get past it. */
  markAhead(bundle: string): Sequence | undefined {
    const report = this.reports.get(bundle);
    if (!report) return undefined;
    const mark = report.outcome.ahead ?? report.sequence;
    const record = this.records.get(bundle);
    if (!record) return mark;
    const order = compareSequences(mark, record.sequence);
    return order > 0 || (order === 0 && report.digest !== record.order.digest) ? mark : undefined;
  }
}
