import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';

export interface SpawnOptions {
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;

/** A background process. Its output goes to a file, so it never blocks on a busy parent. */
export class Child {
  readonly name: string;
  readonly logFile: string;
  /** The exit code, or the name of the signal that ended it. */
  readonly exited: Promise<number | string>;
  readonly #process: ChildProcess;
  #outcome: number | string | undefined;

  constructor(name: string, command: string, args: string[], logFile: string, options: SpawnOptions = {}) {
    this.name = name;
    this.logFile = logFile;
    const log = openSync(logFile, 'w');
    // In a group of its own, Ctrl-C reaches only the parent, which then stops things in order.
    this.#process = spawn(command, args, {
      cwd: options.cwd,
      env: { ...process.env, ...options.env },
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    this.exited = new Promise<number | string>((resolve) => {
      this.#process.once('exit', (code, signal) => resolve(code ?? String(signal)));
      this.#process.once('error', (error) => resolve(error.message));
    }).then((outcome) => (this.#outcome = outcome));
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  get running(): boolean {
    return this.#outcome === undefined;
  }

  output(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  tail(lines = 20): string {
    return this.output().trimEnd().split('\n').slice(-lines).join('\n');
  }

  /** Polls until `check` holds. Fails with the end of the log if the process exits first. */
  async until(check: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (!(await check())) {
      if (!this.running) throw new Error(`${this.name} exited (${this.#outcome}):\n${this.tail()}`);
      if (performance.now() > deadline) throw new Error(`${this.name} did not get ready in time:\n${this.tail()}`);
      await delay(50);
    }
  }

  untilOutput(pattern: RegExp): Promise<void> {
    return this.until(() => pattern.test(this.output()));
  }

  signal(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  freeze(): void {
    this.signal('SIGSTOP');
  }

  thaw(): void {
    this.signal('SIGCONT');
  }

  /** SIGTERM, then SIGKILL if that is not enough. */
  async stop(): Promise<number | string> {
    this.signal('SIGTERM');
    this.thaw();
    const timer = setTimeout(() => this.signal('SIGKILL'), STOP_TIMEOUT_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill(): Promise<number | string> {
    this.signal('SIGKILL');
    return this.exited;
  }
}
