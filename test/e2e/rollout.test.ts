import { beforeAll, describe, expect, test } from 'vitest';
import { conditionOf, configMap, eventually, KINDS, planes, startFleet, unique } from '../support/index.ts';

// All on one API server: each cluster's copy of an object has the cluster's name in its own.
const RINGS = { canary: '0', east: '1', west: '1' };
let fleet;

beforeAll(async () => {
  fleet = await startFleet({
    clusters: Object.entries(RINGS).map(([name, ring]) => ({ name, labels: { ring } })),
    hubArgs: ['--agent-timeout=5s'],
  });
});

const STAGES = [{ name: 'canary', clusterSelector: { matchLabels: { ring: '0' } } }, { name: 'prod' }];

/** A bundle of one ConfigMap. Version `bad` fails; one that starts with `gated` is healthy only once the test opens it. */
function staged(rollout = {}, more = {}) {
  const name = unique('app');
  const address = (cluster) => ({ namespace: fleet.namespace, name: `${name}-${cluster}` });
  const live = (cluster) => planes.two.client.find(KINDS.configMap, address(cluster));
  const put = (version, extra: object[] = []) =>
    fleet.putBundle(name, {
      sources: [{ manifests: [configMap(`${name}-\${cluster.name}`, { version }), ...extra] }],
      substitute: true,
      healthChecks: [
        {
          healthy: "!has(object.data.sick) && (!object.data.version.startsWith('gated') || has(object.data.open))",
          failed: "object.data.version == 'bad'",
        },
      ],
      rollout: { stages: STAGES, ...rollout },
      ...more,
    });
  const versions = async () => (await Promise.all(Object.keys(RINGS).map(live))).map((object) => object?.data.version);
  const status = async (check) =>
    (
      await fleet.waitFor(
        name,
        (bundle) => bundle.status.observedGeneration === bundle.metadata.generation && check(bundle.status),
      )
    ).status;
  return {
    name,
    put,
    live,
    versions,
    status,
    start: async () => (await put('1').then(() => fleet.ready(name))).status.revision,
    reach: (expected) => eventually(async () => expect(await versions()).toEqual(expected)),
    edit: (cluster, data) =>
      planes.two.client.mergePatch(KINDS.configMap, address(cluster), { data }, { fieldManager: 'tester' }),
    message: async () => conditionOf(await fleet.bundle(name), 'Ready').message,
  };
}

