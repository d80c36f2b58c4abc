import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { NewerFormat } from '../formats.ts';

/** Figures of the transport, the same on the hub and the agent. A batch counts as one request. */
export class TransportMetrics {
  readonly up: Gauge;
  readonly #requests: Counter<'operation' | 'result'>;
  readonly #duration: Histogram<'operation'>;
  readonly #refused: Counter<'reason'>;

  constructor(registry: Registry) {
    const registers = [registry];
    this.up = new Gauge({ name: 'spokesync_redis_up', help: 'Whether Redis is usable.', registers });
    this.#requests = new Counter({
      name: 'spokesync_redis_requests_total',
      help: 'Requests to Redis; a batch counts once.',
      labelNames: ['operation', 'result'],
      registers,
    });
    this.#duration = new Histogram({
      name: 'spokesync_redis_request_duration_seconds',
      help: 'Time that requests to Redis took.',
      labelNames: ['operation'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
      registers,
    });
    this.#refused = new Counter({
      name: 'spokesync_messages_refused_total',
      help: 'Messages from Redis that were refused.',
      labelNames: ['reason'],
      registers,
    });
  }

  async timed<T>(operation: string, request: Promise<T>): Promise<T> {
    const start = performance.now();
    let result = 'error';
    try {
      const answer = await request;
      result = 'success';
      return answer;
    } finally {
      this.#requests.inc({ operation, result });
      this.#duration.observe({ operation }, (performance.now() - start) / 1000);
    }
  }

  refused(cause: 'replayed' | 'identity' | Error): void {
    const reason = typeof cause === 'string' ? cause : cause instanceof NewerFormat ? 'newer_format' : 'unreadable';
    this.#refused.inc({ reason });
  }
}
