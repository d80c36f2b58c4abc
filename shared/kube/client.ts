import type { Readable } from 'node:stream';
import { MIB } from '../bytes.ts';
import type { KubeObject, ObjectMeta } from '../objects.ts';
import { FIELD_MANAGER } from '../resources/names.ts';
import type { Connection } from './connection.ts';
import type { UserConfig } from './context.ts';
import { isMissingObject } from './errors.ts';
import type { Kind } from './kinds.ts';
import { type Address, collectionPath, objectPath, type Query, withQuery } from './paths.ts';
import { type Call, type Headers, Transport, type TransportOptions } from './transport.ts';

interface CallOptions {
  signal?: AbortSignal;
  /** The deadline of each attempt. */
  timeoutMs?: number;
  dryRun?: boolean;
  subresource?: string;
  fieldManager?: string;
  /** The answer holds only `apiVersion`, `kind` and `metadata`. */
  metadataOnly?: boolean;
}

interface ApplyOptions extends CallOptions {
  force?: boolean;
  /**
   * Spares the server a second parse of the body, which only looks for duplicate keys to warn of. An apply refuses
   * unknown fields either way.
   */
  parseOnce?: boolean;
}

interface DeleteOptions extends CallOptions {
  uid?: string;
  resourceVersion?: string;
}

export interface ListOptions extends Pick<CallOptions, 'signal' | 'timeoutMs' | 'metadataOnly'> {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

interface Page<T> {
  items: T[];
  /** The same for every page of one list. */
  resourceVersion: string;
}

/**
 * An object may hold over 1 MiB, and a page is in memory several times over while it is parsed. So a page is sized by
 * the bytes of the one before, and one that turns out too large is dropped and asked for again at the smallest size.
 */
const PAGE = { fewestItems: 16, mostItems: 500, aimBytes: 4 * MIB, maxBytes: 16 * MIB };

const itemsPerPage = (bytesEach: number) =>
  Math.min(PAGE.mostItems, Math.max(PAGE.fewestItems, Math.floor(PAGE.aimBytes / bytesEach)));

/** The second member lets literals carry further fields; the first admits interfaces that declare theirs. */
type Manifest<Meta> = { metadata: Meta } | { metadata: Meta; [field: string]: unknown };

interface ClientOptions extends TransportOptions {
  /** A watch that has died is noticed within twice this time. */
  syncPeriod?: number;
}

/** What makes one client differ from another on the same pool. */
interface View {
  transport: Transport;
  syncPeriod: number;
  impersonation: Headers;
  unthrottled?: boolean;
  check?: () => void;
}

const DEFAULT_SYNC_PERIOD_MS = 60_000;
const JSON_TYPE = 'application/json';
/** The server reads an apply as YAML, which refuses these characters or folds them as line breaks unless escaped. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Reads and writes objects as raw JSON, so no field is lost and no name is changed. */
export class KubeClient {
  readonly connection: Connection;
  readonly #view: View;

  constructor(connection: Connection, options: ClientOptions = {}, view?: View) {
    this.connection = connection;
    this.#view = view ?? {
      transport: new Transport(connection, options),
      syncPeriod: options.syncPeriod ?? DEFAULT_SYNC_PERIOD_MS,
      impersonation: impersonationHeaders(connection.context.user),
    };
  }

  get syncPeriod(): number {
    return this.#view.syncPeriod;
  }

  async get<T = KubeObject>(kind: Kind, address: Address, options: CallOptions = {}): Promise<T> {
    const path = objectPath(kind, address, options.subresource);
    return this.#object<T>(kind, options, { verb: 'get', method: 'GET', path, headers: {} });
  }

  /** Undefined only when the server says that this object is missing. A resource that is not served throws. */
  async find<T = KubeObject>(kind: Kind, address: Address, options?: CallOptions): Promise<T | undefined> {
    return this.get<T>(kind, address, options).catch(ignoreMissing);
  }

