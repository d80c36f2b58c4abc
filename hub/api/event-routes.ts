import type { OutgoingHttpHeaders } from 'node:http';
import { Gauge } from 'prom-client';
import * as z from 'zod';
import { sleep } from '../../shared/runtime/timers.ts';
import type { FleetChange, FleetView } from '../status/fleet-view.ts';
import { type Scope, sees } from '../status/view-scope.ts';
import { ACCESS_TTL_MS } from './access.ts';
import { Allowance } from './allowance.ts';
import { type App, type RouteContext, requestedScope, requireReady } from './context.ts';
import { EventStream } from './event-stream.ts';
import { fleetFilters } from './parameters.ts';
import { HttpProblem } from './problems.ts';
import { answers } from './responses.ts';

const MAX_STREAMS = 1024;
const RECHECK_MS = ACCESS_TTL_MS / 2;

function isVisible(view: FleetView, scope: Scope, cluster: string | undefined, change: FleetChange): boolean {
  if (change.type !== 'bundle' && cluster !== undefined && change.cluster !== cluster) return false;
  if (change.type === 'cluster') return scope.allClusters || view.cluster(scope, change.cluster) !== undefined;
  if (!sees(scope, change.namespace)) return false;
  if (change.type === 'placement' || cluster === undefined || !change.value) return true;
  return view.placement(`${change.namespace}/${change.name}`, cluster) !== undefined;
}

function dataOf(view: FleetView, scope: Scope, change: FleetChange): unknown {
  if (change.type === 'cluster') {
    return (change.value && view.cluster(scope, change.cluster)) ?? { name: change.cluster, deleted: true };
  }
  const { type: _type, value, ...names } = change;
  return { ...names, ...(value ?? { deleted: true }), history: undefined };
}

export function eventRoutes(app: App, { view, backend, registry, authenticate, stopping }: RouteContext): void {
  const streams = new Allowance('event streams', MAX_STREAMS);
  new Gauge({
    name: 'spokesync_api_event_streams',
    help: 'Open streams of server-sent events.',
    registers: [registry],
    collect() {
      this.set(streams.used);
    },
  });

  app.get(
    '/events',
    {
      exposeHeadRoute: false,
      schema: {
        operationId: 'streamEvents',
        querystring: z.strictObject(fleetFilters),
        response: answers(
          'Events named bundle, placement and cluster, with the new value as JSON. After resync, read again.',
          z.string(),
          'text/event-stream',
        ),
      },
    },
    async ({ caller, query, headers }, reply) => {
      let scope = await requestedScope(caller, query.namespace);
      streams.take(reply);
      const { raw } = reply.hijack();
      raw.writeHead(200, {
        ...(reply.getHeaders() as OutgoingHttpHeaders),
        'content-type': 'text/event-stream',
        'cache-control': 'no-store',
        'x-accel-buffering': 'no',
      });
      const stream = new EventStream(raw);
      stream.keepAlive();

      let wake = new AbortController();
      const wakeUp = () => wake.abort();
      let asked = new Set(view.namespaces());
      const unsubscribe = view.onChange((change) => {
        if (isVisible(view, scope, query.cluster, change)) stream.send(change.type, () => dataOf(view, scope, change));
        else if (change.type === 'bundle' && !asked.has(change.namespace)) wakeUp();
      });
      raw.once('close', wakeUp);
      stopping.addEventListener('abort', wakeUp);
      try {
        while (!raw.destroyed && !stopping.aborted) {
          await sleep(RECHECK_MS, wake.signal);
          wake = new AbortController();
          asked = new Set(view.namespaces());
          const before = scope;
          scope = await requestedScope(await authenticate(headers.authorization), query.namespace);
          requireReady(backend);
          if (scope.id !== before.id) announceScope(stream, view, before, scope, query.cluster);
          else stream.keepAlive();
        }
      } catch (error) {
        // The stream ends, and the reader meets the same problem when it connects again.
        if (!(error instanceof HttpProblem)) throw error;
      } finally {
        unsubscribe();
        stopping.removeEventListener('abort', wakeUp);
        // A reader that has stalled would keep what is unsent for ever.
        if (raw.writableLength > 0) raw.destroy();
        else raw.end();
      }
    },
  );
}

/** The first bundles of a namespace appear before the caller's right to it is known, so their events are made up for. */
function announceScope(stream: EventStream, view: FleetView, before: Scope, scope: Scope, cluster?: string): void {
  stream.resync();
  for (const value of view.bundles(scope, { after: '', limit: Infinity, cluster })) {
    const { namespace, name } = value;
    if (sees(before, namespace)) continue;
    stream.send('bundle', () => dataOf(view, scope, { type: 'bundle', namespace, name, value }));
  }
}
