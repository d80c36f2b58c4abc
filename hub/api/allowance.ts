import type { FastifyReply } from 'fastify';
import { HttpProblem } from './problems.ts';

/** Bounds what open requests may hold at once. One caller gets at most half, so it cannot shut the others out. */
export class Allowance {
  used = 0;
  readonly #what: string;
  readonly #capacity: number;
  readonly #byCaller = new Map<string, number>();

  constructor(what: string, capacity: number) {
    this.#what = what;
    this.#capacity = capacity;
  }

  /** Holds `amount` until the reply ends, or refuses the request. */
  take({ request, raw }: FastifyReply, amount = 1): void {
    const { name } = request.caller;
    if (this.used + amount > this.#capacity || (this.#byCaller.get(name) ?? 0) + amount > this.#capacity / 2) {
      throw new HttpProblem(429, `too many ${this.#what} at once; ask again`);
    }
    // A caller that has already hung up would never give it back.
    if (raw.destroyed) return;
    this.#add(name, amount);
    raw.once('close', () => this.#add(name, -amount));
  }

  #add(name: string, amount: number): void {
    const held = (this.#byCaller.get(name) ?? 0) + amount;
    this.used += amount;
    if (held > 0) this.#byCaller.set(name, held);
    else this.#byCaller.delete(name);
  }
}
