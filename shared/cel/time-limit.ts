import { createContext, Script } from 'node:vm';
import { RunawayError } from './errors.ts';

const FIRST_TRY_MS = 50;
const CPU_LIMIT_MS = 150;

const script = new Script('task()');
let context: { task?: () => unknown } | undefined;

export function threadCpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/**
 * The CEL library has no cost limit, and a script timeout is the only way to interrupt it. That timeout runs on the
 * wall clock, so a pure `task` is tried again until it has really had its share of the processor. The first try never
 * counts: it may have paid for compilation or a garbage collection.
 */
export function withTimeLimit<T>(task: () => T): T {
  context ??= createContext({});
  context.task = task;
  try {
    for (let timeout = FIRST_TRY_MS; ; timeout *= timeout === FIRST_TRY_MS ? 4 : 2) {
      const started = threadCpuMs();
      try {
        return script.runInContext(context, { timeout }) as T;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
        if (timeout > FIRST_TRY_MS && threadCpuMs() - started >= CPU_LIMIT_MS) throw new RunawayError();
      }
    }
  } finally {
    context.task = undefined;
  }
}
