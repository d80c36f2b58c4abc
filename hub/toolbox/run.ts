import { constants } from 'node:fs';
import { access } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import { execa } from 'execa';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';

export type Program = 'git' | 'helm' | 'kustomize' | 'sops' | 'ssh-keygen';

export interface RunOptions {
  /** A folder of the job's own, which is also its home. */
  cwd: string;
  /** Nothing of this process's environment is passed on, but PATH. */
  env?: Record<string, string>;
  input?: Uint8Array | string;
  timeoutMs: number;
  maxOutputBytes: number;
  /** Holds where there is `prlimit`, as on Linux. */
  maxMemoryBytes?: number;
  /** What earlier runs of the same job have used of the limits. */
  spent?: { since: number; bytes: number };
  signal?: AbortSignal;
}

/** The program ran and said no. What it printed may hold secrets, so the caller chooses what to show. */
export class ProgramFailure extends Error {
  readonly stderr: string;

  constructor(program: Program, stderr: string) {
    super(`${program} failed`);
    this.stderr = stderr;
  }
}

/** The program is missing, or was stopped before it could judge its input. The same job may succeed later. */
export class Interrupted extends UserError {}

const MAX_STDERR_BYTES = MIB;

async function locate(program: string): Promise<string | undefined> {
  for (const folder of process.env.PATH?.split(delimiter).filter(Boolean) ?? []) {
    const path = resolve(folder, program);
    if (
      await access(path, constants.X_OK).then(
        () => true,
        () => false,
      )
    )
      return path;
  }
  return undefined;
}

/** Process groups get no signal from a terminal, so they are ended when this process exits, before their folders go. */
const groups = new Set<number>();
process.prependListener('exit', () => {
  for (const group of groups) killGroup(group);
});

function killGroup(group: number): void {
  try {
    process.kill(-group, 'SIGKILL');
  } catch {
    // All its processes have ended.
  }
}

/** The limit on processor time ends a loop even if this process has been killed. */
async function commandFor(path: string, { maxMemoryBytes, timeoutMs }: RunOptions): Promise<[string, ...string[]]> {
  const prlimit = maxMemoryBytes && (await locate('prlimit'));
  if (!prlimit) return [path];
  return [prlimit, `--data=${maxMemoryBytes}`, `--cpu=${4 * Math.ceil(timeoutMs / 1000)}`, '--core=0', '--', path];
}

/**
 * Runs a program with no shell, and returns its standard output. A missing program or a passed limit is a UserError.
 * Whatever the program has started ends with it.
 */
export async function run(program: Program, args: readonly string[], options: RunOptions): Promise<Buffer> {
  const { cwd, env, input, timeoutMs, maxOutputBytes, maxMemoryBytes, spent, signal } = options;
  const path = await locate(program);
  if (!path) throw new Interrupted(`this source needs ${program}, which is not installed`);
  const [command, ...before] = await commandFor(path, options);
  signal?.throwIfAborted();
  const child = execa(command, [...before, ...args], {
    cwd,
    env: {
      PATH: process.env.PATH,
      HOME: cwd,
      // Go collects garbage in time, and starts few threads, whose stacks count as memory.
      ...(maxMemoryBytes && { GOMEMLIMIT: String(Math.floor(maxMemoryBytes / 2)), GOMAXPROCS: '2' }),
      ...env,
    },
    extendEnv: false,
    input: input ?? '',
    detached: true,
    buffer: false,
    reject: false,
  });
  const { pid } = child;
  let stopped: Error | undefined;
  const stop = (reason?: Error) => {
    stopped ??= reason;
    if (pid !== undefined && groups.delete(pid)) killGroup(pid);
  };
  if (pid !== undefined) groups.add(pid);
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  let [stdoutBytes, stderrBytes] = [spent?.bytes ?? 0, 0];
  child.stdout.on('data', (chunk: Buffer) => {
    stdoutBytes += chunk.length;
    if (stdoutBytes <= maxOutputBytes) stdout.push(chunk);
    else stop(new UserError(`${program} wrote more than the limit of ${maxOutputBytes} bytes`));
  });
  child.stderr.on('data', (chunk: Buffer) => {
    if (stderrBytes < MAX_STDERR_BYTES) stderr.push(chunk);
    stderrBytes += chunk.length;
  });
  const abort = () => stop();
  // A child that is left behind would keep the pipes open.
  child.nodeChildProcess.once('exit', abort);
  signal?.addEventListener('abort', abort);
  const timer = setTimeout(
    () => stop(new Interrupted(`${program} took more than the limit of ${timeoutMs / 1000}s`)),
    timeoutMs - (spent ? performance.now() - spent.since : 0),
  );
  const result = await child;
  clearTimeout(timer);
  signal?.removeEventListener('abort', abort);
  signal?.throwIfAborted();
  if (stopped) throw stopped;
  if (!result.failed) return Buffer.concat(stdout);
  const complaint = Buffer.concat(stderr).toString();
  if (
    maxMemoryBytes &&
    /^(fatal error|runtime(\/cgo)?): .*(out of memory|cannot allocate|pthread_create)/m.test(complaint)
  ) {
    throw new UserError(`${program} needs more than the limit of ${maxMemoryBytes / MIB} MiB of memory`);
  }
  if (result.signal) throw new Interrupted(`${program} was ended by ${result.signal}, perhaps for lack of memory`);
  if (result.exitCode === undefined) throw new Interrupted(`${program} could not be started: ${result.code}`);
  throw new ProgramFailure(program, complaint);
}