describe.concurrent('a staged rollout', () => {
  test('goes stage by stage, maxConcurrent at a time, and only on health at the new revision', async () => {
    const app = staged({ stages: [STAGES[0], { name: 'prod', maxConcurrent: '50%' }] });
    await app.start();
    await app.put('gated');
    await app.status(({ rollout, problems }) => rollout?.stage === 'canary' && /ConfigMap/.test(problems?.[0].message));
    expect(await app.versions()).toEqual(['gated', '1', '1']);

    await app.edit('canary', { open: 'yes' });
    const { rollout } = await app.status(
      ({ problems }) => problems?.[0].cluster === 'east' && /ConfigMap/.test(problems[0].message),
    );
    expect(await app.versions()).toEqual(['gated', 'gated', '1']);
    expect(rollout.stages).toEqual([
      { name: 'canary', state: 'Done', clusters: 1, updated: 1, ready: 1 },
      { name: 'prod', state: 'Updating', clusters: 2, updated: 1, ready: 0 },
    ]);

    await app.edit('east', { open: 'yes' });
    await app.reach(['gated', 'gated', 'gated']);
    await app.edit('west', { open: 'yes' });
    expect((await fleet.ready(app.name)).status.rollout.phase).toBe('Complete');
  });

  test('starts its soak again when health is lost', async () => {
    const app = staged();
    await app.start();
    await fleet.patchBundle(app.name, { spec: { rollout: { stages: [{ ...STAGES[0], soak: '1h' }, STAGES[1]] } } });
    await fleet.patchBundle(app.name, { spec: { injectLabels: { edition: '2' } } });
    const soaking = ({ rollout }) => rollout?.stages[0].state === 'Soaking';
    const first = (await app.status(soaking)).rollout.message;
    await app.edit('canary', { sick: 'yes' });
    await app.status(({ rollout }) => rollout.stages[0].state === 'Updating');
    await app.edit('canary', { sick: null });
    expect((await app.status(soaking)).rollout.message > first).toBe(true);
    expect((await app.live('east')).metadata.labels.edition).toBeUndefined();

    await fleet.patchBundle(app.name, { spec: { rollout: { stages: [{ ...STAGES[0], soak: '1s' }, STAGES[1]] } } });
    await fleet.ready(app.name);
    expect((await app.live('east')).metadata.labels.edition).toBe('2');
  });

  test('takes an approval only for the change that it names', async () => {
    const app = staged({ stages: [STAGES[0], { name: 'prod', requireApproval: true }] });
    await app.put('1');
    const { pendingApproval: stale } = await app.status(({ state }) => state === 'AwaitingApproval');
    expect(stale.summary).toContain('stage prod: 2 clusters (east, west)');
    await app.put('2');
    const { pendingApproval, history } = await app.status(({ state }) => state === 'AwaitingApproval');
    expect(history.map(({ outcome }) => outcome)).toEqual(['InProgress', 'Superseded']);

    await fleet.patchBundle(app.name, { metadata: { annotations: { 'spokesync.dev/approve': stale.id } } });
    await fleet.waitFor(app.name, ({ metadata }) => !metadata.annotations?.['spokesync.dev/approve']);
    expect(await app.versions()).toEqual(['2', undefined, undefined]);

    await fleet.cli(['approve', app.name, '--id', pendingApproval.id]);
    await fleet.ready(app.name);
    expect(await app.versions()).toEqual(['2', '2', '2']);
  });

  test('is blocked by an empty stage, which promote skips for that revision alone', async () => {
    const app = staged({ stages: [{ name: 'nobody', clusterSelector: { matchLabels: { ring: '9' } } }, ...STAGES] });
    await app.put('1');
    const { revision } = await app.status(({ rollout }) => rollout?.stages[0].state === 'Blocked');
    expect(await app.message()).toContain('stage nobody has no clusters');
    await fleet.cli(['promote', app.name, '--revision', revision]);
    await fleet.ready(app.name);
    await app.put('2');
    await app.status(({ rollout }) => rollout?.stages[0].state === 'Blocked');
    expect(await app.versions()).toEqual(['1', '1', '1']);
  });

  test('rolls a failed canary back, says why, and tries again only when asked', async () => {
    const app = staged({ onFailure: 'Rollback' });
    const good = await app.start();
    const untouched = (await app.live('east')).metadata.resourceVersion;
    await app.put('bad');
    const { history, revision } = await app.status(
      ({ rollout, clusters }) => rollout?.phase === 'RolledBack' && clusters.ready === 3,
    );
    expect(revision).toBe(good);
    expect(history.map(({ outcome }) => outcome)).toContain('RolledBack');
    expect(await app.versions()).toEqual(['1', '1', '1']);
    expect((await fleet.bundle(app.name)).status.state).toBe('Failed');
    expect(await app.message()).toMatch(new RegExp(`failed on cluster canary: .*ConfigMap \\S+/${app.name}-canary`));
    expect((await app.live('east')).metadata.resourceVersion).toBe(untouched);

    await fleet.cli(['reconcile', app.name]);
    await app.reach(['bad', '1', '1']);
    await app.put('2');
    await fleet.ready(app.name);
    expect(await app.versions()).toEqual(['2', '2', '2']);
  });

  test('halts at its deadline, and with no good revision deletes nothing', async () => {
    const app = staged({ onFailure: 'Rollback', progressDeadline: '1s' });
    await app.put('gated');
    const { history } = await app.status(({ state, rollout }) => state === 'Failed' && rollout.phase === 'Halted');
    expect(history.map(({ outcome }) => outcome)).toEqual(['Failed']);
    expect(await app.message()).toContain('not healthy within 1s');
    expect(await app.versions()).toEqual(['gated', undefined, undefined]);
  });

  test('goes back by hand past the gates, until the sources change', async () => {
    const app = staged();
    const first = await app.start();
    await app.put('2');
    await fleet.ready(app.name);
    await fleet.patchBundle(app.name, { spec: { rollout: { stages: [{ name: 'all', requireApproval: true }] } } });
    await app.status(() => true);
    await fleet.cli(['rollback', app.name]);
    await app.status(({ state, revision }) => state === 'Ready' && revision === first);
    expect(await app.versions()).toEqual(['1', '1', '1']);
    expect((await fleet.bundle(app.name)).status.pinned).toBe(true);
    expect((await fleet.cli(['history', app.name])).stdout).toMatch(new RegExp(`${first}.*Complete`));

    await fleet.patchBundle(app.name, { spec: { injectLabels: { edition: '3' }, rollout: null } });
    await app.reach(['2', '2', '2']);
  });
});

