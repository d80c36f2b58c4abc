// What agents say: their reports, and by their heartbeats whether they are alive.
//
// Everything here comes through Redis, so it is untrusted and may come late, twice or not at all. A report is taken only
// if it is newer than the one held. A heartbeat counts the agent's reports, and is taken only when those held add up to
// that count, so Redis cannot pass on a fresh heartbeat together with an outdated report. For the same reason
// whatever is over a cluster's allowance can be passed over: it is read later, or else the cluster turns Unknown.

import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { MIB } from '../../shared/bytes.ts';
import { messageOf } from '../../shared/errors.ts';
import type { TransportMetrics } from '../../shared/redis/metrics.ts';
import { Pacer } from '../../shared/runtime/pacer.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { checksumOf } from '../../shared/wire/envelope.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import { type Heartbeat, MAX_REPORTS, type Message, type Report } from '../../shared/wire/messages.ts';
import { intern } from '../common/intern.ts';
import { type Cluster, type Clusters, latestOf, PerCluster } from '../registry/cluster.ts';
import { Allowance, MAX_HELD_BYTES } from './allowance.ts';
import { type HealthStreak, HealthStreaks } from './health-streaks.ts';
import { HeldReports, heldReport, saysTheSame } from './held-report.ts';
import type { DatedNonce, LivenessNonces } from './liveness-nonces.ts';
import type { ReportStore } from './report-store.ts';

export const HEARTBEATS_PER_TIMEOUT = 5;

/** When a whole fleet makes contact again, its reports would not fit into memory a second time. */
export const READS_AT_ONCE = 16;
const BUNDLE_KEY = /^[a-z0-9-]{1,63}\/[a-z0-9.-]{1,253}$/;

/** What is known of one cluster's agent. */
export interface AgentView {
  readonly connected: boolean;
  /** When it was last known to be alive, on this replica's steady clock. */
  readonly heardAt: number | undefined;
  /** The same on the system's clock, to be shown. */
  readonly lastSeen: number | undefined;
  readonly heartbeat: Heartbeat | undefined;
  readonly session: number;
  readonly reports: ReadonlyMap<string, Report>;
}

class Agent implements AgentView {
  connected = false;
  heardAt: number | undefined;
  lastSeen: number | undefined;
  heartbeat: Heartbeat | undefined;
  nonceTime = 0;
  session = 0;
  readonly reports = new HeldReports();
  readonly streaks = new HealthStreaks();
  readonly allowance = new Allowance();
  /** A heartbeat has asked for a read of all its reports, which waits or is under way. */
  isCatchingUp = false;
  /** A heartbeat has asked for one that has not begun. */
  needsRead = false;
  /** Whether a report has been passed over for lack of room. */
  overLimit = false;
}

interface ObservedOptions {
  clusters: Clusters;
  store: ReportStore;
  nonces: LivenessNonces;
  agentTimeout: number;
  steadyClock: () => number;
  metrics: Pick<TransportMetrics, 'refused'>;
  log: Logger;
}

interface Events {
  /** One bundle's report says something new, or is gone. */
  report: [bundle: string, cluster: Cluster];
  /** The agent came or went, or changed in a way that may concern each of its bundles. */
  agent: [cluster: Cluster];
  heartbeat: [cluster: Cluster];
  /** Redis does not have the reports that the agent says it wrote. */
  incomplete: [cluster: Cluster];
}

/** What other stages may ask about the agents. */
export type ObservedView = Pick<Observed, 'agent' | 'get' | 'healthStreak' | 'warm' | 'on'>;

export class Observed extends EventEmitter<Events> {
  readonly #options: ObservedOptions;
  readonly #agents = new PerCluster(() => new Agent());
  readonly #startedAt: number;
  readonly #reads = pLimit(READS_AT_ONCE);

  constructor(options: ObservedOptions) {
    super();
    this.#options = options;
    this.#startedAt = options.steadyClock();
  }

  /** Whether agents have had time to be heard since this replica started. Before that, silence says little. */
  get warm(): boolean {
    return this.#options.steadyClock() - this.#startedAt > this.#options.agentTimeout / 2;
  }

  agent(cluster: Cluster): AgentView {
    return this.#agents.of(cluster);
  }

  /** The last report, whichever record and session it belongs to. */
  get(bundle: string, cluster: Cluster): Report | undefined {
    return this.#agents.of(cluster).reports.get(bundle);
  }

