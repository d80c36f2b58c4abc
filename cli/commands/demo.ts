import type { Command } from 'commander';
import { startDemoFleet, TEAM } from '../demo/fleet.ts';
import { tour } from '../demo/tour.ts';
import { DEMO_PROGRAMS, ensurePrograms } from '../local/programs.js';
import { Sandbox } from '../local/sandbox.ts';

export function register(program: Command): void {
  program
    .command('demo')
    .description('run a hub and three clusters on this machine, and show a sync')
    .option('--once', 'exit after the tour')
    .action(demo);
}

async function demo({ once }: { once?: boolean }): Promise<void> {
  ensurePrograms(DEMO_PROGRAMS);
  const sandbox = new Sandbox();
  const interrupted = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => resolve());
  });
  try {
    await Promise.race([show(sandbox, once ? undefined : interrupted), interrupted]);
  } finally {
    await sandbox.close();
  }
}

async function show(sandbox: Sandbox, stayUntil: Promise<void> | undefined): Promise<void> {
  console.log(
    'Starting etcd, Redis, four API servers, a hub and three agents. No container runs: a stand-in marks Pods ready.',
  );
  const fleet = await startDemoFleet(sandbox);
  console.log(`The dashboard is at ${fleet.url}`);
  await tour(fleet, sandbox);
  console.log(`\nDashboard and API: ${fleet.url}\nKubeconfigs:`);
  for (const { name, kubeconfig } of [fleet.management, ...fleet.targets])
    console.log(`   ${name.padEnd(10)}  ${kubeconfig}`);
  if (!stayUntil) return;
  console.log(
    `\nTry: node ${process.argv[1]} status -n ${TEAM} --hub-url ${fleet.url}\nCtrl-C stops everything and removes its files.`,
  );
  await stayUntil;
}
