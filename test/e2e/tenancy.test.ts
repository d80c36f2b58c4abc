import { beforeAll, describe, expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { conditionOf, configMap, eventually, KINDS, planes, startFleet, unique } from '../support/index.ts';

const target = planes.two;
const messageOf = (bundle) => conditionOf(bundle, 'Ready')?.message ?? '';
const find = (namespace, name) => target.client.find<any>(KINDS.configMap, { namespace, name });
const says = (fleet, key, pattern) => fleet.waitFor(key, (bundle) => pattern.test(messageOf(bundle)));

async function grant(plane, namespace, account, rules) {
  const metadata = { namespace, name: unique('grant') };
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  await plane.apply({ apiVersion, kind: 'Role', metadata, rules });
  const subjects = [{ kind: 'User', name: account.user }];
  await plane.apply({
    apiVersion,
    kind: 'RoleBinding',
    metadata,
    roleRef: { kind: 'Role', name: metadata.name },
    subjects,
  });
  const [{ apiGroups, resources }] = rules;
  await eventually(() =>
    plane.allows(account.user, { verb: 'get', group: apiGroups[0], resource: resources[0], namespace }),
  );
}

describe('a tenant with a service account', () => {
  let fleet;
  let cluster;
  let own;
  let foreign;
  let deployer;

  beforeAll(async () => {
    fleet = await startFleet({ clusters: [], tenants: ['team', 'stranger'], hubArgs: ['--agent-timeout=5s'] });
    [own, foreign] = await Promise.all([target.createNamespace('own'), target.createNamespace('foreign')]);
    deployer = await target.createAccount(own, 'deployer');
    cluster = await fleet.addCluster({ name: 'edge', tenantArgs: ['--tenant', `${fleet.namespace}=${own}/deployer`] });
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }];
    await Promise.all([own, cluster.namespace].map((namespace) => grant(target, namespace, deployer, rules)));
  });

  const failure = async (name, manifests, spec = {}) => {
    await fleet.putBundle(name, { sources: [{ manifests }], targetNamespace: own, ...spec });
    return messageOf(await fleet.waitFor(name, ({ status }) => status.state === 'Failed'));
  };

  test.concurrent('applies and prunes as that account', async () => {
    const name = unique('mine');
    const audit = cluster.audit({ resource: 'configmaps', name });
    await fleet.sync(name, [configMap(name)], { targetNamespace: own });
    await fleet.deleteBundle(name);
    const requests = await audit.requests();
    expect(requests.map(({ verb }) => verb)).toEqual(expect.arrayContaining(['patch', 'delete']));
    expect(new Set(requests.map(({ impersonated }) => impersonated))).toEqual(new Set([deployer.user]));
  });

  test.concurrent('can neither write nor adopt beyond it, nor create a namespace', async () => {
    const name = unique('theirs');
    await target.apply(configMap(name, { v: 'theirs' }, { namespace: foreign }));
    expect(
      await failure(name, [configMap(name, { v: 'mine' }, { namespace: foreign })], { adoptionPolicy: 'Always' }),
    ).toContain('forbidden');
    expect((await find(foreign, name)).data).toEqual({ v: 'theirs' });
    expect(await failure(`${name}-ns`, [configMap(name)], { targetNamespace: name })).toContain('forbidden');
    expect(await target.client.find(KINDS.namespace, { name })).toBeUndefined();
  });

  test.concurrent('can read nothing beyond it through observe, health checks or feedback', async () => {
    const name = unique('private');
    await target.apply(configMap(name, { v: 'not-for-the-tenant' }, { namespace: foreign }));
    const observed = configMap(name, {}, { namespace: foreign, annotations: { 'spokesync.dev/mode': 'observe' } });
    const feedback = [{ name: 'v', target: { name }, value: 'object.data.v' }];
    expect(await failure(name, [observed], { feedback, healthChecks: [{ healthy: "object.data.v != ''" }] })).toContain(
      'forbidden',
    );
    const detail = await fleet.api(`/api/v1/bundles/${fleet.namespace}/${name}/clusters/edge`);
    expect(JSON.stringify(detail)).not.toContain('not-for-the-tenant');
  });

  test.concurrent("is kept out of the agent's namespace, whatever its account may do", async () => {
    const name = unique('intruder');
    expect(await failure(name, [configMap(name, {}, { namespace: cluster.namespace })])).toMatch(/agent's/);
    expect(await find(cluster.namespace, name)).toBeUndefined();
  });

  test.concurrent('is the only one admitted, and status explains a refusal', async () => {
    const [name, stranger] = [unique('refused'), fleet.tenants[1]];
    const key = `${stranger}/${name}`;
    await fleet.putBundle(key, { sources: [{ manifests: [configMap(name)] }], targetNamespace: own });
    expect((await says(fleet, key, /edge.*does not admit namespace stranger/)).status.state).toBe('Pending');
    await fleet.patchBundle(key, { spec: { placement: { clusterNames: ['edge'] } } });
    await fleet.waitFor(key, ({ status }) => status.state === 'Failed');
    expect(await find(own, name)).toBeUndefined();
  });

  test('that is withdrawn gets no updates and loses nothing, and its bundle can be deleted', async () => {
    const name = unique('withdrawn');
    await fleet.sync(name, [configMap(name, { v: '1' })], { targetNamespace: own });
    const { tenants } = (await fleet.targetCluster('edge')).spec;
    await fleet.patchCluster('edge', { spec: { tenants: [] } });
    await says(fleet, name, /updates have stopped/);
    await fleet.putBundle(name, { sources: [{ manifests: [configMap(name, { v: '2' })] }], targetNamespace: own });
    await fleet.waitFor(name, ({ status }) => status.observedGeneration === 2);
    await fleet.deleteBundle(name);
    const left = await find(own, name);
    expect([left.data, left.metadata.labels]).toEqual([{ v: '1' }, undefined]);
    await fleet.patchCluster('edge', { spec: { tenants } });
  });

  test('is impersonated offline too, after a restart of the agent', async () => {
    const name = unique('offline');
    await fleet.sync(name, [configMap(name, { v: '1' })], { targetNamespace: own });
    await Promise.all([fleet.hub.kill(), fleet.redis.kill(), cluster.agent.stop()]);
    await target.client.delete(KINDS.configMap, { namespace: own, name });
    const audit = cluster.audit({ resource: 'configmaps', name });
    await cluster.startAgent();
    await eventually(async () =>
      expect((await audit.writes()).map(({ impersonated }) => impersonated)).toEqual([deployer.user]),
    );
    expect((await find(own, name)).data).toEqual({ v: '1' });
    await fleet.stop();
  });
});

