// Keeps the tests' API servers running, so that runs with SPOKESYNC_TEST_PLANES=FILE start at once.
import { copyFileSync, rmSync } from 'node:fs';
import { startPlanes } from './planes.ts';
import { closeSandbox } from './sandbox.ts';

const file = process.argv[2];
if (!file) throw new Error('Usage: node test/support/serve-planes.ts FILE');

copyFileSync(await startPlanes(), file);
console.log(`Ready: export SPOKESYNC_TEST_PLANES=${file}`);
await new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
rmSync(file);
await closeSandbox();
