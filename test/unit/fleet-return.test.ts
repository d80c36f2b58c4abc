// A whole fleet that has lost its connections, and makes contact again.

import { EventEmitter } from 'node:events';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HubLink } from '../../agent/link/hub-link.ts';
import { ClusterController } from '../../hub/clusters/controller.ts';
import { Channel } from '../../shared/wire/channel.ts';
import { MemoryWorld } from '../support/memory-world.ts';

const log = pino({ level: 'silent' });

function signalUntilFinished(): AbortSignal {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return stop.signal;
}

test("a hello is answered while the workers are held up by other clusters' writes", async () => {
  const world = new MemoryWorld({ a: {}, b: {}, c: {} });
  const get = (name: string) => {
    const cluster = world.clusters.get(name)!;
    const metadata = { ...cluster.resource.metadata, finalizers: ['spokesync.dev/credentials'] };
    return { ...cluster, access: undefined, resource: { ...cluster.resource, metadata } };
  };
  const answer = vi.fn(async () => {});
  const controller = new ClusterController({
    clusters: Object.assign(new EventEmitter(), { synced: true, get, all: () => world.clusters.all() }),
    credentials: { issue: async ({ name }) => name !== 'c' && new Promise(() => {}) },
    contact: { answer },
    observed: new EventEmitter(),
    redis: new EventEmitter(),
    workers: 2,
    log,
  } as any);
  void controller.run(signalUntilFinished());
  controller.addAll();
  controller.noteHello('c');
  await vi.waitFor(() => expect(answer.mock.calls).toEqual([['c']]));
});

test.each([
  [0, 4000],
  [25_000, 12_500],
])('with reconnects spread over %d ms, the gaps between retries grow to %d', async (reconnectSpreadMs, longest) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const credentials = { hubId: 'hub', cluster: 'a', keyId: '00000000', key: Buffer.alloc(32).toString('base64') };
  const channel = new Channel({ ...credentials, identity: 'a' });
  const down = () => Promise.reject(new Error('down'));
  const accepting = {
    nonce: async () => 'nonce',
    hello: async () => {},
    helloAnswer: async (attempt) => channel.seal('accept', attempt, { session: 1, heartbeatMs: 50, reconnectSpreadMs }),
    changes: down,
    records: down,
    lastHeartbeat: down,
    close() {},
  };
  const dialled: number[] = [];
  const connect = () => (dialled.push(performance.now()) === 1 ? accepting : { nonce: down, close() {} });
  const link = new HubLink({
    target: { loaded: async () => {}, records: () => new Map(), onOutcome() {} },
    transport: () => ({ peer: 'the gateway', connect, explain: String }),
    identity: 'a',
    capabilities: {},
    keyring: { choose: async () => ({ credentials }) },
    syncPeriod: 60_000,
    metrics: { up: { set() {} } },
    log,
  } as any);
  void link.run(signalUntilFinished());
  await vi.advanceTimersByTimeAsync(300_000);
  const gap = dialled.at(-1)! - dialled.at(-2)!;
  expect(gap).toBeGreaterThanOrEqual(longest / 2 - 1);
  expect(gap).toBeLessThanOrEqual(longest);
});
