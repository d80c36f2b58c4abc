import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import { MAX_BUNDLE_BYTES } from '../../shared/manifests/limits.ts';
import { type Program, ProgramFailure, type RunOptions, run } from './run.ts';

export interface Limits {
  timeoutMs: number;
  maxOutputBytes: number;
  maxMemoryBytes: number;
}

export const LIMITS: Limits = { timeoutMs: 60_000, maxOutputBytes: MAX_BUNDLE_BYTES, maxMemoryBytes: 1024 * MIB };

/** Runs a program that only turns files into text. With an empty PATH it finds no git, gpg or plugin to start. */
export function runOffline(program: Program, args: readonly string[], options: RunOptions & Limits): Promise<Buffer> {
  return run(program, args, { ...options, env: { PATH: '/dev/null', TMPDIR: options.cwd, ...options.env } });
}

const MAX_MESSAGE_LENGTH = 2000;

/**
 * A program's complaint, without its warnings, which quote values, and without what parsers quote of their input: a
 * piece of a secret is not recognised by those who mask whole ones. For that reason too, no word is cut in half.
 */
export function explain(error: unknown, program: Program, workspace: string): unknown {
  if (!(error instanceof ProgramFailure)) return error;
  const start = error.stderr.search(/^Error: /m);
  const whole = (start < 0 ? '' : error.stderr.slice(start + 'Error: '.length))
    .replaceAll(`${workspace}/files/`, '')
    .replaceAll(`${workspace}/files`, '.')
    .replaceAll(`${workspace}/`, '')
    .replace(/\s*Use --debug flag to render out invalid YAML\s*$/, '');
  const text = whole
    .slice(0, MAX_MESSAGE_LENGTH + 1)
    .replace(/`[^`]*`/g, '`…`')
    .replace(/(map\[string\]interface \{\}|map\[interface \{\}\]interface \{\}|\[\]interface \{\})\{.*/s, '…')
    .trim();
  const isCut = whole.length > MAX_MESSAGE_LENGTH;
  const message = isCut ? `${text.slice(0, Math.max(0, text.lastIndexOf(' ')))} …` : text;
  return new UserError(message ? `${program}: ${message}` : `${program} failed without giving a reason`);
}
