import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

// These are set at run time because a program cannot choose the command line that Node is started with.

/** Left alone, the young generation grows to 128 MiB. It is stopped at about this size, beyond which it saves little. */
const MAX_YOUNG_BYTES = 16 * 2 ** 20;

/** Optimising undici's WebAssembly parser takes 10 MiB that are never given back, and makes requests no cheaper. */
export function leaveWebAssemblyUnoptimised(): void {
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
}

/**
 * A small heap saves some 40 MiB at rest, and costs a third more CPU under load.
 * V8 takes no new limit at run time, so a caller that lifts this repeats the call until it puts it back. The memory
 * returns at the next full collection after that.
 */
export function keepHeapSmall(small: boolean): void {
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? Infinity;
  const mayGrow = !small && young * 2 <= MAX_YOUNG_BYTES;
  setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  // Zero leaves it to V8.
  setFlagsFromString(`--heap-growing-percent=${small ? 0 : 120}`);
  setFlagsFromString(small ? '--optimize-for-size' : '--no-optimize-for-size');
  // Up to that size, waking helper threads costs more than it saves.
  setFlagsFromString('--no-parallel-scavenge');
}
