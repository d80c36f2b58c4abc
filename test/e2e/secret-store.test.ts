import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { DamagedDocument, SecretStore } from '../../shared/kube/secret-store.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { eventually, KINDS, planes } from '../support/index.ts';

const plane = planes.two;
/** Two parts, even when compressed. */
const large = () => randomBytes(1_000_000).toString('base64');

async function setUp() {
  const [proxy, namespace] = await Promise.all([startApiProxy(plane), plane.createNamespace()]);
  const open = (options = {}) => new SecretStore({ client: proxy.client, namespace, role: 'test', ...options });
  const store = open();
  const secrets = (labelSelector?: string) => plane.client.list(KINDS.secret, { namespace, labelSelector });
  const head = async () => (await secrets(store.headSelector))[0];
  return { proxy, store, open, secrets, head };
}

describe.concurrent('a Secret store', () => {
  test('keeps documents under any id, with one request for a small one', async () => {
    const { proxy, store, open } = await setUp();
    const id = 'Team A/wëb ..';
    await store.save('other', '');
    proxy.requests.length = 0;
    await store.save(id, 'first');
    const version = await store.save(id, 'sécond');
    expect(proxy.requests).toHaveLength(2);
    expect(await open().loadAll()).toContainEqual({ id, text: 'sécond', version });
    await open().save(id, 'third');
    expect((await store.load(id))?.text).toBe('third');
    expect(await open({ role: 'another' }).ids()).toEqual([]);
    await open().remove(id);
    expect([await store.load(id), await store.ids()]).toEqual([undefined, ['other']]);
    await store.save(id, 'back');
    expect((await store.load(id))?.text).toBe('back');
  });

  test('refuses a save whose expected version does not hold, and leaves no parts', async () => {
    const { store, secrets } = await setUp();
    const conflict = { status: 409 };
    const first = await store.save('a', '1', { expectVersion: null });
    await expect(store.save('a', 'x', { expectVersion: null })).rejects.toMatchObject(conflict);
    const second = await store.save('a', '2', { expectVersion: first });
    await expect(store.save('a', large(), { expectVersion: first })).rejects.toMatchObject(conflict);
    expect([(await store.load('a'))?.text, (await secrets()).length]).toEqual(['2', 1]);
    await store.remove('a');
    await expect(store.save('a', 'x', { expectVersion: second })).rejects.toMatchObject(conflict);
  });

  test('splits a large document, and removes the parts that it no longer needs', async () => {
    const { store, open, secrets, head } = await setUp();
    await store.save('a', large());
    const oldHead = await head();
    const text = large();
    const version = await open().save('a', text);
    expect(await secrets()).toHaveLength(3);
    expect(await store.open(oldHead)).toEqual({ id: 'a', text, version });
    await store.save('a', 'small');
    expect(await secrets()).toHaveLength(1);
    await store.save('a', text);
    await open().remove('a');
    expect(await secrets()).toEqual([]);
  });

  test('keeps the old document when a save stops half way, and sweeps up later', async () => {
    const { proxy, store, open, secrets } = await setUp();
    const text = large();
    await store.save('a', text);
    proxy.intercept = ({ method }, response) => method === 'PUT' && response.destroy();
    await expect(store.save('a', large())).rejects.toThrow('failed');
    proxy.intercept = undefined;
    await open().save('b', '');
    expect(await secrets()).toHaveLength(6);
    await eventually(async () => {
      await open({ abandonedAfterMs: 0 }).save('b', '');
      expect(await secrets()).toHaveLength(4);
    });
    expect((await store.load('a'))?.text === text).toBe(true);
  });

  test('tells damage from an API error', async () => {
    const { proxy, store, secrets, head } = await setUp();
    await store.save('a', 'text');
    await plane.client.mergePatch(KINDS.secret, (await head()).metadata, { data: { 'content.gz': 'AAAA' } });
    await expect(store.load('a')).rejects.toThrow(DamagedDocument);
    await store.save('a', large());
    const [part] = await secrets('spokesync.dev/part-of');
    proxy.intercept = ({ url }, response) => url.endsWith(part.metadata.name) && response.writeHead(500).end();
    await expect(store.loadAll()).rejects.toMatchObject({ status: 500 });
    proxy.intercept = undefined;
    await plane.client.delete(KINDS.secret, part.metadata);
    expect(await store.loadAll()).toMatchObject([{ id: 'a', damage: expect.stringContaining('is missing') }]);
  });

  test('neither reads nor replaces a document of a newer format', async () => {
    const { store, open, head } = await setUp();
    await store.save('a', 'text');
    const patch = { metadata: { annotations: { 'spokesync.dev/format': '2' } } };
    const newer = await plane.client.mergePatch(KINDS.secret, (await head()).metadata, patch);
    await expect(store.load('a')).rejects.toThrow('newer than this version reads');
    for (const writer of [store, open()]) await expect(writer.save('a', 'x')).rejects.toThrow(DamagedDocument);
    expect(await head()).toEqual(newer);
  });
});
