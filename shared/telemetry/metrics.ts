import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { VERSION } from '../version.ts';

/** Seconds, from a cached read to a request that runs into its deadline. */
export const DURATION_BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30];

/** A process's one registry, with its build information and Node's own metrics. */
export function createRegistry(component: string): Registry {
  const registry = new Registry();
  // The default of 10 ms would wake an idle process a hundred times a second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 200 });
  new Gauge({
    name: 'spokesync_build_info',
    help: 'Always 1; the labels say what is running.',
    labelNames: ['component', 'version'],
    registers: [registry],
  }).set({ component, version: VERSION }, 1);
  return registry;
}

/** Lets several instances of a class share one set of metrics per registry. */
export function oncePerRegistry<T>(create: (registers: Registry[]) => T): (registry?: Registry) => T | undefined {
  const created = new WeakMap<Registry, T>();
  return (registry) => {
    if (!registry) return undefined;
    if (!created.has(registry)) created.set(registry, create([registry]));
    return created.get(registry);
  };
}
