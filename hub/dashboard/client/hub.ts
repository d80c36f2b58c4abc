import type { Page, Problem } from '../../../shared/api/answers.ts';
import { allPages, paths } from '../../../shared/api/paths.ts';

export type Link = 'connecting' | 'live' | 'starting' | 'disconnected' | 'signed-out';

export class Refused extends Error {
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

const TOKEN_KEY = 'spokesync-token';
const RETRY_MS = 1500;
/** The hub writes to the stream every few seconds, so this much silence is a dead connection. */
const SILENCE_MS = 20_000;

/** The page's connection to the hub. The token lives as long as the tab, and never in a URL. */
class Hub extends EventTarget {
  link: Link = 'connecting';
  /** Why the link is not live. */
  detail = '';
  token = sessionStorage.getItem(TOKEN_KEY);
  #following = new AbortController();

  async get<T>(path: string, signal: AbortSignal): Promise<T> {
    return (await this.#fetch(path, AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]))).json() as Promise<T>;
  }

  list<Item>(path: string, signal: AbortSignal): Promise<Item[]> {
    return allPages((page) => this.get<Page<Item>>(page, signal), path);
  }

  /** Null signs out. */
  useToken(token: string | null): void {
    this.#keepToken(token);
    this.#setLink('connecting');
    this.follow();
  }

  /** A hidden tab lets go of its stream: browsers allow only six connections to one host. */
  follow(): void {
    this.#following.abort();
    this.#following = new AbortController();
    if (!document.hidden) void this.#follow(this.#following.signal);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const failure = await this.#readEvents(signal).catch((error: unknown) => error);
      if (signal.aborted) return;
      if (failure instanceof Refused && failure.status === 401) {
        const detail = this.token ? failure.message : '';
        this.#keepToken(null);
        return this.#setLink('signed-out', detail);
      }
      if (failure instanceof Refused)
        this.#setLink(failure.status === 503 ? 'starting' : 'disconnected', failure.message);
      else this.#setLink('disconnected');
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** Events only say when to read again, so a lost one does no lasting harm. */
  async #readEvents(signal: AbortSignal): Promise<void> {
    const silence = new AbortController();
    const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      const reader = (await this.#fetch(paths.events, AbortSignal.any([signal, silence.signal]))).body?.getReader();
      this.#setLink('live');
      this.dispatchEvent(new Event('change'));
      const decoder = new TextDecoder();
      for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
        clearTimeout(watchdog);
        watchdog = watch();
        if (/^[^:\n]/m.test(decoder.decode(chunk.value))) this.dispatchEvent(new Event('change'));
      }
    } finally {
      clearTimeout(watchdog);
    }
  }

  async #fetch(path: string, signal: AbortSignal): Promise<Response> {
    const response = await fetch(path, {
      signal,
      headers: this.token ? { authorization: `Bearer ${this.token}` } : {},
    });
    if (response.ok) return response;
    const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
    throw new Refused(response.status, problem.detail ?? `the hub answered with HTTP ${response.status}`);
  }

  #keepToken(token: string | null): void {
    this.token = token;
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
    else sessionStorage.removeItem(TOKEN_KEY);
  }

  #setLink(link: Link, detail = ''): void {
    this.link = link;
    this.detail = detail;
    this.dispatchEvent(new Event('link'));
  }
}

export const hub = new Hub();
