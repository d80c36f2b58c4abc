const BUSY_SHARE = 0.5;
const MAX_WAITS = 5;

/**
 * Runs `work` after `ms`, or up to five times as late while this thread has been busy for most of the wait. Work that
 * load itself brings about then cannot take all the time there is. Returns what calls it off.
 */
export function atLull(ms: number, work: () => void): () => void {
  const start = performance.eventLoopUtilization();
  let waits = 0;
  const timer = setTimeout(() => {
    if (++waits < MAX_WAITS && performance.eventLoopUtilization(start).utilization > BUSY_SHARE) timer.refresh();
    else work();
  }, ms).unref();
  return () => clearTimeout(timer);
}
