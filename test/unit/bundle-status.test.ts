import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { rightsOn, selector } from '../../hub/registry/placement.ts';
import { statusOf } from '../../hub/status/bundle-status.ts';
import { summarize } from '../../hub/status/bundle-summary.ts';
import { Tally } from '../../hub/status/tally.ts';

function tallyOf(placements) {
  const tally = new Tally();
  for (const placement of placements) tally.set(placement);
  return tally;
}

const placement = (state, index, message = '') => ({
  cluster: `cluster-${index}`,
  state,
  message,
  revision: 'r',
  selected: true,
  applied: state === 'Ready',
  healthy: state === 'Ready',
});

function summary(
  states,
  spec = {},
  { placements = states.map((state, index) => placement(state, index)), ...more }: any = {},
) {
  return summarize(
    {
      spec: { suspend: false, maxUnknown: 0, className: 'default', ...spec },
      phase: 'active',
      ledger: { current: 'r', history: [] },
      notes: [],
      ...more,
    },
    tallyOf(placements),
  );
}

const bundle = { metadata: { generation: 3 } } as never;

test.each([
  [[], {}, 'Pending', 'False'],
  [['Ready', 'Ready'], {}, 'Ready', 'True'],
  [['Ready', 'Progressing'], {}, 'Progressing', 'False'],
  [['Progressing', 'Failed', 'Unknown'], {}, 'Failed', 'False'],
  [['Ready', 'Drifted'], {}, 'Drifted', 'False'],
  [['Ready', 'Held'], {}, 'Held', 'False'],
  [['Ready', 'Unknown'], {}, 'Unknown', 'Unknown'],
  [['Ready', 'Unknown'], { maxUnknown: 1 }, 'Ready', 'True'],
  [['Ready', 'Unknown'], { maxUnknown: '49%' }, 'Unknown', 'Unknown'],
  [['Unknown'], { maxUnknown: 5 }, 'Unknown', 'Unknown'],
  [['Ready'], { suspend: true }, 'Suspended', 'False'],
])('clusters %j with %j make a bundle %s', (states, spec, state, ready) => {
  const status = statusOf(summary(states, spec), bundle);
  expect([status.state, status.conditions![0]!.status]).toEqual([state, ready]);
  const extra = status.conditions!.slice(4).map(({ type }) => type);
  expect(extra).toEqual(
    state === 'Ready' ? [] : state === 'Failed' || state === 'Drifted' ? ['Stalled'] : ['Reconciling'],
  );
});

test('status stays under 8 KiB with 1,000 failing clusters, a long history, ten stages and an approval', () => {
  const long = 'é'.repeat(512);
  const stages = Array.from({ length: 10 }, (_, index) => ({
    name: `stage-${index}`,
    state: 'Waiting',
    clusters: 100,
    updated: 0,
    ready: 0,
  }));
  const history = Array.from({ length: 100 }, () => ({
    revision: '0123456789ab',
    time: '2026-01-01T00:00:00Z',
    outcome: 'Superseded',
  }));
  const status = statusOf(
    summary(
      [],
      {},
      {
        placements: Array.from({ length: 1000 }, (_, index) => placement('Failed', index, long)),
        ledger: { current: 'r', history },
        progress: { phase: 'Running', message: long, stages },
        awaiting: { id: '0123456789abcdef', summary: long },
        notes: [long],
      },
    ),
    bundle,
  );
  expect(status.clusters?.failed).toBe(1000);
  expect(Buffer.byteLength(JSON.stringify(status))).toBeLessThan(8192);
});

test('a shortened history keeps the revision that a rollback would go to', () => {
  const history = Array.from({ length: 40 }, (_, index) => ({
    revision: `r${index}`,
    time: '',
    outcome: index >= 30 ? 'Complete' : 'Superseded',
  }));
  const shown = statusOf(summary([], {}, { ledger: { current: 'r0', history } }), bundle).history!;
  expect([shown.length, shown.at(-1)!.revision]).toEqual([21, 'r30']);
});

const account = { namespace: 'a', name: 'deployer' };
const cluster = (tenants, labels = {}) =>
  ({ metadata: { name: 'edge', namespace: 'hub', labels }, spec: { tenants } }) as never;

test.each([
  [undefined, 'hub', 'unrestricted'],
  [undefined, 'a', 'refused'],
  [[{ namespace: 'a', serviceAccount: account }], 'a', 'deployer'],
  [[{ namespace: 'a', serviceAccount: account }], 'b', 'refused'],
  [
    [
      { namespace: '*', unrestricted: true },
      { namespace: 'a', serviceAccount: account },
    ],
    'a',
    'deployer',
  ],
  [[{ namespace: '*', serviceAccount: account }], 'hub', 'unrestricted'],
  [[{ namespace: 'a', unrestricted: false }], 'a', 'refused'],
])('tenants %j give namespace %s: %s', (tenants, namespace, expected) => {
  const rights = rightsOn(cluster(tenants), namespace);
  expect(rights ? (rights.serviceAccount?.name ?? 'unrestricted') : 'refused').toBe(expected);
});

test.each([
  [undefined, undefined],
  [{}, undefined],
  [{ clusterSelector: {} }, 'matched'],
  [{ clusterNames: ['edge'], clusterSelector: { matchLabels: { env: 'test' } } }, 'named'],
  [{ clusterSelector: { matchExpressions: [{ key: 'env', operator: 'In', values: ['prod'] }] } }, 'matched'],
  [{ clusterSelector: { matchExpressions: [{ key: 'zone', operator: 'NotIn', values: ['a'] }] } }, 'matched'],
  [{ clusterSelector: { matchExpressions: [{ key: 'constructor', operator: 'Exists' }] } }, undefined],
])('placement %j selects a prod cluster: %s', (given, expected) => {
  expect(selector(given as never)(cluster([], { env: 'prod' }))).toBe(expected);
});

test('a summary that is kept up report by report equals one that is counted afresh', () => {
  const state = fc.constantFrom('Ready', 'Failed', 'Unknown', 'Progressing', undefined);
  const changes = fc.array(fc.tuple(fc.nat(19), state, fc.constantFrom('', 'why'), fc.boolean()), { size: 'large' });
  const input: any = { spec: { maxUnknown: 1 }, phase: 'active', ledger: { history: [] }, notes: [] };
  return fc.assert(
    fc.property(changes, (all) => {
      const [tally, present] = [new Tally(), new Map()];
      for (const [index, state, message, selected] of all) {
        const next = { ...placement(state, index, message), selected };
        if (state) tally.set(present.set(next.cluster, next).get(next.cluster));
        else if (present.delete(next.cluster)) tally.delete(next.cluster);
        const sorted = [...present.keys()].sort().map((name) => present.get(name));
        expect(summarize(input, tally)).toEqual(summarize(input, tallyOf(sorted)));
      }
    }),
    { seed: 20_262, numRuns: 20 },
  );
});
