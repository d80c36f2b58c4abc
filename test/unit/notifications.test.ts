import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { MAX_OUTBOX } from '../../hub/notifications/announce.ts';
import { Attempts } from '../../hub/notifications/attempts.ts';
import { deliver } from '../../hub/notifications/deliver.ts';
import { DeliveryError, poster } from '../../hub/notifications/http.ts';
import { emptyJournal, parseJournal } from '../../hub/notifications/journal.ts';
import { receiverOf } from '../../hub/notifications/receiver.ts';
import { mayPostTo, repositoryOf } from '../../hub/notifications/repositories.ts';
import { advance } from '../../hub/notifications/scope.ts';
import { slackBody } from '../../hub/notifications/slack.ts';
import { webhookHeaders } from '../../hub/notifications/webhook.ts';
import { authority, issuedBy } from '../support/certificates.ts';
import { startReceiver } from '../support/receiver.ts';

const [BEFORE, CREATED, LATER] = ['2030-01-01T00:00:00Z', '2030-01-02T00:00:00Z', '2030-01-03T00:00:00Z'];
const sha = (digit: string) => digit.repeat(40);
const at = (digit: string) => [{ revision: `main@sha1:${sha(digit)}` }];
const notifierOf = (spec: object, namespace = 'team'): any => ({
  metadata: { namespace, name: 'n', creationTimestamp: CREATED },
  spec: { className: 'default', ...spec },
});
const secretOf = (data: Record<string, string>): any => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 's' },
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
});

/** A Notifier with a clock, over resources in memory. The journal is read back from its text at every look. */
function world(spec: object = {}, namespace = 'team') {
  const notifier = notifierOf({ type: 'Webhook', ...spec }, namespace);
  const receiver = { type: notifier.spec.type, url: new URL('https://api.github.com/'), token: '' };
  const [bundles, clusters, firstSeen] = [new Map(), new Map(), new Map()];
  const cache = (map) => ({ values: () => map.values(), isCurrent: () => self.inSight });
  const fleet = { hubNamespace: 'hub', bundles: cache(bundles), clusters: cache(clusters) };
  const self = {
    bundles,
    now: Date.parse(LATER),
    inSight: true,
    receiving: true,
    journal: emptyJournal('owner'),
    sent: [] as any[],
    remark: undefined as string | undefined,
    bundle(
      key: string,
      state: string,
      { since = LATER, labels = {}, url = 'https://github.com/acme/app', ...status } = {},
    ) {
      const [namespace, name] = key.split('/');
      const conditions = [{ type: 'Ready', message: `it is ${state}`, lastTransitionTime: since }];
      bundles.set(key, {
        metadata: { namespace, name, labels, generation: 1 },
        spec: { className: 'default', sources: [{ git: { url } }] },
        status: { observedGeneration: 1, state, revision: 'r1', conditions, ...status },
      });
      return self;
    },
    cluster(name: string, connected: boolean, reason = 'Silent') {
      const conditions = [{ type: 'Connected', status: connected ? 'True' : 'False', reason, message: 'so it is' }];
      clusters.set(name, { metadata: { namespace: 'hub', name }, status: { conditions } });
    },
    look(afterMs = 1000) {
      self.now += afterMs;
      const step = advance(fleet, { notifier, receiver, journal: self.journal, firstSeen, now: self.now });
      self.journal = parseJournal(JSON.stringify(step.journal))!;
      self.remark = step.remark;
      if (self.receiving) self.sent.push(...self.journal.outbox.splice(0).map((e: any) => e.message ?? e.commitStatus));
      return step.againAt;
    },
    /** Looks whenever the last look asked for it. */
    settle() {
      for (let againAt = self.look(); againAt < Infinity; ) againAt = self.look(againAt - self.now);
    },
    told: () => self.sent.splice(0).map((each) => `${each.name || each.count} ${each.previousState}>${each.state}`),
    statuses: () => self.sent.splice(0).map((each) => `${each.sha[0]} ${each.phase}: ${each.description}`),
  };
  return self;
}

