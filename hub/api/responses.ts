import { hash } from 'node:crypto';
import type { FastifyReply } from 'fastify';
import { LRUCache } from 'lru-cache';
import type * as z from 'zod';
import { problem } from '../../shared/api/answers.ts';
import { continueToken } from './parameters.ts';

export interface Payload {
  type: string;
  body: Buffer;
  etag: string;
}

/** The tag comes from the content, so it holds across replicas and restarts. */
export function payloadOf(type: string, body: Buffer): Payload {
  return { type, body, etag: `"${hash('sha256', body, 'base64url').slice(0, 24)}"` };
}

export function sendPayload(reply: FastifyReply, { type, body, etag }: Payload): void {
  reply.header('etag', etag).header('cache-control', 'private, no-cache');
  const known = reply.request.headers['if-none-match'];
  if (known === '*' || known?.includes(etag)) void reply.code(304).send();
  else void reply.type(type).send(body);
}

const jsonPayload = (value: unknown) =>
  payloadOf('application/json; charset=utf-8', Buffer.from(JSON.stringify(value)));

export function sendJson(reply: FastifyReply, value: unknown): void {
  sendPayload(reply, jsonPayload(value));
}

const KEPT_PAGE_BYTES = 2 << 20;

/** Sends the pages of one list. The view replaces an item when it changes, so the same items give the same page. */
export class PageSender<Item extends object> {
  readonly #latest = new LRUCache<string, { found: Item[]; payload: Payload }>({
    max: 64,
    maxSize: KEPT_PAGE_BYTES,
    sizeCalculation: ({ payload }) => payload.body.length,
  });
  readonly #keyOf: (item: Item) => string;
  readonly #present: (item: Item) => unknown;

  constructor(keyOf: (item: Item) => string, present: (item: Item) => unknown = (item) => item) {
    this.#keyOf = keyOf;
    this.#present = present;
  }

  /** `read` is asked for one item too many, which tells whether there is a next page. */
  send(reply: FastifyReply, limit: number, read: (limit: number) => Item[]): void {
    const { url } = reply.request;
    const found = read(limit + 1);
    const latest = this.#latest.get(url);
    if (latest && sameItems(latest.found, found)) return sendPayload(reply, latest.payload);
    const items = found.slice(0, limit);
    const last = found.length > limit ? items.at(-1) : undefined;
    const payload = jsonPayload({
      items: items.map(this.#present),
      continue: last && continueToken(this.#keyOf(last)),
    });
    this.#latest.set(url, { found, payload });
    sendPayload(reply, payload);
  }
}

function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, index) => item === b[index]);
}

/** A route's answers, for the OpenAPI document. */
export function answers(description: string, schema: z.ZodType, type = 'application/json') {
  return {
    200: { description, content: { [type]: { schema } } },
    default: { description: 'A problem.', content: { 'application/problem+json': { schema: problem } } },
  };
}
