import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply } from 'fastify';
import type * as z from 'zod';
import type { Problem } from '../../shared/api/answers.ts';
import type { Logger } from '../../shared/telemetry/logger.ts';

export type Refusal = NonNullable<Problem['errors']>[number];

/** Thrown by a route or hook to answer with an RFC 9457 problem document. */
export class HttpProblem extends Error {
  readonly status: number;
  readonly errors: Refusal[] | undefined;

  constructor(status: number, detail: string, errors?: Refusal[]) {
    super(detail);
    this.status = status;
    this.errors = errors;
  }
}

const MAX_REFUSALS = 20;

export function badRequest(refusals: Refusal[]): HttpProblem {
  const shown = refusals.slice(0, MAX_REFUSALS);
  return new HttpProblem(400, shown.map(({ parameter, detail }) => `${parameter}: ${detail}`).join('; '), shown);
}

export function refusalsOf(error: z.ZodError): Refusal[] {
  const name = (path: PropertyKey[]) =>
    path.reduce<string>((text, part) => {
      if (typeof part === 'number') return `${text}[${part}]`;
      return text ? `${text}.${String(part)}` : String(part);
    }, '') || 'body';
  return error.issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => ({ parameter: name([...issue.path, key]), detail: 'is not known' }))
      : [{ parameter: name(issue.path), detail: issue.message }],
  );
}

function asProblem(error: Error & Partial<FastifyError>, log: Logger): HttpProblem {
  if (error instanceof HttpProblem) return error;
  if (error.statusCode && error.statusCode < 500) return new HttpProblem(error.statusCode, error.message);
  log.error({ err: error }, 'api request failed');
  return new HttpProblem(500, "the request failed; the hub's log has the cause");
}

export function sendProblem(reply: FastifyReply, error: Error, log: Logger): void {
  const { status, message, errors } = asProblem(error, log);
  const problem: Problem = { type: 'about:blank', title: STATUS_CODES[status] ?? '', status, detail: message, errors };
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 429 || status === 503) reply.header('retry-after', '1');
  void reply
    .code(status)
    .type('application/problem+json')
    .send(Buffer.from(JSON.stringify(problem)));
}
