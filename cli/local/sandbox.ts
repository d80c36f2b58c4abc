import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Child, type SpawnOptions } from './child.ts';

// Each line of input lists the live process groups. Input ends when the parent closes it or dies, however it dies.
const REAPER = `
trap '' INT TERM HUP
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`;

/** A temporary folder and the processes that work in it. Neither outlives this process, even after SIGKILL. */
export class Sandbox {
  readonly folder = mkdtempSync(join(tmpdir(), 'spokesync-'));
  readonly children: Child[] = [];
  readonly #cleanups: (() => unknown)[] = [];
  readonly #reaper = spawn('/bin/sh', ['-c', REAPER, 'spokesync-reaper', this.folder], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  #closing: Promise<void> | undefined;

  constructor() {
    this.#reaper.unref();
  }

  spawn(name: string, command: string, args: string[], options?: SpawnOptions): Child {
    if (this.#closing) throw new Error(`${name} was not started: shutting down`);
    const child = new Child(name, command, args, join(this.folder, `${this.children.length}-${name}.log`), options);
    this.children.push(child);
    this.#tellReaper();
    void child.exited.then(() => this.#tellReaper());
    return child;
  }

  /** A new, empty folder. */
  makeFolder(prefix: string): string {
    return mkdtempSync(join(this.folder, `${prefix}-`));
  }

  /** Writes a file that only this user can read, and returns its path. */
  writeFile(name: string, content: string | Uint8Array): string {
    const path = join(this.folder, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  /** Runs `cleanup` on close, before the processes are killed. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await Promise.allSettled(this.#cleanups.map(async (cleanup) => cleanup()));
    this.#reaper.ref();
    this.#reaper.stdin.end();
    await Promise.all([once(this.#reaper, 'exit'), ...this.children.map((child) => child.exited)]);
  }

  #tellReaper(): void {
    const groups = this.children.filter((child) => child.running).map((child) => child.pid);
    if (this.#reaper.stdin.writable) this.#reaper.stdin.write(`${groups.join(' ')}\n`);
  }
}
