/** Tasks in one lane run in order; lanes run side by side. */
export class Lanes {
  readonly #tails = new Map<string, Promise<unknown>>();

  add(lane: string, task: () => Promise<unknown>): void {
    const tail = (this.#tails.get(lane) ?? Promise.resolve()).then(task);
    // A failure ends its lane, and is thrown by `finished`.
    tail.catch(() => undefined);
    this.#tails.set(lane, tail);
  }

  async finished(): Promise<void> {
    await Promise.all(this.#tails.values());
  }
}
