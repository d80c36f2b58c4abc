import { eventually } from './eventually.ts';
import type { Service } from './program.ts';

export function untilLeading(service: Service): Promise<unknown> {
  return eventually(async () => (await service.metric('spokesync_leader')) === 1);
}

export async function standingBy(starting: Promise<Service>): Promise<Service> {
  const service = await starting;
  await service.untilOutput(/standing by/);
  return service;
}
