import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { brotliCompress, constants } from 'node:zlib';
import { MIB } from '../../shared/bytes.ts';
import { UserError } from '../../shared/errors.ts';
import type { Manifest } from '../../shared/manifests/manifest.ts';
import { nameOf } from '../../shared/manifests/validate.ts';
import type { Source } from '../../shared/resources/sync-bundle.ts';

/** What a Secret's data may hold. */
const MAX_PART_BYTES = MIB;
/** Smaller content stays readable with kubectl. */
const COMPRESS_ABOVE = 64 * 1024;
/** The hub unpacks a whole part when anything in it changes. */
const MAX_UNPACKED_BYTES = 4 * MIB;

/** The content of one source Secret. */
export interface Part {
  name: string;
  key: string;
  content: Buffer;
}

const shortHash = (text: string) => hash('sha256', text).slice(0, 16);

/** Stands for the bundle in a label value and at the start of a Secret's name. */
export const tagOf = (bundle: string) => (bundle.length <= 63 ? bundle : `${bundle.slice(0, 40)}x${shortHash(bundle)}`);

export function isPushed(bundle: string, { secretRef }: Source): boolean {
  return /^(.*)-push-[\da-f]{16}$/.exec(secretRef?.name ?? '')?.[1] === tagOf(bundle);
}

async function packOne(bundle: string, manifests: readonly Manifest[]): Promise<Part> {
  const text = manifests.map(({ json }) => `---\n${json}\n`).join('') || '# No objects.\n';
  // Named by the text, so that another version of the compressor changes nothing.
  const name = `${tagOf(bundle)}-push-${shortHash(text)}`;
  if (text.length <= COMPRESS_ABOVE) return { name, key: 'manifests.yaml', content: Buffer.from(text) };
  const content = await promisify(brotliCompress)(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  return { name, key: 'manifests.yaml.br', content };
}

/** Halves the list until each half fits a Secret. Every part is a whole stream, and an edit changes only its own. */
export async function pack(bundle: string, manifests: readonly Manifest[]): Promise<Part[]> {
  const [first, second] = manifests;
  if (manifests.reduce((sum, { json }) => sum + json.length, 0) <= MAX_UNPACKED_BYTES) {
    const part = await packOne(bundle, manifests);
    if (part.content.length <= MAX_PART_BYTES) return [part];
  }
  if (first && !second) throw new UserError(`${nameOf(first)} does not fit a Secret's 1 MiB even when compressed`);
  const middle = manifests.length >> 1;
  const halves = [manifests.slice(0, middle), manifests.slice(middle)];
  return (await Promise.all(halves.map((half) => pack(bundle, half)))).flat();
}