test('push --wait fails while a rollback holds other content, until that is lifted', async () => {
  const name = unique('held');
  const push = (v) =>
    fleet.cli(['push', name, '-f', '-', '--cluster-name', 'east', '--wait'], {
      input: JSON.stringify(configMap(name, { v })),
      allowFailure: true,
    });
  await push('1');
  await push('2');
  const { revision } = (await fleet.bundle(name)).status;
  await fleet.cli(['rollback', name]);
  await fleet.ready(name, { notRevision: revision });
  expect(await push('2')).toMatchObject({ code: 1, stderr: expect.stringContaining('what was pushed is not live') });
  await fleet.cli(['rollback', name, '--to', revision]);
  await fleet.waitFor(name, ({ status }) => status.revision === revision && !status.pinned);
});

test('a frozen canary opens no gate and causes no rollback, and the rollout goes on when it returns', async () => {
  const app = staged({ onFailure: 'Rollback', progressDeadline: '3s' });
  await app.start();
  const { agent } = fleet.clusters.canary;
  await agent.stop();
  const frozen = await fleet.clusters.canary.startAgent({ args: ['--leader-elect=false'] });
  await frozen.untilOutput(/in contact/);
  await fleet.ready(app.name);
  frozen.freeze();
  await app.put('2');
  const { state, history } = await app.status(({ rollout }) => rollout?.stages[0].state === 'Blocked');
  expect([state, history[0].outcome]).toEqual(['Unknown', 'InProgress']);
  expect(await app.versions()).toEqual(['1', '1', '1']);
  frozen.thaw();
  await app.reach(['2', '2', '2']);
});

test('mid-rollout, a new leader and an empty Redis keep each stage at its revision, newcomers too', async () => {
  const app = staged();
  await app.start();
  await app.put('gated');
  await app.reach(['gated', '1', '1']);
  const leader = fleet.hub;
  await fleet.startHub();
  await leader.stop();
  await fleet.redis.client.flushall();

  await app.edit('east', { version: 'by hand' });
  await app.reach(['gated', '1', '1']);
  await Promise.all([
    fleet.addCluster({ name: 'north', labels: { ring: '1' } }),
    fleet.addCluster({ name: 'early', labels: { ring: '0' } }),
  ]);
  await eventually(async () => expect((await app.live('north'))?.data.version).toBe('1'));
  await eventually(async () => expect((await app.live('early'))?.data.version).toBe('gated'));
  expect(await app.versions()).toEqual(['gated', '1', '1']);

  for (const cluster of ['canary', 'early']) await app.edit(cluster, { open: 'yes' });
  await app.reach(['gated', 'gated', 'gated']);
});
