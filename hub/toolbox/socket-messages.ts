// What passes between a hub and its renderer. A job is one HTTP request on a Unix socket, `POST /METHOD`, and closing the
// connection aborts it. Both ends are the same build, so bodies are in V8's own format, which has maps and bytes.

import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { deserialize, serialize } from 'node:v8';
import * as z from 'zod';
import { MIB } from '../../shared/bytes.ts';
import { messageOf, UserError } from '../../shared/errors.ts';
import { Interrupted } from './run.ts';

/** Twice the largest source or output, which leaves room for names and values. */
export const MAX_MESSAGE_BYTES = 128 * MIB;

/** While a job runs the renderer says so this often, which tells a long job from a renderer that hangs. */
export const HEARTBEAT_MS = 5000;

export const VERSION_HEADER = 'spokesync-version';

const ERRORS = { interrupted: Interrupted, user: UserError, internal: Error };

const outcome = z.union([
  z.strictObject({ kind: z.enum(['interrupted', 'user', 'internal']), message: z.string() }),
  z.strictObject({ result: z.unknown() }),
]);
export type Outcome = z.infer<typeof outcome>;

/** The kind decides whether the hub tries again. Other properties stay behind: they may hold a program's output. */
export function failureOf(error: unknown): Outcome {
  const kind = error instanceof Interrupted ? 'interrupted' : error instanceof UserError ? 'user' : 'internal';
  return { kind, message: messageOf(error) };
}

export function resultOf(message: unknown): unknown {
  const answer = outcome.parse(message);
  if ('kind' in answer) throw new ERRORS[answer.kind](answer.message);
  return answer.result;
}

const tooLarge = () =>
  new UserError(`a job or its result is larger than the renderer's limit of ${MAX_MESSAGE_BYTES / MIB} MiB`);

export function encode(message: unknown): Buffer {
  const body = serialize(message);
  if (body.length > MAX_MESSAGE_BYTES) throw tooLarge();
  return body;
}

/** Refuses a body of unknown or too great a length without reading it. */
export async function decode(incoming: IncomingMessage): Promise<unknown> {
  if (!(Number(incoming.headers['content-length']) <= MAX_MESSAGE_BYTES)) throw tooLarge();
  return deserialize(await buffer(incoming));
}
