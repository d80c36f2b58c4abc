import { MIB } from '../bytes.ts';
import { MAX_BUNDLE_BYTES } from '../manifests/limits.ts';

/** For what one source uses, with its dependencies and with packed charts unpacked. */
const MAX_SOURCE_BYTES = MAX_BUNDLE_BYTES;
const MAX_SOURCE_FILES = 20_000;
/** The folders that one path with `${…}` may match. */
export const MAX_FOLDERS = 5000;
/** For a file that is parsed to find others: a kustomization, Chart.yaml, a list of ignored files. */
export const MAX_INDEX_FILE_BYTES = MIB;
export const MAX_DEPENDENCIES = 100;
export const MAX_ENCRYPTED_BYTES = 2 * MIB;
export const MAX_ENCRYPTED_FILES = 1000;
export const MAX_NESTING = 32;

export function sizeProblem(files: number, bytes: number): string | undefined {
  if (files > MAX_SOURCE_FILES) return 'more than the limit of 20,000 files';
  return bytes > MAX_SOURCE_BYTES ? `more than the limit of ${MAX_SOURCE_BYTES / MIB} MiB` : undefined;
}
