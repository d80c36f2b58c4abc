// The gateway's logins, limits and hand-over, on a real socket with Redis left out.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Accounts } from '../../hub/gateway/accounts.ts';
import { BEFORE_LOGIN, CONNECTIONS_PER_CLUSTER, DEFAULT_LIMITS } from '../../hub/gateway/limits.ts';
import { Lobby } from '../../hub/gateway/lobby.ts';
import { GatewayServer } from '../../hub/gateway/server.ts';
import { MIB } from '../../shared/bytes.ts';
import { encodeFrame, PAYLOAD_BYTES } from '../../shared/gateway/frames.ts';
import { publicKeyOf } from '../../shared/gateway/login.ts';
import { MAX_OPEN_REQUESTS } from '../../shared/gateway/protocol.ts';
import { eventually } from '../support/eventually.ts';
import { RawAgent } from '../support/raw-agent.ts';

const UNKNOWN = 'these credentials are unknown';
const repeat = (count: number, action: (turn: number) => unknown) =>
  Array.from({ length: count }, (_, at) => action(at));

async function startGateway(limits = {}) {
  const resources = new Map<string, any>();
  const settings = { ...DEFAULT_LIMITS, ...limits };
  const accounts = new Accounts({ hubId: 'hub', rate: settings.rate, resourceOf: (name) => resources.get(name) });
  const served: string[] = [];
  const mailboxOf = ({ name }) => ({
    async serve({ op }) {
      served.push(name);
      return { nonce: name, parts: op === 'record' ? [Buffer.alloc(MIB)] : [] };
    },
  });
  const log = pino({ level: 'silent' });
  const registry = new Registry();
  const server = new GatewayServer({ accounts, mailboxOf, limits: settings, problem() {}, registry, log } as any);
  const { port } = await server.listen({ host: '127.0.0.1', port: 0 });
  const stopping = new AbortController();
  const stopped = server.run(stopping.signal);
  const agents: RawAgent[] = [];
  onTestFinished(async () => {
    for (const { socket } of agents) socket.terminate();
    stopping.abort();
    await stopped;
  });
  return {
    served,
    stopping,
    /** Gives the cluster these keys and no others. */
    register(cluster: string, ...logins) {
      const gatewayKeys = logins.map(({ keyId, key }) => ({ keyId, publicKey: publicKeyOf(key) }));
      resources.set(cluster, { metadata: {}, status: { gatewayKeys } });
      accounts.review(cluster);
    },
    async open(login?) {
      const agent = await RawAgent.open(port, login);
      agents.push(agent);
      return agent;
    },
    join(cluster: string) {
      const login = loginOf(cluster);
      this.register(cluster, login);
      return login;
    },
  };
}

function loginOf(cluster: string) {
  return { hubId: 'hub', cluster, keyId: randomBytes(4).toString('hex'), key: randomBytes(32).toString('base64') };
}

describe('a login', () => {
  test('is refused in the same words whatever is wrong with it', async () => {
    const gateway = await startGateway();
    const [own, other] = [gateway.join('own'), gateway.join('other')];
    const wrong = [
      { ...other, key: own.key },
      { ...own, cluster: 'other' },
      { ...own, hubId: 'another' },
      loginOf('x'),
    ];
    for (const login of wrong) await expect(gateway.open(login)).rejects.toThrow(UNKNOWN);
    expect((await (await gateway.open(own)).ask('nonce')).nonce).toBe('own');
  });

  test('that was overheard is of no use on another connection, and none can be changed', async () => {
    const gateway = await startGateway();
    const [first, second] = [await gateway.open(), await gateway.open()];
    const claim = await first.claim(gateway.join('own'));
    await second.ask('challenge');
    await expect(second.ask('login', claim)).rejects.toThrow(UNKNOWN);
    await first.ask('login', claim);
    await expect(first.ask('login', claim)).rejects.toThrow('it has logged in already');
  });

  test('ends with its key, and not with another of the cluster', async () => {
    const gateway = await startGateway();
    const [old, next] = [loginOf('own'), loginOf('own')];
    gateway.register('own', old);
    const before = await gateway.open(old);
    gateway.register('own', next, old);
    const after = await gateway.open(next);
    await before.ask('nonce');
    gateway.register('own', next);
    expect(await before.closed).toContain('revoked or replaced');
    await after.ask('nonce');
  });
});

