import { spawnSync } from 'node:child_process';
import { freePort, LOOPBACK, retryingTakenPorts } from './ports.ts';
import { programPath } from './programs.js';
import type { Sandbox } from './sandbox.ts';

/** Starts an etcd for throwaway data, and returns its URL. */
export function startEtcd(sandbox: Sandbox): Promise<string> {
  const etcd = programPath('etcd');
  // Some versions have the flag but leave it out of their help.
  const canSkipFsync = spawnSync(etcd, ['--unsafe-no-fsync', '--version']).status === 0;
  return retryingTakenPorts(async () => {
    const url = `http://${LOOPBACK}:${await freePort()}`;
    const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
    const child = sandbox.spawn('etcd', etcd, [
      `--data-dir=${sandbox.makeFolder('etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      ...(canSkipFsync ? ['--unsafe-no-fsync'] : []),
    ]);
    await child.untilOutput(/ready to serve client requests/);
    return url;
  });
}
