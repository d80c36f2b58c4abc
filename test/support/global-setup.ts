import { installCrds } from '../../cli/local/install-crds.ts';
import { planes, startPlanes } from './planes.ts';
import { closeSandbox } from './sandbox.ts';

export default async function setUp() {
  // The suite is bound by CPU, and the Go servers spend much of theirs on collecting garbage.
  process.env.GOGC ??= '300';
  if (process.env.SPOKESYNC_TEST_PLANES) await installCrds(planes.hub.client);
  else await startPlanes();
  return closeSandbox;
}
