import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { programPath } from '../../cli/local/programs.js';
import { isolatedEnv, program } from './program.ts';
import { sandbox } from './sandbox.ts';

/** The environment of a user's shell, with spokesync, kubectl and helm on its PATH. */
export async function shellEnv(env: NodeJS.ProcessEnv = {}): Promise<NodeJS.ProcessEnv> {
  const bin = sandbox().makeFolder('bin');
  symlinkSync(await program(), join(bin, 'spokesync'));
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['kubectl', 'helm'] as const) symlinkSync(programPath(name), join(bin, name));
  const KUBECACHEDIR = join(sandbox().folder, 'kubectl-cache');
  return isolatedEnv({ PATH: bin + delimiter + process.env.PATH, KUBECACHEDIR, ...env });
}
