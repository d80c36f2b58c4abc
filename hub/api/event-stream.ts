import type { Writable } from 'node:stream';

const MAX_UNSENT_BYTES = 256 << 10;

/**
 * Server-sent events with a bounded buffer. A reader that falls behind loses events, and is told so by one `resync`
 * once it has caught up.
 */
export class EventStream {
  readonly #output: Writable;
  #behind = false;

  constructor(output: Writable) {
    this.#output = output;
    output.on('drain', () => {
      if (this.#behind) this.resync();
    });
  }

  /** `data` is not called for an event that is dropped. */
  send(event: string, data: () => unknown): void {
    // JSON has no raw line breaks, so no text in it can start a field of its own.
    if (this.#hasRoom()) this.#output.write(`event: ${event}\ndata: ${JSON.stringify(data())}\n\n`);
  }

  /** Asks the reader to read again whatever it shows. */
  resync(): void {
    this.#behind = false;
    this.send('resync', () => ({}));
  }

  keepAlive(): void {
    if (this.#hasRoom()) this.#output.write(': alive\n\n');
  }

  #hasRoom(): boolean {
    this.#behind ||= this.#output.writableLength > MAX_UNSENT_BYTES;
    return !this.#behind && this.#output.writable;
  }
}
