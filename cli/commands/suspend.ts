import type { Command } from 'commander';
import type { ClientOptions } from '../client.ts';
import { BundleOperation, operationCommand } from '../status/operation.ts';

export function register(program: Command): void {
  operationCommand(
    program,
    'suspend',
    'stop updates, pruning and drift repair for a bundle; health is still reported',
    'spokesync suspend web -n team-a',
  ).action((name: string, options: ClientOptions) =>
    new BundleOperation(name, options).patch({ spec: { suspend: true } }, 'suspended'),
  );
}
