import { expect, test } from 'vitest';
import { summarize } from '../../hub/status/bundle-summary.ts';
import { statusOf } from '../../hub/status/conditions.ts';

test('status stays under 8 KiB with 1,000 clusters that each fail at the greatest length', () => {
  const revision = '8d1e5b0c47aa';
  const message = Array.from({ length: 200 }, (_, index) => `Deployment shop/web-${index}: "replicas" is invalid`).join(
    '; ',
  );
  const placements = Array.from({ length: 1000 }, (_, index) => {
    const cluster = `${'cluster-'.repeat(7)}${index}`;
    return { cluster, state: 'Failed', message, revision, selected: true, applied: false, healthy: false };
  });
  const stages = ['canary', 'asia', 'europe', 'americas'].map((name) => ({
    name,
    state: 'Failed',
    clusters: 250,
    updated: 250,
    ready: 0,
  }));
  const history = Array(101).fill({ revision, time: '2030-01-01T00:00:00Z', outcome: 'Superseded' });
  const summary = summarize({
    spec: { suspend: false, maxUnknown: 0, className: 'default' },
    phase: 'active',
    ledger: { current: revision, history },
    placements,
    progress: { phase: 'Halted', stage: 'canary', message, stages },
    notes: [],
  });
  const status = statusOf(summary, { metadata: { generation: 1 } });
  expect(status).toMatchObject({ state: 'Failed', clusters: { failed: 1000 } });
  expect(Buffer.byteLength(JSON.stringify(status))).toBeLessThan(8192);
});
