import type { Writable } from 'node:stream';
import pLimit from 'p-limit';
import type { WebSocket } from 'ws';
import { MIB } from '../bytes.ts';
import { UserError } from '../errors.ts';
import { ProtocolError } from './frames.ts';
import { Multiplexer } from './multiplexer.ts';
import { joinWrites } from './packets.ts';
import {
  type AnswerOf,
  decodeAnswer,
  encodeMessage,
  KEEP_ALIVE_MS,
  MAX_OPEN_REQUESTS,
  type Operation,
  type RequestOf,
  SILENCE_MS,
} from './protocol.ts';

/** Whatever is in between must not be able to exhaust the agent's memory. */
const MAX_PARTIAL_BYTES = 32 * MIB;

interface ClientEvents {
  /** Called once, unless `close` came first. */
  onLost(error: unknown): void;
  onProgress?(): void;
}

/** The asking end of a connection to a gateway. Requests wait for the socket to open, and reject when it ends. */
export class GatewayClient {
  readonly #socket: WebSocket;
  readonly #events: ClientEvents;
  readonly #multiplexer: Multiplexer;
  readonly #opened = Promise.withResolvers<void>();
  readonly #waiting = new Map<number, PromiseWithResolvers<Buffer>>();
  readonly #inTurn = pLimit(MAX_OPEN_REQUESTS);
  readonly #silence: NodeJS.Timeout;
  #keepAlive: NodeJS.Timeout | undefined;
  #lastId = 0;
  #ended: { error: unknown } | undefined;

  constructor(socket: WebSocket, events: ClientEvents) {
    this.#socket = socket;
    this.#events = events;
    let stream: Writable | undefined;
    socket.once('upgrade', (response) => {
      stream = response.socket;
    });
    this.#multiplexer = new Multiplexer({
      write: (frame) => {
        this.#keepAlive?.refresh();
        if (stream) joinWrites(stream);
        socket.send(frame);
      },
      onMessage: (id, message) => {
        events.onProgress?.();
        this.#waiting.get(id)?.resolve(message);
      },
      onProgress: () => events.onProgress?.(),
    });
    this.#silence = setTimeout(() => this.#lose(new UserError('the gateway does not answer')), SILENCE_MS);
    socket.on('open', () => {
      this.#keepAlive = setInterval(() => this.#multiplexer.acknowledge(), KEEP_ALIVE_MS);
      this.#opened.resolve();
    });
    socket.on('message', (frame: Buffer) => this.#receive(frame));
    socket.on('error', (error) => this.#lose(error));
    socket.on('close', (_, reason) => {
      const why = reason.length > 0 ? `the gateway closed the connection: ${reason.toString()}` : undefined;
      this.#lose(new UserError(why ?? 'the connection to the gateway was lost'));
    });
  }

  ask<Op extends Operation>(op: Op, request: RequestOf<Op>): Promise<AnswerOf<Op> & { parts: Buffer[] }> {
    return this.#inTurn(async () => {
      await this.#opened.promise;
      if (this.#ended) throw this.#ended.error;
      const id = (this.#lastId = (this.#lastId + 1) >>> 0);
      const answer = Promise.withResolvers<Buffer>();
      this.#waiting.set(id, answer);
      this.#multiplexer.send(id, encodeMessage({ ...(request as object), op }));
      return decodeAnswer(op, await answer.promise.finally(() => this.#waiting.delete(id)));
    });
  }

  close(error: unknown = new UserError('the connection to the gateway is closed')): void {
    if (this.#ended) return;
    this.#ended = { error };
    clearTimeout(this.#silence);
    clearInterval(this.#keepAlive);
    this.#socket.terminate();
    this.#multiplexer.clear();
    this.#opened.resolve();
    for (const { reject } of this.#waiting.values()) reject(error);
  }

  #receive(frame: Buffer): void {
    if (this.#ended) return;
    this.#silence.refresh();
    try {
      this.#multiplexer.receive(frame);
      if (this.#multiplexer.partialBytes > MAX_PARTIAL_BYTES) throw new ProtocolError('its answers are too large');
    } catch (cause) {
      this.#lose(new UserError('the gateway broke the protocol', { cause }));
    }
  }

  #lose(error: unknown): void {
    if (this.#ended) return;
    this.close(error);
    this.#events.onLost(error);
  }
}