describe('a hub that cannot see everything', () => {
  let fleet;
  let deletes;
  const name = unique('steady');

  beforeAll(async () => {
    fleet = await startFleet({
      clusters: ['two'],
      tenants: ['first', 'second'],
      hubArgs: ['--agent-timeout=5s', '--sync-period=500ms'],
    });
    await Promise.all(fleet.tenants.map((tenant) => fleet.sync(`${tenant}/${name}`, [configMap(name, { v: '0' })])));
    const audit = fleet.clusters.two.audit({ resource: 'configmaps', name });
    deletes = () => audit.requests({ verb: 'delete' });
  });

  const edit = (tenant, v) => fleet.sync(`${tenant}/${name}`, [configMap(name, { v })]);

  test('removes nothing when the list of clusters fails once, or one namespace is slow to list', async () => {
    const [first, slow] = fleet.tenants;
    const proxy = await startApiProxy(fleet.plane);
    const held = Promise.withResolvers<void>();
    let failures = 0;
    proxy.intercept = (request, response) => {
      if (request.method !== 'GET') return undefined;
      if (/\/targetclusters(\?|$)/.test(request.url) && failures++ === 0) return response.writeHead(500).end('{}');
      return request.url.includes(`/namespaces/${slow}/`) ? held.promise : undefined;
    };
    await fleet.hub.stop();
    await fleet.startHub({ args: ['--kubeconfig', proxy.kubeconfig] });
    await edit(first, '1');
    expect(failures).toBeGreaterThan(1);
    expect((await fleet.fetch(`/api/v1/bundles/${slow}/${name}`)).status).toBe(503);
    held.resolve();
    await edit(slow, '1');
    expect(await deletes()).toEqual([]);
  });

  test('works with Roles alone, and a forbidden or missing namespace degrades only itself', async () => {
    const [allowed, forbidden] = fleet.tenants;
    const account = await fleet.plane.createAccount(fleet.hubNamespace, 'narrow');
    const reading = [
      {
        apiGroups: ['spokesync.dev'],
        resources: ['syncbundles', 'syncbundles/status'],
        verbs: ['get', 'list', 'watch', 'patch'],
      },
      { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['get', 'list', 'watch'] },
    ];
    const owning = [
      {
        apiGroups: ['spokesync.dev', 'coordination.k8s.io', ''],
        resources: ['targetclusters', 'targetclusters/status', 'leases', 'secrets'],
        verbs: ['*'],
      },
    ];
    await Promise.all([
      grant(fleet.plane, allowed, account, reading),
      grant(fleet.plane, fleet.hubNamespace, account, [...owning, ...reading]),
    ]);
    await fleet.hub.stop();
    await fleet.startHub({
      args: ['--kubeconfig', account.kubeconfig, '--watch-namespace', `${allowed},${forbidden},${unique('missing')}`],
    });
    await edit(allowed, '2');
    expect(JSON.stringify((await fleet.api('/api/v1/summary')).degraded)).toContain(forbidden);

    const passing = unique('passing');
    await fleet.sync(passing, [configMap(passing)]);
    await fleet.deleteBundle(passing);
    expect(await find(allowed, passing)).toBeUndefined();
    expect(await deletes()).toEqual([]);
  });

  test('lets go of a namespace that it no longer watches, whose bundle can then be deleted, orphaning its objects', async () => {
    const [watched, dropped] = fleet.tenants;
    await fleet.hub.stop();
    await fleet.startHub({ args: ['--watch-namespace', watched] });
    await says(fleet, `${dropped}/${name}`, /no longer watches/);
    await fleet.deleteBundle(`${dropped}/${name}`);
    await eventually(async () => expect((await find(dropped, name)).metadata.labels).toBeUndefined());
    expect(await deletes()).toEqual([]);
    await fleet.stop();
  });
});
