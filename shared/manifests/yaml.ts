import { isUtf8 } from 'node:buffer';
import { FAILSAFE_SCHEMA, type LoadOptions, loadAll, type State, Type, YAMLException } from 'js-yaml';
import { MIB } from '../bytes.ts';
import { isRawNumber } from '../json.ts';
import { ManifestError } from './errors.ts';
import { type Fields, isMapping, setField } from './fields.ts';
import { MAX_DEPTH, MAX_MARKS, TOO_DEEP } from './limits.ts';
import { Float, MERGE, resolveScalar } from './yaml-scalars.ts';

// js-yaml turns every key into text, which hides merges, nulls and whole collections used as keys. A first, fast
// reading notices such keys; only then is the document read again with every node boxed, which keeps them as written.

const PLAIN = '!plain';
const UNUSUAL_KEY = Symbol('unusual key');

class Box {
  readonly value: unknown;
  readonly line: number | undefined;
  readonly #keys: Box[] | undefined;

  constructor(value: unknown, line?: number, keys?: Box[]) {
    this.value = value;
    this.line = line;
    this.#keys = keys;
  }

  get [Symbol.toStringTag]() {
    return 'Box';
  }

  /** Called when it is used as a key. Rising numbers keep the entries in the order in which they were written. */
  toString(): string {
    if (!this.#keys) throw UNUSUAL_KEY;
    return String(this.#keys.push(this) - 1);
  }
}

const unbox = (node: unknown): unknown => (node instanceof Box ? unbox(node.value) : node);
const boxUnusual = (value: unknown) =>
  typeof value === 'number' || typeof value === 'boolean' ? value : new Box(value);
const isInteger = (value: unknown) => typeof value === 'number' || isRawNumber(value);
const fromBase64 = (text: string) => Buffer.from(text, 'base64');

function tag(name: string, accepts: (text: string) => boolean, construct: (text: string) => unknown): Type {
  const textOf = (node: unknown) => unbox(node) ?? '';
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (node) => typeof textOf(node) === 'string' && accepts(textOf(node) as string),
    construct: (node) => construct(textOf(node) as string),
  });
}

const typed = (text: string) => boxUnusual(resolveScalar(text));
const resolvedTag = (name: string, accepts: (value: unknown) => boolean) =>
  tag(name, (text) => accepts(resolveScalar(text)), typed);

const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type(PLAIN, { kind: 'scalar', resolve: (text) => resolveScalar(text) !== undefined, construct: typed }),
  ],
  explicit: [
    tag('str', () => true, String),
    tag('timestamp', (text) => /^\d{4}-\d\d?-\d\d?/.test(text), String),
    tag(
      'null',
      (text) => text === '' || resolveScalar(text) === null,
      () => new Box(null),
    ),
    tag(
      'binary',
      (text) => /^[\w+/=\s]*$/.test(text) && isUtf8(fromBase64(text)),
      (text) => fromBase64(text).toString(),
    ),
    resolvedTag('bool', (value) => typeof value === 'boolean'),
    resolvedTag('int', isInteger),
    resolvedTag('float', (value) => value instanceof Float || isInteger(value)),
    resolvedTag('merge', (value) => value === MERGE),
  ],
});

function keyText(key: Box): string {
  const value = unbox(key);
  if (typeof value === 'string') return value;
  if (value instanceof Float) return value.asKey();
  if (typeof value === 'boolean' || isInteger(value)) return JSON.stringify(value);
  if (value === null) throw new ManifestError('a key is null; quote it', key.line);
  throw new ManifestError('a key is a list or a mapping; is this a template that was not rendered?', key.line);
}

/** Copies the parsed nodes into plain JSON. Aliases are expanded here, so this is where their growth is bounded. */
function expand(root: unknown, budget: number, keys: Box[] | undefined): unknown {
  let left = budget;
  let nodes = 0;
  const spend = (size: number) => {
    left -= size;
    if (left < 0)
      throw new ManifestError('aliases expand the document beyond the limit of 1 MiB plus 4 times its size');
  };
  const visit = (node: unknown, depth: number): unknown => {
    const value = unbox(node);
    if (nodes++ > MAX_MARKS)
      throw new ManifestError('aliases expand the document beyond the limit of 2,000,000 values');
    spend(typeof value === 'string' ? value.length + 2 : 4);
    if (value === MERGE) return '<<';
    if (typeof value !== 'object' || value === null || isRawNumber(value)) return value;
    if (value instanceof Float) {
      if (Number.isFinite(value.value)) return value.value;
      throw new ManifestError('.inf and .nan have no JSON form; quote the value', (node as Box).line);
    }
    if (depth > MAX_DEPTH) throw new ManifestError(TOO_DEEP);
    if (Array.isArray(value)) return value.map((item) => visit(item, depth + 1));
    const result: Fields = {};
    for (const name in value) {
      if (name === '[object Object]') throw UNUSUAL_KEY;
      const key = keys?.[Number(name)];
      const field = visit((value as Fields)[name], depth + 1);
      if (keys && !key) throw new ManifestError('a key is missing');
      if (key && unbox(key) === MERGE) {
        merge(result, field, key.line);
        continue;
      }
      const text = key ? keyText(key) : name;
      spend(text.length);
      setField(result, text, field);
    }
    return result;
  };
  return visit(root, 1);
}

