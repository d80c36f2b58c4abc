import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import * as z from 'zod';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import type { ChartRef, Resolution } from './remotes.ts';
import { chooseVersion } from './versions.ts';
import { refusal, shown, type Web } from './web.ts';

/** Parsing holds up the whole process. */
const MAX_PARSED_BYTES = 16 * MIB;

const index = z.object({ entries: z.record(z.string(), z.unknown()).nullish() });
const release = z.object({ version: z.string(), digest: z.string().nullish(), urls: z.array(z.string()).min(1) });

/** An index can have tens of megabytes. Where it is laid out as Helm writes it, only one chart's part is parsed. */
function partFor(name: string, text: string): string {
  if (!/^entries:\n {2}[^\s#]/m.test(text)) return text;
  const start = [name, `"${name}"`, `'${name}'`].map((key) => text.indexOf(`\n  ${key}:`)).find((at) => at >= 0);
  if (start === undefined) return 'entries: {}';
  const nextKey = /\n {0,2}[^\s#-]/g;
  nextKey.lastIndex = start + 1;
  return `entries:${text.slice(start, nextKey.exec(text)?.index)}\n`;
}

function releasesOf(name: string, text: string, url: URL) {
  const part = partFor(name, text);
  if (part.length > MAX_PARSED_BYTES) {
    throw new UserError(`${shown(url)} has more than the limit of ${MAX_PARSED_BYTES} bytes to read for ${name}`);
  }
  try {
    // Every scalar is text, so that version 1.10 is not 1.1.
    const listed = index.parse(load(part, { schema: FAILSAFE_SCHEMA, json: true })).entries?.[name];
    return Array.isArray(listed) ? listed.flatMap((each) => release.safeParse(each).data ?? []) : [];
  } catch {
    throw new UserError(`${shown(url)} is not the index of a chart repository`);
  }
}

/** Fetches the index, and gives a function that finds a chart in it. */
export async function readIndex(web: Web, repo: URL, maxBytes: number): Promise<(ref: ChartRef) => Resolution> {
  const answer = await web.get(new URL('index.yaml', repo), { maxBytes });
  if (answer.status !== 200) throw refusal(answer);
  const text = String(answer.body);
  const byName = new Map<string, z.infer<typeof release>[]>();
  return (ref) => {
    const releases = byName.get(ref.name) ?? releasesOf(ref.name, text, answer.url);
    byName.set(ref.name, releases);
    const revision = chooseVersion(
      ref,
      releases.map(({ version }) => version),
    );
    if (typeof revision !== 'string') return revision;
    const { digest, urls: [location = ''] = [] } = releases.find(({ version }) => version === revision) ?? {};
    const url = URL.parse(location, repo.href)?.href;
    if (!url) return { problem: `the index has no valid URL for ${ref.name} ${revision}` };
    return { revision, url, id: digest ? `sha256:${digest.replace(/^sha256:/, '')}` : '' };
  };
}
