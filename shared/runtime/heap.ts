import { setFlagsFromString } from 'node:v8';

// These are set at run time because a program cannot choose the command line that Node is started with.

/** Optimising undici's WebAssembly parser takes 10 MiB that are never given back, and makes requests no cheaper. */
export function leaveWebAssemblyUnoptimised(): void {
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
}

/** A small heap saves some 40 MiB at rest, and costs a third more CPU under load. */
export function keepHeapSmall(small: boolean): void {
  // Either way the young generation keeps its size: each step of its growth is tens of MiB at the peak.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString(small ? '--optimize-for-size' : '--no-optimize-for-size');
}