/** Against the YAML specification, kubectl lets a merge overwrite the keys that stand before it. */
function merge(target: Fields, merged: unknown, line: number | undefined): void {
  for (const source of Array.isArray(merged) ? merged.toReversed() : [merged]) {
    if (!isMapping(source)) throw new ManifestError('<< needs a mapping or a list of mappings', line);
    for (const [key, value] of Object.entries(source)) setField(target, key, value);
  }
}

type ParserState = State & { anchor: string | null; tag: string | null };

/** Looks at the node that has just ended, for the few forms that js-yaml would read differently from kubectl. */
function refuseAmbiguity({ input, position, line, result, anchor, tag }: ParserState): void {
  const refuse = (what: string) => {
    throw new ManifestError(`YAML parsers disagree on ${what}; quote the value`, line);
  };
  if (anchor !== null && !/^[\w-]+$/.test(anchor)) refuse('an anchor with punctuation in its name');
  if (tag === '!') refuse('a lone !');
  if (tag !== '?' && tag !== PLAIN) return;
  if (input[position] === ':' && ',[]{}'.includes(input.charAt(position + 1)))
    refuse('a colon before a comma or bracket');
  if (typeof result === 'string' && result.startsWith('?')) {
    const start = input.lastIndexOf(result.split(/\s/, 1).join(), position);
    if (/[[{,]\s*$/.test(input.slice(Math.max(0, start - 200), start))) refuse('a ? within brackets');
  }
}

function load(text: string, keys?: Box[]): unknown {
  const options: LoadOptions & { maxDepth: number } = {
    schema,
    // A later duplicate key wins.
    json: true,
    // The parser counts a few levels more than there are.
    maxDepth: MAX_DEPTH + 10,
    listener: (event, state) => {
      if (event !== 'close') return;
      refuseAmbiguity(state as ParserState);
      if (keys || Array.isArray(state.result)) state.result = new Box(state.result, state.line, keys);
    },
  };
  const documents = loadAll(text, null, options).filter((document) => unbox(document) !== null);
  if (documents.length > 1) throw new ManifestError('a second document begins without a line of "---" before it');
  return expand(documents[0] ?? null, MIB + 4 * text.length, keys);
}

/** What text picks up when it is copied from a page. The parser's own reason would not lead anyone to these. */
const PASTE_MISTAKES: [RegExp, string][] = [
  [/^```/m, 'remove the Markdown fence'],
  [/^ *\u00a0|:\u00a0/m, 'a no-break space (U+00A0) stands where a space belongs'],
  [/^[ \t]*\/[/*]/m, 'JSON has no comments, and those of YAML begin with #'],
];

function pasteMistake(text: string, line: number): string | undefined {
  const nearby = text
    .split('\n', line + 1)
    .slice(-3)
    .join('\n');
  return PASTE_MISTAKES.find(([pattern]) => pattern.test(nearby))?.[1];
}

/** Several of js-yaml's reasons end by quoting the input, which may be a password that begins with * or !. */
function describe({ reason, mark }: YAMLException, text: string): string {
  if (reason.startsWith('nesting exceeded')) return TOO_DEEP;
  if (reason.startsWith('unidentified alias')) return 'invalid YAML: unknown alias; quote a value that begins with *';
  if (reason.startsWith('cannot resolve')) return 'invalid YAML: the value does not fit its tag';
  if (/\btag\b/i.test(reason)) return 'invalid YAML: unknown tag; quote a value that begins with !';
  return `invalid YAML: ${pasteMistake(text, mark?.line ?? 0) ?? reason}`;
}

function loadWithExactKeys(text: string): unknown {
  try {
    return load(text);
  } catch (error) {
    if (error !== UNUSUAL_KEY) throw error;
    return load(text, []);
  }
}

export function countLines(text: string, end = text.length): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < end; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Reads one YAML document as kubectl does. An empty one is null. */
export function parseYaml(text: string): unknown {
  const odd = text.search(/[\u0085\u2028\u2029]/);
  if (odd >= 0) {
    const advice = 'write it as an escape in double quotes';
    throw new ManifestError(`YAML parsers disagree on U+0085, U+2028 and U+2029; ${advice}`, countLines(text, odd));
  }
  try {
    return loadWithExactKeys(text);
  } catch (error) {
    throw error instanceof YAMLException ? new ManifestError(describe(error, text), error.mark?.line) : error;
  }
}