describe('before the login', () => {
  test.each<[string, (agent: RawAgent) => unknown, string]>([
    ['a request', (agent) => agent.tell('records'), 'it has not logged in'],
    [
      'a large frame',
      (agent) => agent.tell('challenge', { parts: [Buffer.alloc(BEFORE_LOGIN.frameBytes)] }),
      'too much',
    ],
    ['many frames', (agent) => repeat(BEFORE_LOGIN.frames + 1, () => agent.tell('challenge')), 'too much'],
    ['many pings', (agent) => repeat(BEFORE_LOGIN.frames + 1, () => agent.socket.ping()), 'too much'],
    ["Redis's protocol", (agent) => agent.socket.send('*1\r\n$4\r\nPING\r\n'), 'unknown type'],
  ])('%s ends the connection', async (_, send, reason) => {
    const gateway = await startGateway();
    const agent = await gateway.open();
    send(agent);
    expect(await agent.closed).toContain(reason);
    expect(gateway.served).toEqual([]);
  });

  async function startLobby(limits) {
    const lobby = new Lobby({ ...limits, onDrop() {} });
    const server = createServer((socket) => lobby.enter(socket)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => {
      lobby.dropAll();
      server.close();
    });
    const arrive = async (localAddress = '127.0.0.1') => {
      const client = connect({ host: '127.0.0.1', port: (server.address() as any).port, localAddress }).resume();
      const [accepted] = await once(server, 'connection');
      onTestFinished(() => void client.destroy());
      return accepted;
    };
    return { lobby, arrive };
  }

  test('a full lobby drops the oldest connection of the address that has most', async () => {
    const { lobby, arrive } = await startLobby({ connections: () => 3, ms: 60_000 });
    const sockets = [await arrive('127.0.0.2')];
    for (let count = 0; count < 4; count++) sockets.push(await arrive());
    expect(sockets.map(({ destroyed }) => destroyed)).toEqual([false, true, true, false, false]);
    expect(lobby.size).toBe(3);
  });

  test('there is room for a whole fleet, however slowly it logs in', async () => {
    vi.spyOn(BEFORE_LOGIN, 'connections', 'get').mockReturnValue(2);
    onTestFinished(() => void vi.restoreAllMocks());
    const gateway = await startGateway();
    const logins = ['a', 'b', 'c', 'd', 'gone'].map((cluster) => gateway.join(cluster));
    gateway.register(logins.pop()!.cluster);
    const waiting: RawAgent[] = [];
    while (waiting.length < 2 + logins.length + 1) waiting.push(await gateway.open());
    await waiting.shift()!.closed;
    for (const [at, login] of logins.entries()) await waiting[at]!.ask('login', await waiting[at]!.claim(login));
    expect(waiting.map(({ isOpen }) => isOpen)).not.toContain(false);
  });

  test('a connection is dropped when its time is up, unless it has logged in', async () => {
    const { lobby, arrive } = await startLobby({ connections: () => 3, ms: 50 });
    const admitted = await arrive();
    lobby.admit(admitted);
    await once(await arrive(), 'close');
    expect(admitted.destroyed).toBe(false);
  });
});

describe('a cluster', () => {
  const part = (id) => encodeFrame({ type: 'part', id, payload: Buffer.alloc(PAYLOAD_BYTES) });

  test.each<[string, (agent: RawAgent) => unknown, string]>([
    ['sends a message without end', ({ socket }) => repeat(65, () => socket.send(part(1))), 'too large'],
    ['begins many messages', ({ socket }) => repeat(65, (id) => socket.send(part(id))), 'too large'],
    ['never reads', (agent) => repeat(17, () => agent.tell('record', { bundle: 'a/b' })), 'does not read'],
    ['acknowledges too much', ({ socket }) => socket.send(encodeFrame({ type: 'ack', bytes: MIB })), 'acknowledged'],
    [
      'has too many requests open',
      async (agent) => {
        agent.tell('record', { bundle: 'a/b' });
        await once(agent.socket, 'message');
        repeat(MAX_OPEN_REQUESTS, () => agent.tell('nonce'));
      },
      'too many requests',
    ],
  ])('that %s is disconnected, and no other', async (_, misbehave, reason) => {
    const gateway = await startGateway({ inputBytes: MIB });
    const [rogue, other] = [await gateway.open(gateway.join('rogue')), await gateway.open(gateway.join('other'))];
    rogue.acknowledges = false;
    await misbehave(rogue);
    expect(await rogue.closed).toContain(reason);
    expect((await other.ask('nonce')).nonce).toBe('other');
  });

  test('has its limits once, however many connections it opens', async () => {
    const gateway = await startGateway({ inputBytes: MIB });
    const login = gateway.join('rogue');
    const agents: RawAgent[] = [];
    for (let count = 0; count <= CONNECTIONS_PER_CLUSTER; count++) agents.push(await gateway.open(login));
    expect(await agents.shift()!.closed).toContain('too many connections');
    for (const { socket } of agents) repeat(20, () => socket.send(part(1)));
    expect(await Promise.race(agents.map(({ closed }) => closed))).toContain('too large');
  });

  test('that is over its rate waits, also on a new connection, while another is served', async () => {
    const gateway = await startGateway({ rate: 50 });
    const login = gateway.join('rogue');
    const [rogue, other] = [await gateway.open(login), await gateway.open(gateway.join('other'))];
    // Every frame counts, and these are a minute's worth.
    repeat(3000, () => rogue.socket.pong());
    rogue.tell('nonce');
    await eventually(() => expect(gateway.open(login)).rejects.toThrow('--gateway-rate'));
    await other.ask('nonce');
    expect(gateway.served).toEqual(['other']);
  });
});

test('a replica that stops lets its agents go one by one, and serves each until its turn', async () => {
  const gateway = await startGateway();
  const agents: RawAgent[] = [];
  for (let count = 0; count < 10; count++) agents.push(await gateway.open(gateway.join(`edge-${count}`)));
  // On a clock that stands still each turn has a timer of its own, so one stall cannot use them all up.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  onTestFinished(() => clock.mockRestore());
  gateway.stopping.abort();
  await agents[0]!.closed;
  expect((await agents.at(-1)!.ask('nonce')).nonce).toBe('edge-9');
  await expect(gateway.open()).rejects.toThrow('ECONNREFUSED');
  expect(await Promise.all(agents.map(({ closed }) => closed))).toEqual(Array(10).fill('this replica is stopping'));
});
