import { parseJson } from '../json.ts';
import { type KubeClient, type ListOptions, withKind } from './client.ts';
import { KubeError } from './errors.ts';
import type { Kind } from './kinds.ts';
import type { KubeObject } from './objects.ts';

type WatchEvent = { type: 'OPENED' } | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject };

const SHORTEST_WATCH_SECONDS = 300;
const GRACE_SECONDS = 15;
const NEWLINE = 0x0a;

/**
 * One watch request: OPENED, then the changes after `resourceVersion`, until the server ends it or the signal aborts.
 * It never retries. An ERROR event, which is how a 410 arrives, is thrown as a KubeError.
 */
export async function* watch(
  client: KubeClient,
  kind: Kind,
  options: ListOptions & { resourceVersion: string },
): AsyncGenerator<WatchEvent> {
  const { resourceVersion, signal } = options;
  // Spread out, so that watches which began together do not return together.
  const timeoutSeconds = Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random()));
  const stream = await client.openWatch(kind, options, { resourceVersion, timeoutSeconds, allowWatchBookmarks: true });
  // Errors reach the loop below through the iterator; without a listener an early one would end the process.
  stream.on('error', () => {});
  const stop = () => stream.destroy();
  // Bookmarks are no heartbeat, so only a deadline of our own ends a watch whose server has hung.
  const deadline = setTimeout(stop, (timeoutSeconds + GRACE_SECONDS) * 1000);
  signal?.addEventListener('abort', stop);
  try {
    if (signal?.aborted) return;
    yield { type: 'OPENED' };
    for await (const line of linesOf(stream)) yield parseEvent(kind, line);
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener('abort', stop);
    stop();
  }
}

function parseEvent(kind: Kind, line: string): WatchEvent {
  let event: { type: Exclude<WatchEvent['type'], 'OPENED'> | 'ERROR'; object: KubeObject };
  try {
    event = parseJson(line) as typeof event;
  } catch {
    // The parser's message would quote the line, which may be a Secret.
    throw new Error(`a watch of ${kind.plural} sent a line that is not JSON`);
  }
  if (event.type === 'ERROR') throw KubeError.fromStatus(event.object);
  return { type: event.type, object: withKind(kind, event.object) };
}

/** Splits bytes, not text, so a character may straddle chunks. A last line that was cut short is dropped. */
export async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let pending: Buffer[] = [];
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const tail = chunk.subarray(start, end);
      const line = pending.length > 0 ? Buffer.concat([...pending, tail]) : tail;
      pending = [];
      start = end + 1;
      if (line.length > 0) yield line.toString();
    }
    if (start < chunk.length) pending.push(chunk.subarray(start));
  }
}
