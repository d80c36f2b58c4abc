import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Histogram } from 'prom-client';
import { messageOf } from '../../shared/errors.ts';
import { HEARTBEAT_FIELD } from '../../shared/wire/keys.ts';
import type { Heartbeat, Message, Report } from '../../shared/wire/messages.ts';
import { compareSequences } from '../../shared/wire/sequence.ts';
import type { ClusterLink } from '../clusters/link.ts';
import type { ClusterRegistry } from '../clusters/registry.ts';
import type { HubContext } from '../context.ts';
import type { Beacon } from './beacon.ts';

const MAX_REPORTS = 20_000;
const BUNDLE_KEY = /^[a-z0-9-]{1,63}\/[a-z0-9.-]{1,253}$/;

interface Events {
  heartbeat: [link: ClusterLink];
  /** Redis does not have the reports that the agent says it wrote. */
  incomplete: [link: ClusterLink];
}

function tally(link: ClusterLink, { session, reports, serialSum }: Heartbeat): 'exact' | 'ahead' | 'behind' {
  let sum = 0;
  for (const report of link.reports.values()) if (report.session === session) sum += report.serial;
  if (sum < serialSum) return 'behind';
  return sum === serialSum && link.reports.size === reports ? 'exact' : 'ahead';
}

function saysTheSame(a: Report, b: Report): boolean {
  return (
    a.digest === b.digest && compareSequences(a.sequence, b.sequence) === 0 && isDeepStrictEqual(a.outcome, b.outcome)
  );
}

/** Takes in what agents write. All of it is untrusted, and may come late, twice or not at all. */
export class Reports extends EventEmitter<Events> {
  readonly #hub: HubContext;
  readonly #clusters: ClusterRegistry;
  readonly #beacon: Beacon;
  readonly #changeToApplied: Histogram;

  constructor(hub: HubContext, clusters: ClusterRegistry, beacon: Beacon) {
    super();
    this.#hub = hub;
    this.#clusters = clusters;
    this.#beacon = beacon;
    this.#changeToApplied = new Histogram({
      name: 'spokesync_change_to_applied_seconds',
      help: 'Time from the hub acting on a change until a cluster reports it applied.',
      buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300],
      registers: [hub.registry],
    });
  }

  /** Takes one field of the cluster's reports, reading it if the ring did not bring it along. */
  async take(link: ClusterLink, field: string, rung?: Buffer): Promise<void> {
    const { redis, transport } = this.#hub;
    const envelope = rung ?? (await transport.timed('read_report', redis.hgetBuffer(link.keys.reports, field)));
    if (!envelope) return;
    if (field !== HEARTBEAT_FIELD) return this.#takeReport(link, field, envelope);
    const heartbeat = this.#open(link, 'heartbeat', '', envelope);
    // Each sweep finds a silent agent's last heartbeat again.
    if (!heartbeat || !this.#isNews(link, heartbeat) || isDeepStrictEqual(heartbeat, link.heartbeat)) return;
    if (tally(link, heartbeat) === 'exact') this.#takeHeartbeat(link, heartbeat);
    else await this.readAll(link);
  }

  /** One read gives a heartbeat together with the reports that it vouches for. */
  async readAll(link: ClusterLink): Promise<void> {
    const { redis, transport } = this.#hub;
    const before = new Map(link.reports);
    const { [HEARTBEAT_FIELD]: beat, ...stored } = await transport.timed(
      'read_reports',
      redis.hgetallBuffer(link.keys.reports),
    );
    for (const [bundle, envelope] of Object.entries(stored)) this.#takeReport(link, bundle, envelope);
    const heartbeat = beat && this.#open(link, 'heartbeat', '', beat);
    if (!heartbeat || !this.#isNews(link, heartbeat)) return;
    if (tally(link, heartbeat) === 'behind') {
      this.emit('incomplete', link);
      return;
    }
    for (const [bundle, report] of before) {
      if (bundle in stored || link.reports.get(bundle) !== report) continue;
      link.reports.delete(bundle);
      this.#clusters.emit('placement', bundle, link);
    }
    this.#takeHeartbeat(link, heartbeat);
  }

  updateLiveness(link: ClusterLink): void {
    const connected = link.lastSeen !== undefined && Date.now() - link.lastSeen < this.#hub.options.agentTimeout;
    if (connected === link.connected) return;
    link.connected = connected;
    this.#clusters.emit('cluster', link.name);
  }

  #open<Kind extends 'report' | 'heartbeat'>(
    link: ClusterLink,
    kind: Kind,
    subject: string,
    envelope: Buffer,
  ): Message<Kind> | undefined {
    try {
      return link.channel?.open(kind, subject, envelope);
    } catch (error) {
      this.#hub.transport.refused(error as Error);
      this.#hub.log.debug({ cluster: link.name }, messageOf(error));
      return undefined;
    }
  }

  #isNews(link: ClusterLink, heartbeat: Heartbeat): boolean {
    const time = this.#beacon.timeOf(heartbeat.nonce);
    return time !== undefined && heartbeat.session >= (link.heartbeat?.session ?? 0) && time >= (link.lastSeen ?? 0);
  }

  #takeReport(link: ClusterLink, bundle: string, envelope: Buffer): void {
    const held = link.reports.get(bundle);
    if (!held && (link.reports.size >= MAX_REPORTS || !BUNDLE_KEY.test(bundle))) return;
    const report: Report | undefined = this.#open(link, 'report', bundle, envelope);
    if (!report || (held && (report.session - held.session || report.serial - held.serial) <= 0)) return;
    link.reports.set(bundle, report);
    const record = link.records.get(bundle);
    if (record?.sentAt !== undefined && report.outcome.applied && link.answerTo(bundle)) {
      this.#changeToApplied.observe((Date.now() - record.sentAt) / 1000);
      record.sentAt = undefined;
    }
    // Each contact sends every report again. After a loss of Redis that is the whole fleet's, and rarely news.
    const counted = held && held.session >= (link.heartbeat?.session ?? 0);
    if (!counted || !saysTheSame(held, report)) this.#clusters.emit('placement', bundle, link);
  }

  #takeHeartbeat(link: ClusterLink, heartbeat: Heartbeat): void {
    const before = link.heartbeat;
    link.heartbeat = heartbeat;
    link.lastSeen = this.#beacon.timeOf(heartbeat.nonce);
    link.session = Math.max(link.session, heartbeat.session);
    this.updateLiveness(link);
    const facts = (each?: Heartbeat) => [each?.refused, each?.agentVersion, each?.kubernetesVersion];
    const retiresReports =
      before?.session !== heartbeat.session && link.reports.values().some(({ session }) => session < heartbeat.session);
    const same = !retiresReports && isDeepStrictEqual(facts(before), facts(heartbeat));
    this.#clusters.emit(same ? 'facts' : 'cluster', link.name);
    this.emit('heartbeat', link);
  }
}
