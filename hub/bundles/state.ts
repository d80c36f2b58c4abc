import type { SourceContent } from '../../shared/manifests/assemble.ts';
import type { SyncBundle } from '../../shared/resources/sync-bundle.ts';
import type { Packer } from '../publishing/content.ts';
import type { Revision } from '../revisions/revision.ts';
import type { BundleSummary } from '../status/bundle-summary.ts';

/** What a replica keeps of a bundle between passes. All of it can be worked out again. */
export interface BundleState {
  readonly key: string;
  readonly packer: Packer;
  /** What the sources last said, and what that was made from. */
  latest?: { revision: Revision; content: SourceContent; generation?: number; uid?: string };
  /** The revisions in use, and those that are not stored yet. */
  readonly revisions: Map<string, Revision>;
  /** The clusters that the last pass showed. */
  placed: Set<string>;
  /** The connected clusters that have yet to answer their record. */
  awaited: Set<string>;
  /** The last pass's result, with the resource and the sources' revision that it was for. */
  result?: {
    bundle: SyncBundle;
    latest?: string;
    summary: BundleSummary;
    /** Every cluster's reports had been read by then. */
    informed: boolean;
  };
}