  /** The whole list, or an error. */
  async list<T = KubeObject>(kind: Kind, options?: ListOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(kind, options)) for (const item of page.items) items.push(item);
    return items;
  }

  /** One consistent list, page by page. */
  async *pages<T = KubeObject>(kind: Kind, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    const { namespace, labelSelector, fieldSelector, metadataOnly, signal, timeoutMs } = options;
    const headers = {
      accept: metadataOnly ? acceptOnly('PartialObjectMetadataList') : JSON_TYPE,
      // The server compresses only answers above 128 KiB, so small lists cost nothing.
      'accept-encoding': this.connection.context.cluster.disableCompression ? undefined : 'gzip',
    };
    let limit = PAGE.mostItems;
    let next: string | undefined;
    for (;;) {
      const path = withQuery(collectionPath(kind, namespace), { labelSelector, fieldSelector, limit, continue: next });
      const call = this.#prepare({ verb: 'list', method: 'GET', path, headers, signal, timeoutMs });
      const page = await this.#view.transport.boundedJson(call, limit > PAGE.fewestItems ? PAGE.maxBytes : Infinity);
      limit = page ? itemsPerPage(page.bytes / limit) : PAGE.fewestItems;
      if (!page) continue;
      const { items, metadata } = page.value as {
        items?: KubeObject[] | null;
        metadata?: { resourceVersion?: string; continue?: string };
      };
      // An answer that is no list must never pass for an empty one.
      if (items === undefined || !metadata) throw new Error(`the answer to a list of ${kind.plural} is not a list`);
      next = metadata.continue;
      yield {
        items: (items ?? []).map((item) => withKind(kind, item) as T),
        resourceVersion: metadata.resourceVersion ?? '',
      };
      if (!next) return;
    }
  }

  /** The raw stream of a watch; `watch` in watch.ts reads it. */
  async openWatch(kind: Kind, options: ListOptions, query: Query): Promise<Readable> {
    const { namespace, labelSelector, fieldSelector, metadataOnly, signal, timeoutMs } = options;
    const path = withQuery(collectionPath(kind, namespace), { watch: true, labelSelector, fieldSelector, ...query });
    const headers = { accept: metadataOnly ? acceptOnly('PartialObjectMetadata') : JSON_TYPE };
    return this.#view.transport.stream(
      this.#prepare({ verb: 'watch', method: 'GET', path, headers, signal, timeoutMs }),
    );
  }

  /** Says that a stream has stalled, as the pool's other connections then may have. */
  suspectConnections(): void {
    this.#view.transport.suspectConnections();
  }

  async create<T = KubeObject>(
    kind: Kind,
    object: Manifest<Partial<ObjectMeta> & { generateName?: string }>,
    options: CallOptions = {},
  ): Promise<T> {
    const { namespace, name = '' } = object.metadata;
    const path = options.subresource
      ? objectPath(kind, { namespace, name }, options.subresource)
      : collectionPath(kind, namespace);
    return this.#object<T>(kind, options, write('create', 'POST', path, JSON_TYPE, JSON.stringify(object), options));
  }

  async replace<T = KubeObject>(kind: Kind, object: Manifest<ObjectMeta>, options: CallOptions = {}): Promise<T> {
    const path = objectPath(kind, object.metadata, options.subresource);
    return this.#object<T>(kind, options, write('update', 'PUT', path, JSON_TYPE, JSON.stringify(object), options));
  }

  /** Server-side apply. It takes over conflicting fields unless `force` is false. */
  async apply<T = KubeObject>(kind: Kind, object: Manifest<ObjectMeta>, options: ApplyOptions = {}): Promise<T> {
    const path = objectPath(kind, object.metadata, options.subresource);
    const body = JSON.stringify(object).replace(
      UNSAFE_IN_YAML,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
    const query = { force: options.force ?? true, fieldValidation: options.parseOnce ? 'Ignore' : undefined };
    return this.#object<T>(
      kind,
      options,
      write('apply', 'PATCH', path, 'application/apply-patch+yaml', body, options, query),
    );
  }

  mergePatch<T = KubeObject>(kind: Kind, address: Address, patch: unknown, options?: CallOptions): Promise<T> {
    return this.#patch<T>(kind, address, 'application/merge-patch+json', patch, options);
  }

  jsonPatch<T = KubeObject>(kind: Kind, address: Address, operations: unknown[], options?: CallOptions): Promise<T> {
    return this.#patch<T>(kind, address, 'application/json-patch+json', operations, options);
  }

  /** Returns the object if it is still terminating. A missing object is no error. */
  async delete(kind: Kind, address: Address, options: DeleteOptions = {}): Promise<KubeObject | undefined> {
    const { uid, resourceVersion, dryRun } = options;
    // With a body, the server ignores options in the query, dryRun among them.
    const body = JSON.stringify({
      propagationPolicy: 'Background',
      preconditions: uid || resourceVersion ? { uid, resourceVersion } : undefined,
      dryRun: dryRun ? ['All'] : undefined,
    });
    const headers = { 'content-type': JSON_TYPE };
    const call = { verb: 'delete', method: 'DELETE', path: objectPath(kind, address), headers, body };
    const answer = await this.#object<KubeObject>(kind, options, call).catch(ignoreMissing);
    return answer && isTerminating(answer) ? answer : undefined;
  }

  /** For paths that are no object's, such as /version. */
  async request<T = unknown>(
    method: string,
    path: string,
    {
      body,
      query,
      accept = JSON_TYPE,
      signal,
      timeoutMs,
    }: { body?: unknown; query?: Query; accept?: string } & Pick<CallOptions, 'signal' | 'timeoutMs'> = {},
  ): Promise<T> {
    const call = this.#prepare({
      verb: method === 'POST' ? 'create' : method.toLowerCase(),
      method,
      path: withQuery(path, query),
      headers: { accept, 'content-type': body === undefined ? undefined : JSON_TYPE },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
      timeoutMs,
    });
    return (await this.#view.transport.json(call)) as T;
  }

  /** The same pool, with the rights of a service account. */
  impersonating({ namespace, name }: { namespace: string; name: string }): KubeClient {
    return this.#with({
      impersonation: impersonationHeaders({ impersonateUser: `system:serviceaccount:${namespace}:${name}` }),
    });
  }

  /** The same pool. `check` runs right before every attempt of a write, and throws to stop it. */
  guardedBy(check: () => void): KubeClient {
    const earlier = this.#view.check;
    return this.#with({
      check: () => {
        earlier?.();
        check();
      },
    });
  }

  /** The same pool, outside the rate limit: a Lease renewal must not queue behind a large apply. */
  unthrottled(): KubeClient {
    return this.#with({ unthrottled: true });
  }

  /** Ends every request of this pool, also those of the clients derived from it. */
  close(): Promise<void> {
    return this.#view.transport.close();
  }

  #with(changes: Partial<View>): KubeClient {
    return new KubeClient(this.connection, {}, { ...this.#view, ...changes });
  }

  async #patch<T>(kind: Kind, address: Address, type: string, patch: unknown, options: CallOptions = {}): Promise<T> {
    const path = objectPath(kind, address, options.subresource);
    return this.#object<T>(kind, options, write('patch', 'PATCH', path, type, JSON.stringify(patch), options));
  }

  async #object<T>(kind: Kind, { metadataOnly, signal, timeoutMs }: CallOptions, call: Call): Promise<T> {
    const headers = { ...call.headers, accept: metadataOnly ? acceptOnly('PartialObjectMetadata') : JSON_TYPE };
    const answer = await this.#view.transport.json(this.#prepare({ ...call, headers, signal, timeoutMs }));
    return (metadataOnly ? withKind(kind, answer as KubeObject) : answer) as T;
  }

  #prepare(call: Call): Call {
    const { impersonation, unthrottled, check } = this.#view;
    const headers = { ...call.headers, ...impersonation };
    return { ...call, headers, unthrottled, check: call.method === 'GET' ? undefined : check };
  }
}

