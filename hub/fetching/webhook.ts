// POST /hooks/git. A push event is only a hint: nothing of it is used but the repository's name, and that only to look
// at a repository that some bundle already follows.

import { createHmac, hash, timingSafeEqual } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, RequestListener } from 'node:http';
import { Counter, type Registry } from 'prom-client';
import * as z from 'zod';
import { MIB } from '../../shared/bytes.ts';
import { messageOf, UserError } from '../../shared/errors.ts';
import { RateLimiter } from '../../shared/kube/rate-limiter.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';
import { hintFor } from './fetcher.ts';

const MAX_BODY_BYTES = 5 * MIB;
/** Of all bodies that are arriving. */
const MAX_HELD_BYTES = 32 * MIB;
const BODY_MS = 10_000;
/** Only verified events count. Behind a load balancer, nothing else tells a stranger from the Git server. */
const EVENTS_PER_SECOND = 25;

const url = z.string().max(2048).optional().catch(undefined);
const addresses = z.object({ clone_url: url, ssh_url: url, git_http_url: url, git_ssh_url: url }).optional();
const pushEvent = z.object({ repository: addresses, project: addresses });

type Answer = [status: number, text: string];
const TOO_MANY: Answer = [429, 'too many requests'];
const TOO_LARGE: Answer = [413, `the body is larger than the limit of ${MAX_BODY_BYTES / MIB} MiB`];
const UNVERIFIED: Answer = [401, "X-Hub-Signature-256 or X-Gitlab-Token is missing, or does not fit the hub's secret"];

interface WebhookOptions {
  secretFile: string;
  /** Returns false if no hub could be told. */
  pass: (hints: string[]) => Promise<boolean>;
  registry: Registry;
  log: Logger;
}

/** Throws a UserError. */
export function readWebhookSecret(file: string): string {
  let secret: string;
  try {
    secret = readFileSync(file, 'utf8').trim();
  } catch (error) {
    throw new UserError(`cannot read --webhook-secret-file: ${messageOf(error)}`);
  }
  if (!secret) throw new UserError('--webhook-secret-file is empty');
  return secret;
}

const isSame = (a: string, b: string) => timingSafeEqual(hash('sha256', a, 'buffer'), hash('sha256', b, 'buffer'));

function hintsIn(body: Buffer, contentType = ''): string[] {
  // GitHub's default.
  const isForm = contentType.startsWith('application/x-www-form-urlencoded') && !body.subarray(0, 1).includes('{');
  try {
    const text = isForm ? (new URLSearchParams(String(body)).get('payload') ?? '') : String(body);
    const { repository, project } = pushEvent.parse(JSON.parse(text));
    return [...new Set(Object.values({ ...repository, ...project }).flatMap((each) => (each && hintFor(each)) || []))];
  } catch {
    return [];
  }
}

export function gitWebhook({ secretFile, pass, registry, log }: WebhookOptions): RequestListener {
  const events = new RateLimiter(EVENTS_PER_SECOND, EVENTS_PER_SECOND * 4);
  const requests = new Counter({
    name: 'spokesync_webhook_requests_total',
    help: 'Requests to /hooks/git.',
    labelNames: ['code'],
    registers: [registry],
  });
  let heldBytes = 0;

  async function bodyOf(request: IncomingMessage): Promise<Buffer | Answer> {
    const chunks: Buffer[] = [];
    let size = 0;
    const timer = setTimeout(() => request.destroy(), BODY_MS);
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        size += chunk.length;
        heldBytes += chunk.length;
        if (size > MAX_BODY_BYTES) return TOO_LARGE;
        if (heldBytes > MAX_HELD_BYTES) return TOO_MANY;
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    } catch {
      return [400, 'the body did not arrive'];
    } finally {
      heldBytes -= size;
      clearTimeout(timer);
    }
  }

  async function verifiedBody(request: IncomingMessage): Promise<Buffer | Answer> {
    const { 'x-hub-signature-256': signature, 'x-gitlab-token': token, 'content-length': length } = request.headers;
    // Read each time, so that a new secret needs no restart.
    const secret = readWebhookSecret(secretFile);
    const hasToken = typeof token === 'string' && isSame(token, secret);
    if (!hasToken && typeof signature !== 'string') return UNVERIFIED;
    if (Number(length) > MAX_BODY_BYTES) return TOO_LARGE;
    const body = await bodyOf(request);
    if (hasToken || !Buffer.isBuffer(body)) return body;
    return isSame(String(signature), `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`)
      ? body
      : UNVERIFIED;
  }

  async function answer(request: IncomingMessage): Promise<Answer> {
    if (request.method !== 'POST') return [405, 'expected POST'];
    const body = await verifiedBody(request);
    if (!Buffer.isBuffer(body)) return body;
    if (events.reserve(performance.now(), 0) > 0) return TOO_MANY;
    events.reserve();
    const hints = hintsIn(body, request.headers['content-type']);
    if (hints.length === 0) return [200, 'the event names no repository, so nothing is fetched'];
    // Whether any bundle follows the repository is not the sender's business.
    return (await pass(hints)) ? [202, 'accepted'] : [503, 'Redis is away, so the event did not reach every hub'];
  }

  return (request, response) => {
    const failed = (error: unknown): Answer => {
      log.error(`cannot take a webhook: ${messageOf(error)}`);
      return [500, 'cannot take the event; see the log'];
    };
    void answer(request)
      .catch(failed)
      .then(([code, text]) => {
        requests.inc({ code });
        response.writeHead(code, { 'content-type': 'text/plain', connection: 'close' }).end(`${text}\n`);
      });
  };
}
