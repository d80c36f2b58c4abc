import { Worker } from 'bullmq';
import { aborted } from '../../shared/runtime/timers.ts';
import { QUEUE_NAME } from '../../shared/wire/keys.ts';
import { type Job, job } from '../../shared/wire/messages.ts';
import type { Session } from '../link/session.ts';

/**
 * Consumes the cluster's queue until the signal, and rejects when the queue fails.
 * `handle` only notes what to look at, so a job is over at once and none is left active by a killed agent.
 */
export async function consumeJobs(session: Session, handle: (job: Job) => void, signal: AbortSignal): Promise<void> {
  const worker = new Worker(QUEUE_NAME, async ({ data }) => handle(job.safeParse(data).data ?? {}), {
    connection: session.redis,
    prefix: session.keys.queuePrefix,
    // Reading the version needs INFO, which an agent's user may not run.
    skipVersionCheck: true,
    skipLockRenewal: true,
    concurrency: 8,
    drainDelay: 60,
    stalledInterval: 60_000,
    runRetryDelay: 1000,
    removeOnComplete: { count: 0 },
    removeOnFail: { count: 0 },
  });
  try {
    await Promise.race([aborted(signal), new Promise((_, reject) => worker.on('error', reject))]);
  } finally {
    // Not awaited: closing waits for Redis, which may be what failed.
    worker.close(true).catch(() => undefined);
  }
}
