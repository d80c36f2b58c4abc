import { parseJson } from '../json.ts';
import { ManifestError } from './errors.ts';
import { checkBounds, MAX_DEPTH, MAX_OBJECTS, TOO_DEEP, TOO_MANY_OBJECTS } from './limits.ts';
import { countLines } from './yaml.ts';

export interface Placed {
  value: unknown;
  /** Lines before it in its document. */
  line: number;
}

/** Where the JSON object that begins at `start` ends, judged by brackets alone. */
function endOfObject(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (char === '{' || char === '[') {
      if (++depth > MAX_DEPTH) throw new ManifestError(TOO_DEEP, countLines(text, at));
    } else if ((char === '}' || char === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

function tryParse(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    // The message would quote the text.
    return undefined;
  }
}

const skipSpace = (text: string, from: number) => {
  const content = /\S|$/g;
  content.lastIndex = from;
  return content.exec(text)?.index ?? text.length;
};

/** Reads one JSON object, or several in a row. Undefined when the text is not JSON; it may still be YAML. */
export function parseJsonStream(text: string): Placed[] | undefined {
  let at = skipSpace(text, 0);
  if (text[at] !== '{') return undefined;
  const values: Placed[] = [];
  let line = countLines(text, at);
  const whole = tryParse(text);
  if (whole !== undefined) {
    checkBounds(whole);
    return [{ value: whole, line }];
  }
  while (at < text.length) {
    const end = endOfObject(text, at);
    const value = text[at] === '{' ? tryParse(text.slice(at, end)) : undefined;
    if (value === undefined) {
      if (values.length === 0 || (values.length === 1 && text[at] !== '{')) return undefined;
      throw new ManifestError('invalid JSON in the object that begins here', line);
    }
    checkBounds(value);
    if (values.push({ value, line }) > MAX_OBJECTS) throw new ManifestError(TOO_MANY_OBJECTS, line);
    const next = skipSpace(text, end);
    line += countLines(text.slice(at, next));
    at = next;
  }
  return values;
}