describe('messages', () => {
  test('a change is told once, and passing through Progressing is no change', () => {
    const w = world();
    w.bundle('team/old', 'Ready', { since: BEFORE }).bundle('team/bad', 'Failed', { since: BEFORE });
    w.bundle('team/web', 'Progressing').bundle('other/db', 'Failed').cluster('one', false);
    w.settle();
    expect(w.told()).toEqual(['bad >Failed']);
    for (const state of ['Ready', 'Ready', 'Progressing', 'Ready']) w.bundle('team/web', state).settle();
    expect(w.told()).toEqual(['web >Ready']);
    w.bundle('team/web', 'Ready', { revision: 'r2' }).settle();
    for (const id of ['a', 'a', 'b']) w.bundle('team/web', 'AwaitingApproval', { pendingApproval: { id } }).settle();
    expect(w.told()).toEqual([
      'web Ready>Ready',
      'web Ready>AwaitingApproval',
      'web AwaitingApproval>AwaitingApproval',
    ]);
    const before = w.journal;
    w.look(3_600_000);
    expect(w.journal).toEqual(before);
  });

  test("what becomes Ready in the second of the Notifier's creation is news, unless its first look finds it", () => {
    const w = world();
    w.bundle('team/old', 'Ready', { since: CREATED }).settle();
    w.bundle('team/new', 'Ready', { since: CREATED }).settle();
    expect(w.told()).toEqual(['new >Ready']);
  });

  test('states and the selector choose, and a failure after a recovery is news', () => {
    const w = world({ states: ['Failed'], bundleSelector: { matchLabels: { tier: 'a' } } });
    w.bundle('team/db', 'Failed');
    for (const state of ['Failed', 'Ready', 'Failed']) w.bundle('team/web', state, { labels: { tier: 'a' } }).settle();
    expect(w.told()).toEqual(['web >Failed', 'web Ready>Failed']);
  });

  test('a cache that is out of sight makes the journal forget nothing', () => {
    const w = world();
    w.bundle('team/web', 'Failed').settle();
    w.inSight = false;
    w.bundles.clear();
    w.settle();
    w.inSight = true;
    w.bundle('team/web', 'Failed').settle();
    expect(w.told()).toHaveLength(1);
  });

  test.each(['Failed', 'Unknown'])('ten minutes of flapping to %s make a few messages, and the last is true', (bad) => {
    const w = world();
    for (let second = 0; second < 600; second++)
      w.bundle('team/web', Math.floor(second / 8) % 2 ? bad : 'Ready').look();
    w.bundle('team/web', bad).settle();
    expect(w.sent.length).toBeLessThanOrEqual(12);
    expect(w.sent.at(-1).state).toBe(bad);
  });

  test('1,000 clusters and 300 bundles that fall silent over 20 s make two messages, and so does their return', () => {
    const w = world({}, 'hub');
    w.cluster('new', false, 'AwaitingContact');
    for (let index = 0; index < 300; index++) w.bundle(`team/b${index}`, 'Ready', { since: BEFORE });
    w.settle();
    for (const connected of [false, true]) {
      for (let index = 0; index < 1000; index++) {
        w.cluster(`c${index}`, connected);
        w.bundle(`team/b${index % 300}`, connected ? 'Ready' : 'Unknown');
        if (index % 50 === 0) w.look();
      }
      w.settle();
    }
    expect(w.sent[1]).toMatchObject({
      kind: 'TargetCluster',
      items: expect.arrayContaining([{ namespace: 'hub', name: 'c999' }]),
    });
    expect(w.told()).toEqual(['300 Ready>Unknown', '1000 Ready>Unknown', '300 Unknown>Ready', '1000 Unknown>Ready']);
  });

  test('500 failures in 25 s are all told, most of them in summaries', () => {
    const w = world();
    for (let index = 0; index < 500; index++) {
      w.bundle(`team/b${index}`, 'Failed');
      if (index % 5 === 4) w.look(250);
    }
    w.settle();
    expect(w.sent.length).toBeLessThan(45);
    expect(w.sent.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(500);
  });

  test('the outbox of a dead receiver is bounded, and the present state follows it', () => {
    const w = world();
    w.receiving = false;
    for (let index = 0; index < 300; index++) w.bundle('team/web', 'Ready', { revision: `r${index}` }).look(600_000);
    expect(w.journal.outbox).toHaveLength(MAX_OUTBOX);
    w.receiving = true;
    w.look();
    w.settle();
    expect(w.sent.at(-1).revision).toBe('r299');
  });
});

describe('commit statuses', () => {
  const entry = (revision: string, outcome: string, digit: string) => ({ revision, outcome, sources: at(digit) });
  const rolling = (digit: string, history: any[], canary: number, prod: number, state = 'Updating') => ({
    revision: history[0].revision,
    sources: at(digit),
    history,
    clusters: { selected: 905, ready: canary + prod },
    rollout: {
      stages: [
        { name: 'canary', clusters: 5, ready: canary },
        { name: 'prod', clusters: 900, ready: prod, state },
      ],
    },
  });
  const [going, done] = [[entry('r1', 'InProgress', 'a')], [entry('r1', 'Complete', 'a')]];

  test('one status follows the whole rollout, and its success stays', () => {
    const w = world({ type: 'GitHub' });
    w.bundle('team/web', 'AwaitingApproval', rolling('a', going, 5, 0, 'AwaitingApproval')).settle();
    w.bundle('team/web', 'Progressing', rolling('a', going, 5, 412)).settle();
    w.bundle('team/web', 'Ready', rolling('a', done, 5, 900)).settle();
    w.bundle('team/web', 'Unknown', rolling('a', done, 0, 0)).settle();
    w.bundle('team/web', 'Failed', rolling('b', done, 5, 900)).settle();
    expect(w.statuses()).toEqual([
      'a pending: awaits approval; canary 5 of 5, prod 0 of 900',
      'a pending: canary 5 of 5, prod 412 of 900',
      'a success: canary 5 of 5, prod 900 of 900',
      'b failure: failed; not rolled out',
    ]);
  });

  test('no commit stays pending: not a superseded one, one that shares a revision, nor one of a deleted bundle', () => {
    const w = world({ type: 'GitHub' });
    const second = (outcome) => [entry('r2', outcome, 'b'), entry('r1', 'Superseded', 'a')];
    w.bundle('team/web', 'Progressing', rolling('a', going, 0, 0)).settle();
    w.bundle('team/web', 'Progressing', rolling('b', second('InProgress'), 0, 0)).settle();
    w.bundle('team/web', 'Progressing', rolling('c', second('InProgress'), 0, 0)).settle();
    w.bundle('team/web', 'Ready', rolling('c', second('Complete'), 5, 900)).settle();
    const later = [entry('r4', 'InProgress', 'e'), entry('r3', 'Complete', 'd'), ...second('Complete')];
    w.bundle('team/web', 'Progressing', rolling('e', later, 0, 0)).settle();
    w.bundles.clear();
    w.settle();
    const last = Object.fromEntries(w.sent.map(({ sha, phase }) => [sha[0], phase]));
    expect(last).toEqual({ a: 'superseded', b: 'success', c: 'success', d: 'success', e: 'superseded' });
  });

  test('a commit that was missed is not posted to the repository that the bundle has moved to since', () => {
    const w = world({ type: 'GitHub' });
    w.bundle('team/web', 'Ready', rolling('a', done, 5, 900)).settle();
    const history = [entry('r3', 'Complete', 'c'), entry('r2', 'Complete', 'b'), ...done];
    w.bundle('team/web', 'Ready', { ...rolling('c', history, 5, 900), url: 'https://github.com/acme/new' }).settle();
    expect(w.sent.map(({ repository, sha }) => `${repository} ${sha[0]}`)).toEqual(['acme/app a', 'acme/new c']);
  });

  test('a commit that is rolled out is not called superseded for being read again', () => {
    const w = world({ type: 'GitHub' });
    w.bundle('team/web', 'Progressing', rolling('a', done, 5, 900)).settle();
    w.bundle('team/web', 'Ready', rolling('b', [entry('r2', 'Complete', 'b'), ...done], 5, 900)).settle();
    expect(w.statuses()).toEqual([
      'a pending: not rolled out yet',
      'a success: rolled out',
      'b success: canary 5 of 5, prod 900 of 900',
    ]);
  });

  test('a rollback fails the commit that it left, and not the one that it went back to', () => {
    const w = world({ type: 'GitHub' });
    w.bundle('team/web', 'Ready', rolling('a', done, 5, 900)).settle();
    w.bundle('team/web', 'Ready', rolling('b', [entry('r2', 'Complete', 'b'), ...done], 5, 900)).settle();
    w.statuses();
    for (const [state, history] of [
      ['Progressing', going],
      ['Ready', done],
    ] as const)
      w.bundle('team/web', state, {
        ...rolling('a', [...history, entry('r2', 'Complete', 'b')], 5, 0),
        pinned: true,
      }).settle();
    expect(w.statuses()).toEqual(['b failure: rolled back to r1']);
  });

  test('a rollback that is still being rendered blames no commit', () => {
    const w = world({ type: 'GitHub' });
    const second = entry('r2', 'Complete', 'b');
    w.bundle('team/web', 'Ready', rolling('a', done, 5, 900)).settle();
    w.bundle('team/web', 'Ready', rolling('b', [second, ...done], 5, 900)).settle();
    w.statuses();
    w.bundle('team/web', 'Progressing', { ...rolling('b', [second, ...done], 5, 900), pinned: true }).settle();
    expect(w.statuses()).toEqual([]);
    w.bundle('team/web', 'Ready', { ...rolling('a', [...done, second], 5, 900), pinned: true }).settle();
    expect(w.statuses()).toEqual(['b failure: rolled back to r1']);
  });

  test("a commit that is being rendered has not the last one's counts, and gets the outcome of its own revision", () => {
    const w = world({ type: 'GitHub' });
    w.bundle('team/web', 'Progressing', rolling('b', done, 5, 900)).settle();
    expect(w.statuses()).toEqual(['b pending: not rolled out yet']);
    const second = (outcome) => [entry('r2', outcome, 'b'), ...done];
    w.bundle('team/web', 'Progressing', rolling('c', second('InProgress'), 0, 0)).settle();
    w.bundle('team/web', 'Ready', rolling('c', second('Complete'), 5, 900)).settle();
    expect(w.statuses().filter((each) => each.startsWith('b'))).toEqual(['b success: rolled out']);
  });

  test('a slow rollout stays far below 1,000 statuses, and only the newest waits for a dead receiver', () => {
    const w = world({ type: 'GitHub' });
    for (let ready = 0; ready < 900; ready++)
      w.bundle('team/web', 'Progressing', rolling('a', going, 5, ready)).look(4000);
    expect(w.sent.length).toBeLessThan(60);
    w.receiving = false;
    w.settle();
    w.bundle('team/web', 'Ready', rolling('a', done, 5, 900)).look(0);
    expect(w.journal.outbox).toMatchObject([{ commitStatus: { phase: 'success' } }]);
  });

  test("tenants direct the hub's token only to the repositories that it lists", () => {
    const posted = (spec) => {
      const w = world({ type: 'GitHub', ...spec }, 'hub');
      const urls = {
        'hub/a': 'https://github.com/acme/own',
        'team/b': 'git@github.com:acme/app.git',
        'team/c': 'https://github.com/rival/app',
        'team/d': 'https://example.test/acme/app',
      };
      for (const [key, url] of Object.entries(urls)) w.bundle(key, 'Ready', { ...rolling('a', done, 5, 900), url });
      w.settle();
      expect(w.remark).toMatch(
        /of team\/d: their URLs name no OWNER\/NAME .*team\/c: they are not in spec.repositories$/,
      );
      return w.sent.map(({ repository }) => repository);
    };
    expect(posted({})).toEqual(['acme/own']);
    expect(posted({ repositories: ['ACME/*'] })).toEqual(['acme/own', 'acme/app']);
  });

  test.each([
    ['GitHub', 'https://api.github.com/', 'ssh://git@GitHub.com:22/acme/app.git/', 'acme/app'],
    ['GitHub', 'https://api.github.com/', 'https://github.com.example.test/acme/app', undefined],
    ['GitHub', 'https://api.github.com/', 'https://github.com/acme/app/issues', undefined],
    ['GitHub', 'https://api.github.com/', 'https://github.com/acme/a%2F..%2Fb', undefined],
    ['GitHub', 'https://git.test/api/v3/', 'https://git.test/acme/app', 'acme/app'],
    ['GitLab', 'https://git.test/lab/api/v4/', 'https://git.test/lab/a/b/c.git', 'a/b/c'],
    ['GitLab', 'https://git.test/lab/api/v4/', 'git@git.test:a/b.git', 'a/b'],
  ] as const)('%s at %s takes %s as %s', (type, api, url, repository) => {
    expect(repositoryOf(url, type, new URL(api))).toBe(repository);
  });

  test('a pattern matches the whole path', () => {
    const allows = (pattern) => mayPostTo(notifierOf({ repositories: [pattern] }), 'acme/web-app', 'team');
    expect(['*', 'acme/*-app', 'a*/*b*p', 'acme/web-app'].filter((each) => !allows(each))).toEqual([]);
    expect(['acme', 'acme/web', 'cme/*', 'acme/web-*-app', '*/*/*'].filter(allows)).toEqual([]);
  });
});

describe('attempts', () => {
  const status = (id: string, subject: string): any => ({ id, subject, commitStatus: { repository: subject } });

  test('a refused entry holds up no other, and only it is ever given up', () => {
    const attempts = new Attempts();
    const [a, b] = [status('1', 'acme/a'), status('2', 'acme/b')];
    const [refused, down] = [new DeliveryError('refused', 'no'), new DeliveryError('unavailable', 'down', 90_000)];
    attempts.failed(a, refused, 0, 0);
    expect(attempts.next([a, b], 0)).toEqual({ entry: b, at: 0 });
    expect(attempts.problem).toBe('no, for the status of acme/a');
    attempts.failed(b, down, 0, 0);
    expect(attempts.next([a, b], 0)?.at).toBe(90_000);
    expect([attempts.failed(b, down, 1e9, 0), attempts.failed(a, refused, 1e9, 0)]).toEqual([false, true]);
  });

  test('a status is sent again once an older, unanswered one can no longer land', () => {
    const attempts = new Attempts();
    const newer = status('2', 'acme/a');
    attempts.failed(status('1', 'acme/a'), new DeliveryError('unanswered', 'late'), 0, 0);
    attempts.delivered(newer, 2000, 0);
    const { at } = attempts.next([newer], 2000)!;
    expect(at).toBeGreaterThan(60_000);
    attempts.delivered(newer, at, 0);
    expect(attempts.next([newer], at)).toBeUndefined();
  });
});

describe('receivers', () => {
  const post = poster(undefined, new AbortController().signal, {});
  const message = {
    kind: 'SyncBundle',
    namespace: 'team',
    name: 'web',
    state: 'Failed',
    previousState: 'Ready',
    revision: 'r1',
    message: 'no',
  } as const;
  const entry = { id: 'id', time: LATER, subject: 'team/web', message };
  const commitStatus = {
    repository: 'acme/app',
    sha: sha('a'),
    bundle: { namespace: 'team', name: 'web' },
    phase: 'pending',
    description: 'x'.repeat(300),
  } as const;
  const receiver = (type: string, data: object) =>
    receiverOf(notifierOf({ type, secretRef: { name: 's' } }), secretOf({ token: 't', ...data }), ['*']);

  test('a message that is read back from the journal has the same body', async () => {
    const hook = await startReceiver();
    const [stored] = parseJournal(JSON.stringify({ ...emptyJournal('owner'), outbox: [entry] }))!.outbox;
    for (const each of [entry, stored!]) await deliver(post, receiver('Webhook', { url: hook.url }), each);
    const body = JSON.stringify({ id: 'id', time: LATER, ...message });
    expect(hook.requests.map(({ raw }) => raw)).toEqual([body, body]);
  });

  test('each form of token gives a signature that the library accepts', () => {
    const key = btoa('k'.repeat(24));
    for (const [token, verifier] of [
      [`whsec_${key}`, new Webhook(`whsec_${key}`)],
      [key, new Webhook(key)],
      [key, new Webhook(key, { format: 'raw' })],
      ['plain pässword', new Webhook(Buffer.from('plain pässword'), { format: 'raw' })],
    ] as const)
      expect(verifier.verify('{"a":1}', webhookHeaders('id', '{"a":1}', token))).toEqual({ a: 1 });
  });

  test("in Slack, users' text is no markup and fits a section", () => {
    const body: any = slackBody({ ...message, message: `<!channel> <https://x.test|y> ${'&'.repeat(950)}` }, undefined);
    expect(JSON.stringify(body)).not.toMatch(/[<>]/);
    expect(body).toMatchObject({ mrkdwn: false, blocks: [{ text: { type: 'plain_text' } }] });
    expect(body.blocks[0].text.text.length).toBeLessThanOrEqual(3000);
    expect(body.text).toContain('Bundle team/web is Failed at revision r1 (was Ready)\n&lt;!channel&gt;');
  });

  test.each([
    [{}, undefined, '--source-selector, team=a'],
    [{ url: 'https://ok.test' }, { secret: 'hidden' }, 'none of the keys url, token and ca.crt'],
    [{}, {}, 'no key url'],
    [{}, { url: 'hidden' }, 'not an http or https URL'],
    [{}, { url: 'https://hidden:hidden@ok.test' }, 'must not hold a login'],
    [{}, { url: 'https://hidden.test/hidden' }, '--allowed-hosts'],
    [{}, { url: 'https://ok.test', token: 'whsec_hidden!' }, 'not base64'],
    [{ url: 'https://ok.test/other' }, { url: 'https://ok.test/hidden' }, 'leave out spec.url'],
    [{ type: 'GitHub' }, { token: 'hidden' }, 'api.github.com:443 is not among'],
    [{ type: 'GitLab', url: 'https://ok.test' }, { token: 'hid\nden' }, 'needs a key token'],
  ])('%j with the Secret %j is refused without a quote of it', (spec, data, cause) => {
    const notifier = notifierOf({ type: 'Webhook', secretRef: { name: 's' }, ...spec });
    const attempt = () => receiverOf(notifier, data && secretOf(data), ['ok.test'], 'team=a');
    expect(attempt).toThrow(cause);
    expect(attempt).not.toThrow('hidden');
  });

  test('GitHub and GitLab get what their APIs take', async () => {
    const forge = await startReceiver();
    const link = new URL('https://hub.test/x/');
    const target_url = 'https://hub.test/x/#/bundles/team/web';
    await deliver(
      post,
      receiver('GitHub', { url: `${forge.url}/api/v3` }),
      { id: 'i', time: '', subject: '', commitStatus },
      link,
    );
    expect(forge.requests.pop()).toMatchObject({
      path: `/api/v3/repos/acme/app/statuses/${sha('a')}`,
      headers: { authorization: 'Bearer t', 'user-agent': expect.stringContaining('spokesync') },
      body: {
        state: 'pending',
        context: 'spokesync/team/web',
        description: expect.stringMatching(/^.{140}$/),
        target_url,
      },
    });
    let running = false;
    forge.answer = (response, { body }) => {
      const isRefused = running && body.state === 'running';
      running = body.state === 'running';
      response
        .writeHead(isRefused ? 400 : 201)
        .end(isRefused ? '{"message":"Cannot transition status via :run"}' : '{}');
    };
    for (const _ of [1, 2])
      await deliver(
        post,
        receiver('GitLab', { url: forge.url }),
        { id: 'i', time: '', subject: '', commitStatus },
        link,
      );
    expect(forge.requests.map(({ body }) => body.state)).toEqual(['running', 'running', 'canceled', 'running']);
    expect(forge.requests.pop()).toMatchObject({
      path: `/api/v4/projects/acme%2Fapp/statuses/${sha('a')}`,
      headers: { 'private-token': 't' },
      body: { name: 'spokesync/team/web', description: expect.stringMatching(/^.{255}$/), target_url },
    });
  });

  test.each([
    ['You have exceeded a secondary rate limit.', { kind: 'unavailable', waitMs: 60_000 }],
    ['Resource not accessible by personal access token', { kind: 'refused', waitMs: 0 }],
  ])("GitHub's 403 with %j is %j", async (message, failure) => {
    const forge = await startReceiver();
    forge.answer = (response) => response.writeHead(403).end(JSON.stringify({ message }));
    const status = { id: 'i', time: '', subject: '', commitStatus };
    await expect(deliver(post, receiver('GitHub', { url: forge.url }), status)).rejects.toMatchObject(failure);
  });

  test('a redirect never leaves the origin, and no answer is quoted', async () => {
    const [first, other] = await Promise.all([startReceiver(), startReceiver()]);
    const send = (path) => deliver(post, receiver('Webhook', { url: first.url + path }), entry);
    first.answer = (response, { path }) => {
      if (path === '/here') response.end();
      else if (path === '/busy') response.writeHead(429, 'hidden', { 'retry-after': '30' }).end('hidden');
      else response.writeHead(307, { location: path === '/near' ? '/here' : `${other.url}/hidden` }).end('hidden');
    };
    await send('/near');
    await expect(send('/far')).rejects.toThrow(/^the receiver answered 307 Temporary Redirect; only [\w ']+$/);
    await expect(send('/busy')).rejects.toMatchObject({
      message: 'the receiver answered 429 Too Many Requests',
      waitMs: 30_000,
    });
    expect(other.requests).toEqual([]);
  });

  test("HTTPS_PROXY and the Secret's CA are used", async () => {
    const ca = await authority();
    const target = await startReceiver(await issuedBy(ca, 'hooks.test'));
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url!);
      const upstream = connect(target.port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      socket
        .on('error', () => upstream.destroy())
        .pipe(upstream)
        .on('error', () => socket.destroy())
        .pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const env = { HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as any).port}` };
    const send = (trusted) =>
      deliver(
        poster(trusted, new AbortController().signal, env),
        receiver('Slack', { url: 'https://hooks.test/x' }),
        entry,
      );
    try {
      await expect(send(undefined)).rejects.toThrow(/^cannot reach the receiver: [A-Z_]+$/);
      await send(ca.cert);
    } finally {
      proxy.close();
    }
    expect([tunnels.at(-1), target.requests.length]).toEqual(['hooks.test:443', 1]);
  });
});
