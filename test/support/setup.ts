import { afterAll, beforeEach } from 'vitest';
import { closeSandbox, logTails } from './sandbox.ts';

beforeEach(({ onTestFailed, task }) => {
  onTestFailed(() => console.error(`Logs after "${task.name}" failed:\n${logTails()}`));
});

afterAll(closeSandbox);
