// The dashboard's own logic, and the states that it and the CLI are given.
import { describe, expect, test } from 'vitest';
import { bundleDetail } from '../../cli/output/bundles.ts';
import { filterGrid } from '../../hub/dashboard/client/grid-filter.ts';
import { shorten } from '../../hub/dashboard/client/shorten.ts';
import { readable } from '../../hub/dashboard/client/yaml.ts';
import { sourceViewsOf } from '../../hub/status/source-views.ts';
import { clusterCountsOf } from '../../shared/api/states.ts';
import { describeCounts, shownStages } from '../../shared/api/wording.ts';
import { STATES } from '../../shared/resources/names.ts';
import { startMemoryHub } from '../support/memory-hub.ts';
import { BUNDLE, MemoryWorld, specOf } from '../support/memory-world.ts';

describe("the grid's search", () => {
  const [R, F] = [STATES.indexOf('Ready'), STATES.indexOf('Failed')];
  const grid: any = {
    states: STATES,
    clusters: [
      { name: 'east', labels: { env: 'prod', team: 'payments' } },
      { name: 'lab', labels: { env: 'prod-test' } },
      { name: 'west', labels: { env: 'prod' } },
    ],
    bundles: [
      { namespace: 'shop', name: 'payments', state: 'Failed', cells: `${F}${R}${F}` },
      { namespace: 'shop', name: 'unread', state: 'Failed', cells: '...' },
      { namespace: 'shop', name: 'web', state: 'Ready', cells: `${R}${R}${R}` },
      { namespace: 'shop', name: 'web-api', state: 'AwaitingApproval', cells: `.${R}.` },
    ],
  };

  test.each([
    ['payments env=prod', 'Failed', 'payments', 'east west'],
    ['env=prod payments', 'Failed', 'payments', 'east west'],
    ['ENV=prod shop/web', undefined, 'web', 'east west'],
    ['env!=prod shop/we', undefined, 'web web-api', 'lab'],
    ['env=pro', undefined, '', ''],
    ['', 'Failed', 'payments unread', 'east west'],
    ['', 'AwaitingApproval', 'web-api', 'lab'],
    ['lab', 'NotReady', 'web-api', 'lab'],
  ])('%j in state %s finds %j on %j', (text, state: any, bundles, clusters) => {
    const found = filterGrid(grid, { text, state });
    const names = (items) => items.map(({ name }) => name).join(' ');
    expect([names(found.bundles), names(found.clusters)]).toEqual([bundles, clusters]);
  });
});

test.each([
  (n) => `aws-production-eu-central-1-edge-${n}`,
  (n) => `${n}-aws-production-eu-central-1-edge`,
  (n) => `aws-production-${n}-eu-central-1-edge-of-the-payments-team`,
])('shortened names differ wherever the names do (%#)', (nameOf) => {
  const names = Array.from({ length: 30 }, (_, index) => nameOf(10 + index));
  const short = names.map((_, index) => shorten(names, index, 20));
  expect(new Set(short).size).toBe(30);
  expect(Math.max(...short.map(({ length }) => length))).toBeLessThanOrEqual(20);
});

test.each([
  [{ Suspended: 3 }, 0, '0/3 ready, 3 suspended'],
  [{ Ready: 1, Drifted: 1, Held: 1, Pending: 2 }, 0, '1/5 ready, 1 drifted, 2 pending, 1 held'],
  [{ Failed: 1, Progressing: 1 }, 1, '0/2 ready, 1 failed, 1 progressing, 1 awaiting removal'],
  [{}, 3, '3 awaiting removal'],
])('clusters %j and %i that leave are called %j', (counts, leaving, text) => {
  expect(describeCounts(clusterCountsOf((state) => counts[state] ?? 0, leaving))).toBe(text);
});

