import type { AllowedHosts } from '../../shared/allowed-hosts.ts';
import { MIB } from '../../shared/bytes.ts';
import type { Files, TreeEntry } from '../../shared/files/tree.ts';

export interface Credentials {
  /** The value of an Authorization header, for the remote's own host alone. */
  authorization?: string;
  /** The same for each `HOST[:PORT]` that a Docker configuration names. */
  logins?: Record<string, string>;
  ca?: string;
  /** Like `authorization`, for the remote's own host alone. */
  clientCertificate?: { cert: string; key: string };
  ssh?: { identity: string; passphrase?: string; knownHosts?: string };
}

/** A Git repository, a chart repository or a registry, as one tenant may reach it. */
export interface Remote {
  /** The bundle's namespace. */
  tenant: string;
  url: string;
  credentials: Credentials;
  allowedHosts: AllowedHosts;
  /** HTTPS_PROXY and the like, from the hub's environment. */
  proxies: Record<string, string>;
}

/** At most one of these; none is the remote's HEAD. */
export interface GitRef {
  branch?: string;
  tag?: string;
  semver?: string;
  commit?: string;
  /** A commit, a branch, a tag or a full ref, tried in that order. */
  name?: string;
}

export interface ChartRef {
  name: string;
  version?: string;
}

/** What a ref stands for at the moment. */
export interface Resolved {
  /** As status shows it. */
  revision: string;
  /** The Git object, or the digest of the chart's archive. A chart repository need not give one. */
  id: string;
  /** Where the chart's archive is. */
  url?: string;
}

/** `mayPass` marks a lookup that failed and is worth retrying. Any other problem is an answer, such as a missing branch. */
export type Resolution = Resolved | { problem: string; mayPass?: boolean };

/** The part of the toolbox that uses the network. Each list of results is in the order of what was asked for. */
export interface Downloads {
  resolveGit(job: { remote: Remote; refs: GitRef[] }, signal?: AbortSignal): Promise<Resolution[]>;
  /** This and `readGit` fetch the commit if the cache lacks it, so losing the cache costs only time. */
  listGit(job: { remote: Remote; id: string }, signal?: AbortSignal): Promise<Map<string, TreeEntry>>;
  readGit(job: { remote: Remote; id: string; blobs: string[] }, signal?: AbortSignal): Promise<Buffer[]>;
  /** Frees the repository's cache. */
  forgetGit(job: { remote: Remote }): Promise<void>;
  resolveCharts(job: { remote: Remote; refs: ChartRef[] }, signal?: AbortSignal): Promise<Resolution[]>;
  /** The files of the archive, without its top folder. */
  pullChart(job: { remote: Remote; chart: Resolved }, signal?: AbortSignal): Promise<Files>;
}

export const FETCH_LIMITS = {
  /** For listing refs or versions. */
  resolveMs: 30_000,
  downloadMs: 120_000,
  /** Of one commit, as Git packs it. */
  commitBytes: 256 * MIB,
  commitFiles: 200_000,
  /** Of all repositories together. */
  cacheBytes: 1024 * MIB,
  /** Of a list of refs, or a chart repository's index. */
  indexBytes: 64 * MIB,
  /** Of one read from a commit. */
  readBytes: 64 * MIB,
  archiveBytes: 16 * MIB,
  chartBytes: 64 * MIB,
  chartFiles: 10_000,
};
export type FetchLimits = typeof FETCH_LIMITS;