/** Items of lists name no kind, and metadata-only answers name PartialObjectMetadata. */
export function withKind(kind: Kind, object: KubeObject): KubeObject {
  object.apiVersion = kind.apiVersion;
  object.kind = kind.kind;
  return object;
}

function write(
  verb: string,
  method: string,
  path: string,
  type: string,
  body: string,
  options: CallOptions,
  query?: Query,
): Call {
  const { fieldManager = FIELD_MANAGER, dryRun } = options;
  const fullPath = withQuery(path, { fieldManager, dryRun: dryRun ? 'All' : undefined, ...query });
  return { verb, method, path: fullPath, headers: { 'content-type': type }, body };
}

function acceptOnly(shape: string): string {
  return `${JSON_TYPE};as=${shape};g=meta.k8s.io;v=v1,${JSON_TYPE}`;
}

function ignoreMissing(error: unknown): undefined {
  if (!isMissingObject(error)) throw error;
  return undefined;
}

/** Some kinds answer a delete with the object even though it is gone. */
function isTerminating(answer: KubeObject): boolean {
  const metadata: (ObjectMeta & { deletionGracePeriodSeconds?: number }) | undefined = answer.metadata;
  if (!metadata?.deletionTimestamp) return false;
  return Boolean(metadata.finalizers?.length) || metadata.deletionGracePeriodSeconds !== 0;
}

function impersonationHeaders(user: Partial<UserConfig>): Headers {
  const extra = Object.entries(user.impersonateExtra ?? {});
  return {
    'impersonate-user': user.impersonateUser || undefined,
    'impersonate-uid': user.impersonateUid || undefined,
    'impersonate-group': user.impersonateGroups ?? undefined,
    ...Object.fromEntries(extra.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values])),
  };
}