describe('sources', () => {
  const sources = [
    { git: { url: 'https://user:secret@git.test/fleet.git', path: 'web', ref: { semver: '1.x' } } },
    { secretRef: { name: 'extra' } },
  ];
  const viewsOf = (plan: object) => sourceViewsOf({ bundle: { spec: { sources } }, ...plan } as any);

  test('are shown without credentials, each with what it was read at', () => {
    expect(viewsOf({ sources: [{ revision: 'v1.2@sha1:ab' }, { revision: '' }] }).sources).toEqual([
      { type: 'Git', location: 'https://git.test/fleet.git', path: 'web', follows: '1.x', revision: 'v1.2@sha1:ab' },
      { type: 'Secret', location: 'extra', revision: '' },
    ]);
  });

  test.each([
    [{ latest: 'r1' }, 'Ready'],
    [{ unread: { state: 'Failed', message: 'cannot fetch' } }, 'Failed'],
    [{ latest: 'r1', fault: { state: 'Unknown', message: 'no API server' } }, undefined],
    [{ phase: 'deleting' }, undefined],
  ])('with the plan %j are %s', (plan, state) => {
    expect(viewsOf(plan).sourceState?.state).toBe(state);
  });
});

describe('a rollout', () => {
  const SICK = { state: 'Progressing', healthy: false, message: 'no pod is ready' };
  const canary = { name: 'canary', clusterSelector: { matchLabels: { ring: '0' } } };

  async function begin(rollout: object) {
    const hub = await startMemoryHub(new MemoryWorld({ canary: { ring: '0' }, prod: {} }));
    await hub.sync(specOf(1));
    const stages = [canary, { name: 'prod', requireApproval: true }];
    await hub.sync(specOf(1, '2', { rollout: { stages, progressDeadline: '10s', ...rollout } }));
    return hub;
  }
  async function missDeadline(hub) {
    await hub.answer(SICK, ['canary']);
    await hub.settle();
    expect(Date.parse(hub.summary().rollout.deadline)).toBe(Math.floor(hub.world.now / 1000) * 1000 + 10_000);
    hub.world.now += 11_000;
    for (const name of ['canary', 'prod']) await hub.hear(name);
    await hub.settle();
  }
  const stagesOf = (hub) => shownStages(hub.summary().rollout).map(({ state }) => state);

  test('that halts on its deadline shows that cluster and its stage as Failed, until it recovers', async () => {
    const hub = await begin({ stages: [{ ...canary, soak: '1h' }, { name: 'prod' }] });
    expect(hub.summary().rollout.message).toContain(hub.summary().rollout.soakEnds);
    await missDeadline(hub);
    const message = 'not healthy within 10s: no pod is ready';
    expect(hub.view.placement(BUNDLE, 'canary')).toMatchObject({ state: 'Failed', message });
    expect(stagesOf(hub)).toEqual(['Failed', 'NotReached']);
    await hub.answer({}, ['canary']);
    expect(hub.view.placement(BUNDLE, 'canary')?.state).toBe('Ready');
  });

  test('that was rolled back keeps the stages of the failure, also after a restart', async () => {
    const first = await begin({ stages: [{ ...canary, soak: '1h' }, { name: 'prod' }], onFailure: 'Rollback' });
    await missDeadline(first);
    await first.settle();
    await first.answer();
    await first.close();
    const hub = await startMemoryHub(first.world);
    await hub.settle();
    expect(hub.summary().rollout.phase).toBe('RolledBack');
    const text = bundleDetail({ ...hub.view.bundle(BUNDLE)!, placements: [] }, false, false).join('\n');
    expect(text).toMatch(/canary +Failed.*\n *prod +NotReached.*\n *Fix the sources/);
  });

  test('blames the stage of the cluster that failed, though a later one was waiting', async () => {
    const hub = await begin({});
    await hub.settle();
    expect(Date.parse(hub.summary().pendingApproval.since)).toBeLessThanOrEqual(Date.now());
    await hub.answer(SICK, ['canary']);
    await hub.settle();
    hub.world.now += 11_000;
    for (const name of ['canary', 'prod']) await hub.hear(name);
    await hub.settle();
    expect(stagesOf(hub)).toEqual(['Failed', 'NotReached']);
  });
});

test.each([
  ['{"replicas":2}', 'replicas: 2\n'],
  ['{"id":9007199254740993}', '{"id":9007199254740993}\n'],
  ['[1,-9223372036854775807]', '[1,-9223372036854775807]\n'],
])('a diff shows %s with every digit', (json, shown) => {
  expect(JSON.parse(readable(json)!)).toBe(shown);
});
