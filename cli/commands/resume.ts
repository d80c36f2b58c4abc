import type { Command } from 'commander';
import type { ClientOptions } from '../client.ts';
import { BundleOperation, operationCommand } from '../status/operation.ts';

export function register(program: Command): void {
  operationCommand(program, 'resume', 'undo suspend', 'spokesync resume web -n team-a').action(
    (name: string, options: ClientOptions) =>
      new BundleOperation(name, options).patch({ spec: { suspend: false } }, 'resumed'),
  );
}
