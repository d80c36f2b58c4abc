import { type Logger, pino } from 'pino';
import { messageOf } from '../errors.ts';

export type { Logger };

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;

const PROGRAMMING_ERRORS = [TypeError, RangeError, ReferenceError];

/** Errors are logged without their properties, in which libraries keep commands, passwords and documents. */
function serializeError(error: unknown): { message: string; stack?: string } {
  const isBug = error instanceof Error && PROGRAMMING_ERRORS.some((type) => error instanceof type);
  return { message: messageOf(error), stack: isBug ? error.stack : undefined };
}

/** JSON lines on standard output. */
export function createLogger(level: string, component: string): Logger {
  return pino({
    level,
    base: { component },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    serializers: { err: serializeError },
  });
}
