import { setTimeout as delay } from 'node:timers/promises';
import { KeyAges, type Sample } from './flatness.ts';
import type { World } from './world.ts';

const SAMPLES = 240;

const METRICS = {
  rss: 'process_resident_memory_bytes',
  heap: 'nodejs_heap_size_used_bytes',
  handles: 'nodejs_active_resources_total',
  fds: 'process_open_fds',
};

async function sample({ fleet, services }: World, ages: KeyAges): Promise<Sample> {
  const { client } = fleet.redis;
  const keys = await client.keys('*');
  const reading: Sample = {
    'redis keys': keys.length,
    'redis lasting-keys': ages.countLasting(keys, performance.now()),
    'redis memory': Number(/used_memory:(\d+)/.exec(await client.info('memory'))![1]),
  };
  for (const [name, { process }] of Object.entries(services)) {
    const exposition = await process.metrics();
    for (const [measure, metric] of Object.entries(METRICS)) {
      reading[`${name} ${measure}`] = Number(new RegExp(`^${metric} (.+)$`, 'm').exec(exposition)![1]);
    }
  }
  return reading;
}

/** Adds to `samples` until the signal. A process that exits ends the soak, since a new one would hide any leak. */
export async function keepSampling(world: World, durationMs: number, samples: Sample[], signal: AbortSignal) {
  const ages = new KeyAges();
  while (!signal.aborted) {
    for (const [name, { exits }] of Object.entries(world.services)) {
      if (exits.length > 0) throw new Error(`${name} exited during the soak:\n${exits[0]}`);
    }
    samples.push(await sample(world, ages));
    await delay(durationMs / SAMPLES);
  }
}
