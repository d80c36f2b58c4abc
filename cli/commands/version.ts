import type { Command } from 'commander';
import { VERSION } from '../../shared/version.ts';

export function register(program: Command): void {
  program
    .command('version')
    .description('print the version')
    .action(() => console.log(`spokesync ${VERSION}`));
}
