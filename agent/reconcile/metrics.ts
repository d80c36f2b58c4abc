import { Counter, Gauge, type Registry } from 'prom-client';

export function createMetrics(registry: Registry, countObjects: () => number) {
  const registers = [registry];
  return {
    managedObjects: new Gauge({
      name: 'spokesync_managed_objects',
      help: 'Objects in the inventories of all bundles.',
      registers,
      collect() {
        this.set(countObjects());
      },
    }),
    driftRepairs: new Counter({
      name: 'spokesync_drift_repairs_total',
      help: 'Objects that were restored after someone changed or deleted them.',
      registers,
    }),
    applies: new Counter({
      name: 'spokesync_applies_total',
      help: 'Applies of objects, by result: applied, conflict or failed.',
      labelNames: ['result'],
      registers,
    }),
    prunes: new Counter({
      name: 'spokesync_prunes_total',
      help: 'Removals of objects from a bundle, by result: deleted, released or failed.',
      labelNames: ['result'],
      registers,
    }),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
