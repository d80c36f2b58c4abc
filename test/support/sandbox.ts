import { Sandbox } from '../../cli/local/sandbox.ts';

let current: Sandbox | undefined;

/** The sandbox of this test file. Whatever is started in it ends with the file. */
export function sandbox(): Sandbox {
  current ??= new Sandbox();
  return current;
}

export async function closeSandbox(): Promise<void> {
  await current?.close();
  current = undefined;
}

/** The last lines of the most recent hubs, agents and commands. */
export function logTails(): string {
  return (current?.children ?? [])
    .filter((child) => !/^redis-|-apiserver$|-controller-manager$|^etcd$/.test(child.name))
    .slice(-8)
    .map(
      (child) =>
        `--- ${child.name}${child.running ? '' : ' (exited)'}\n${child.tail(15).replace(/^(.{600}).+$/gm, '$1...')}`,
    )
    .join('\n');
}
