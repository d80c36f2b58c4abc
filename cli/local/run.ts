import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { SpawnOptions } from './child.ts';

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
  /** Returns a failure instead of throwing it. */
  allowFailure?: boolean;
  timeoutMs?: number;
}

interface RunResult {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a command to its end. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  const child = spawn(command, args, {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    timeout: options.timeoutMs ?? 180_000,
    killSignal: 'SIGKILL',
  });
  // A command may exit without reading its input; the exit code tells whether that is a failure.
  child.stdin.on('error', () => {}).end(options.input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (child.exitCode !== 0 && !options.allowFailure) {
    const outcome = child.exitCode ?? child.signalCode;
    throw new Error(`${[command, ...args].join(' ')} exited (${outcome}):\n${stderr}${stdout}`);
  }
  return { code: child.exitCode, stdout, stderr };
}