  healthStreak(bundle: string, cluster: Cluster): HealthStreak | undefined {
    const { reports, streaks } = this.#agents.of(cluster);
    const report = reports.get(bundle);
    return report && streaks.of(bundle, report, this.#options.steadyClock());
  }

  /**
   * A number for an agent that has made contact, above all that it has had. Another replica may know of a session that this
   * one does not, so it comes from the time that they share: the system's clock can be set back.
   */
  beginSession(cluster: Cluster): number {
    const agent = this.#agents.of(cluster);
    agent.session = Math.max(this.#options.nonces.now(), agent.session + 1);
    return agent.session;
  }

  /** Takes one field of the cluster's reports, reading it if the notification did not bring it along. */
  async take(cluster: Cluster, field: string, given?: Buffer): Promise<void> {
    const { store, steadyClock } = this.#options;
    const agent = this.#agents.of(cluster);
    const isSpent = () => agent.allowance.isSpent(steadyClock());
    if (isSpent()) return;
    const envelope = given ?? (await store.read(cluster, field));
    if (!envelope || isSpent()) return;
    if (field !== HEARTBEAT_FIELD) return void this.#takeReport(cluster, intern(field), envelope);
    const news = this.#openHeartbeat(cluster, envelope);
    // Each sweep finds a silent agent's last heartbeat again.
    if (!news || isDeepStrictEqual(news.heartbeat, agent.heartbeat)) return;
    const { heartbeat, nonce } = news;
    if (agent.reports.size !== heartbeat.reports || !agent.reports.match(heartbeat))
      return this.#catchUp(cluster, isSpent);
    agent.needsRead = false;
    this.#takeHeartbeat(cluster, heartbeat, nonce);
  }

  /** A cluster has one read at a time, and goes to the end of the line for its next, so that it can hold up no other. */
  async #catchUp(cluster: Cluster, isSpent: () => boolean): Promise<void> {
    const agent = this.#agents.of(cluster);
    agent.needsRead = true;
    if (agent.isCatchingUp) return;
    agent.isCatchingUp = true;
    try {
      while (agent.needsRead) {
        await this.#reads(async () => {
          const isDue = agent.needsRead && !isSpent();
          agent.needsRead = false;
          if (isDue) await this.readAll(cluster);
        });
      }
    } finally {
      agent.isCatchingUp = false;
    }
  }

  /** One read gives a heartbeat together with the reports that it vouches for. */
  async readAll(cluster: Cluster): Promise<void> {
    const agent = this.#agents.of(cluster);
    const before = new Map(agent.reports);
    const { [HEARTBEAT_FIELD]: beat, ...stored } = await this.#options.store.readAll(cluster);
    await this.#takeReports(cluster, stored);
    const news = beat && this.#openHeartbeat(cluster, beat);
    if (!news || agent.reports.arePast(news.heartbeat)) return;
    const isComplete = !agent.reports.areBehind(news.heartbeat);
    if (!isComplete) this.emit('incomplete', cluster);
    // Reports that have gone from Redis are otherwise kept until a heartbeat confirms it, which none could without room.
    if (!isComplete && !agent.overLimit) return;
    const areCounted = agent.reports.match(news.heartbeat);
    for (const [bundle, report] of before) {
      if (areCounted && report.session === news.heartbeat.session) continue;
      if (bundle in stored || agent.reports.get(bundle) !== report) continue;
      agent.reports.delete(bundle);
      agent.streaks.forget(bundle);
      agent.allowance.release(report.bytes);
      this.emit('report', bundle, cluster);
    }
    if (!isComplete) return;
    // An agent of an earlier release does not say which reports came after its heartbeat, so a higher sum has to do.
    if (news.heartbeat.lastSerial !== undefined && !agent.reports.match(news.heartbeat))
      return void this.emit('incomplete', cluster);
    agent.overLimit = false;
    this.#takeHeartbeat(cluster, news.heartbeat, news.nonce);
  }

  /** Call often: silence announces itself by nothing. A whole fleet may fall silent at once, so it yields on the way. */
  async checkLiveness(): Promise<void> {
    const pacer = new Pacer();
    for (const cluster of this.#options.clusters.all()) {
      if (!this.#updateLiveness(cluster)) continue;
      this.emit('agent', cluster);
      if (pacer.due) await pacer.breathe();
    }
  }

  /** The clusters whose agents have not been heard for that long. */
  quietFor(ms: number): Cluster[] {
    const { clusters, steadyClock } = this.#options;
    const since = steadyClock() - ms;
    return clusters.all().filter((cluster) => cluster.channel && (this.agent(cluster).heardAt ?? 0) < since);
  }

  #updateLiveness(cluster: Cluster): boolean {
    const { steadyClock, agentTimeout } = this.#options;
    const agent = this.#agents.of(cluster);
    const was = agent.connected;
    agent.connected = agent.heardAt !== undefined && steadyClock() - agent.heardAt < agentTimeout;
    return agent.connected !== was;
  }

  #open<Kind extends 'report' | 'heartbeat'>(
    cluster: Cluster,
    kind: Kind,
    subject: string,
    envelope: Buffer,
  ): { message?: Message<Kind>; bytes: number } {
    const { clusters, steadyClock, metrics, log } = this.#options;
    let bytes = 0;
    const count = (unpacked: number) => {
      bytes = unpacked;
      this.#agents.of(cluster).allowance.spend(steadyClock(), bytes);
    };
    try {
      const message = latestOf(clusters, cluster)?.channel?.open(kind, subject, envelope, count);
      return { message, bytes };
    } catch (error) {
      metrics.refused(error as Error);
      log.debug({ cluster: cluster.name }, messageOf(error));
      return { bytes };
    }
  }

  /** Undefined for one that is not genuine, or is older than the one held. */
  #openHeartbeat(cluster: Cluster, envelope: Buffer): { heartbeat: Heartbeat; nonce: DatedNonce } | undefined {
    const agent = this.#agents.of(cluster);
    const heartbeat = this.#open(cluster, 'heartbeat', '', envelope).message;
    const nonce = heartbeat && this.#options.nonces.read(heartbeat.nonce);
    if (!nonce || nonce.time < agent.nonceTime || heartbeat.session < (agent.heartbeat?.session ?? 0)) return undefined;
    return { heartbeat, nonce };
  }

  /** Opens no more than could be held, and lets other work run after each MiB. */
  async #takeReports(cluster: Cluster, stored: Record<string, Buffer>): Promise<void> {
    let [bytes, pauseAt] = [0, MIB];
    for (const [bundle, envelope] of Object.entries(stored)) {
      bytes += this.#takeReport(cluster, bundle, envelope);
      if (bytes > MAX_HELD_BYTES) return this.#noteOverLimit(cluster);
      if (bytes < pauseAt) continue;
      pauseAt = bytes + MIB;
      await setImmediate();
    }
  }

  #noteOverLimit(cluster: Cluster): void {
    const agent = this.#agents.of(cluster);
    if (agent.overLimit) return;
    agent.overLimit = true;
    const message = `its reports unpack to more than ${MAX_HELD_BYTES / MIB} MiB, so its state cannot be known`;
    this.#options.log.warn({ cluster: cluster.name }, message);
  }

  /** Returns how many bytes it unpacked. */
  #takeReport(cluster: Cluster, bundle: string, envelope: Buffer): number {
    const { reports, streaks, heartbeat, allowance } = this.#agents.of(cluster);
    const held = reports.get(bundle);
    if (!held && (reports.size >= MAX_REPORTS || !BUNDLE_KEY.test(bundle))) return 0;
    const checksum = checksumOf(envelope);
    // Another envelope with that checksum is as good as withheld, which the next heartbeat shows.
    if (held?.checksum === checksum) {
      allowance.spend(this.#options.steadyClock(), held.bytes);
      return held.bytes;
    }
    const { message, bytes } = this.#open(cluster, 'report', bundle, envelope);
    if (!message || (held && (message.session - held.session || message.serial - held.serial) <= 0)) return bytes;
    if (!allowance.hold(bytes, held?.bytes)) {
      this.#noteOverLimit(cluster);
      return bytes;
    }
    const report = heldReport(message, checksum, bytes);
    reports.set(bundle, report);
    streaks.noteReport(bundle, report, this.#options.steadyClock());
    // Each contact sends every report again. After a loss of Redis that is the whole fleet's, and rarely news.
    const counted = held && held.session >= (heartbeat?.session ?? 0);
    if (!counted || !saysTheSame(held, report)) this.emit('report', bundle, cluster);
    return bytes;
  }

  #takeHeartbeat(cluster: Cluster, heartbeat: Heartbeat, nonce: DatedNonce): void {
    const { steadyClock, nonces } = this.#options;
    const agent = this.#agents.of(cluster);
    const before = agent.heartbeat;
    const now = steadyClock();
    agent.heartbeat = heartbeat;
    agent.session = Math.max(agent.session, heartbeat.session);
    if (nonce.time > agent.nonceTime) {
      agent.nonceTime = nonce.time;
      agent.heardAt = Math.max(agent.heardAt ?? 0, now - nonce.ageMs);
      agent.lastSeen = nonces.wallTimeOf(nonce.time);
    }
    if (!isDeepStrictEqual(heartbeat, before)) agent.streaks.noteHeartbeat(heartbeat, now);
    const facts = (each?: Heartbeat) => [each?.refused, each?.agentVersion, each?.kubernetesVersion, each?.apis];
    const retiresReports =
      before?.session !== heartbeat.session &&
      agent.reports.values().some(({ session }) => session < heartbeat.session);
    const cameOrWent = this.#updateLiveness(cluster);
    if (cameOrWent || retiresReports || !isDeepStrictEqual(facts(before), facts(heartbeat)))
      this.emit('agent', cluster);
    this.emit('heartbeat', cluster);
  }
}
