import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { retryingTakenPorts } from '../../cli/local/ports.ts';
import {
  configMap,
  deployment,
  eventually,
  KINDS,
  planes,
  redisClient,
  sandbox,
  startProxy,
  startTestRedis,
} from '../support/index.ts';

function accepts(port: number) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(Boolean(socket.destroy())));
    socket.on('error', () => resolve(false));
  });
}

test.concurrent('a launcher that is killed leaves no process and no folder', async () => {
  const script = `
    import { startRedis } from './cli/local/redis.ts';
    import { Sandbox } from './cli/local/sandbox.ts';
    const sandbox = new Sandbox();
    console.log(JSON.stringify({ port: (await startRedis(sandbox)).port, folder: sandbox.folder }));`;
  const launcher = sandbox().spawn('launcher', process.execPath, ['--input-type=module', '--eval', script]);
  await launcher.untilOutput(/}\n/);
  const { port, folder } = JSON.parse(launcher.output());
  expect([await accepts(port), existsSync(folder)]).toEqual([true, true]);
  await launcher.kill();
  await eventually(async () => expect([await accepts(port), existsSync(folder)]).toEqual([false, false]));
});

test.concurrent('a server whose port was taken is started again on another', async () => {
  const first = await startTestRedis();
  const ports: number[] = [];
  const args = (port: number) => (ports.push(port) === 1 ? ['--port', String(first.port)] : []);
  const second = await startTestRedis({ args });
  expect(ports).toEqual([expect.any(Number), second.port]);
  await expect(retryingTakenPorts(() => Promise.reject(new Error('another fault')))).rejects.toThrow('another fault');
});

test.concurrent('Redis comes back empty, and the proxy cuts and restores its clients', async () => {
  const redis = await startTestRedis();
  const proxy = await startProxy(redis.port);
  const client = redisClient(redis.url.replace(`:${redis.port}`, `:${proxy.port}`));
  await client.set('key', 'value');
  await client.save();
  proxy.cut();
  await eventually(() => client.status !== 'ready');
  await redis.restart();
  proxy.restore();
  expect(await client.get('key')).toBeNull();
});

test.concurrent('the stand-in gives each workload the outcome that its image asks for', async () => {
  const { one } = planes;
  const namespace = await one.createNamespace();
  for (const image of ['slow', 'broken', 'good']) {
    await one.apply(deployment(image, { image }, { namespace }));
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
    const metadata = { namespace, name: `job-${image}` };
    await one.apply({ apiVersion: 'batch/v1', kind: 'Job', metadata, spec: { backoffLimit: 0, template } });
  }
  const spec = { type: 'LoadBalancer', ports: [{ port: 80 }] };
  await one.apply({ apiVersion: 'v1', kind: 'Service', metadata: { namespace, name: 'web' }, spec });

  const statusOf = async (kind, name) => (await one.client.get<any>(kind, { namespace, name })).status;
  await eventually(async () => {
    expect(await statusOf(KINDS.deployment, 'good')).toMatchObject({ availableReplicas: 1 });
    expect(await statusOf(KINDS.job, 'job-good')).toMatchObject({ succeeded: 1 });
    expect(await statusOf(KINDS.job, 'job-broken')).toMatchObject({ failed: 1 });
    expect((await statusOf(KINDS.service, 'web')).loadBalancer.ingress).toHaveLength(1);
    const podOf = async (app) => (await one.client.list<any>(KINDS.pod, { namespace, labelSelector: `app=${app}` }))[0];
    expect((await podOf('broken')).status.containerStatuses[0].state.waiting.reason).toBe('ImagePullBackOff');
    expect((await podOf('slow')).status).toEqual({ phase: 'Pending', qosClass: 'BestEffort' });
  });
});

test.concurrent('the audit log tells accounts, dry runs and real writes apart', async () => {
  const { two } = planes;
  const namespace = await two.createNamespace();
  const account = await two.createAccount(namespace, 'writer', { admin: true });
  const audit = two.audit({ user: account.user });
  await two.apply(configMap('by-admin', {}, { namespace }));
  const create = ['--kubeconfig', account.kubeconfig, '-n', namespace, 'create', 'configmap'];
  await two.kubectl([...create, 'dry', '--dry-run=server']);
  await two.kubectl([...create, 'real']);
  await eventually(async () => expect(await audit.writes()).toMatchObject([{ verb: 'create', name: 'real' }]));
  expect(await audit.requests({ dryRun: true })).toMatchObject([{ name: 'dry', code: 201 }]);
});
