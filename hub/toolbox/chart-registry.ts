import * as z from 'zod';
import { isLoopback } from '../../shared/api/loopback.ts';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import type { ChartRef, Remote, Resolution } from './remotes.ts';
import { chooseVersion } from './versions.ts';
import { type Answer, refusal, shown, type Web } from './web.ts';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const REPOSITORY = /^[a-z0-9][a-z0-9._-]*(\/[a-z0-9][a-z0-9._-]*)*$/;
const EXACT_VERSION = /^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/;
const MAX_PAGES = 100;
const MAX_JSON_BYTES = 4 * MIB;

const tagList = z.object({ tags: z.array(z.string()).nullish() });
const tokenAnswer = z.object({ token: z.string().optional(), access_token: z.string().optional() });
const manifest = z.object({
  layers: z.array(z.object({ mediaType: z.string(), digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) })),
});

/** A registry on loopback speaks plain HTTP, unless the Secret has a CA for it. */
export function registryOrigin(repo: URL, { credentials }: Remote): URL {
  const host = repo.host === 'docker.io' ? 'registry-1.docker.io' : repo.host;
  const origin = URL.parse(`${isLoopback(repo.hostname) && !credentials.ca ? 'http' : 'https'}://${host}`);
  if (!origin) throw new UserError("the URL's host is not valid");
  return origin;
}

function jsonOf<T>(answer: Answer, schema: z.ZodType<T>): T {
  if (answer.status !== 200) throw refusal(answer);
  try {
    return schema.parse(JSON.parse(String(answer.body)));
  } catch {
    throw new UserError(`${shown(answer.url)} does not answer as a registry does`);
  }
}

/** One job's requests to an OCI registry. */
export class ChartRegistry {
  readonly #web: Web;
  readonly #origin: URL;
  #authorization: string | undefined;

  constructor(web: Web, origin: URL) {
    this.#web = web;
    this.#origin = origin;
  }

  /** Answers a challenge once. */
  async get(url: URL, options: { maxBytes: number; accept?: string }): Promise<Answer> {
    const ask = () => this.#web.get(url, { ...options, authorization: this.#authorization });
    const answer = await ask();
    const challenge = answer.header('www-authenticate') ?? '';
    if (answer.status !== 401 || answer.url.origin !== this.#origin.origin || !/^bearer /i.test(challenge))
      return answer;

    const parameter = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
    const realm = URL.parse(parameter('realm') ?? '');
    if (!realm) return answer;
    for (const name of ['service', 'scope']) {
      const value = parameter(name);
      if (value) realm.searchParams.set(name, value);
    }
    const issued = await this.#web.get(realm, { maxBytes: MAX_JSON_BYTES });
    if (issued.status === 200) {
      const { token, access_token } = jsonOf(issued, tokenAnswer);
      this.#authorization = `Bearer ${token ?? access_token}`;
    }
    const outcome = issued.status === 200 ? await ask() : issued;
    const withheld = this.#web.authorizationFor(this.#origin) && !this.#web.authorizationFor(realm);
    if (withheld && [401, 403].includes(outcome.status)) {
      throw new UserError(
        `the registry wants a login at ${realm.host}, which gets one only if the Secret's .dockerconfigjson names that host`,
      );
    }
    return outcome;
  }

  async resolve(repo: URL, ref: ChartRef): Promise<Resolution> {
    const name = `${repo.pathname.slice(1)}${ref.name}`;
    if (!REPOSITORY.test(name)) return { problem: `${name} is not a name that a registry can have` };
    const base = new URL(`/v2/${name}/`, this.#origin);
    const isExact = ref.version !== undefined && EXACT_VERSION.test(ref.version);
    const revision = isExact ? String(ref.version) : chooseVersion(ref, await this.#versions(base));
    if (typeof revision !== 'string') return revision;
    // A tag cannot have a plus sign.
    const url = new URL(`manifests/${revision.replaceAll('+', '_')}`, base);
    const answer = await this.get(url, { maxBytes: MAX_JSON_BYTES, accept: MANIFEST });
    if (answer.status === 404) return { problem: `chart ${ref.name} has no version that matches ${revision}` };
    const layer = jsonOf(answer, manifest).layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType));
    if (!layer) return { problem: `${ref.name} ${revision} is not a Helm chart` };
    return { revision, id: layer.digest, url: new URL(`blobs/${layer.digest}`, base).href };
  }

  async #versions(base: URL): Promise<string[]> {
    let tags: string[] = [];
    let url = new URL('tags/list', base);
    for (let page = 0, left = MAX_JSON_BYTES; page < MAX_PAGES && left > 0; page++) {
      const answer = await this.get(url, { maxBytes: left });
      if (answer.status === 404 && page === 0) return [];
      tags = tags.concat(jsonOf(answer, tagList).tags ?? []);
      left -= answer.body.length;
      const link = /<([^>]+)>;\s*rel="?next/.exec(answer.header('link') ?? '')?.[1];
      const next = link && URL.parse(link, answer.url.href);
      if (!next) return tags.map((tag) => tag.replaceAll('_', '+'));
      url = next;
    }
    throw new UserError(`${shown(base)} has more tags than the limit; give an exact version`);
  }
}
