import { parseJson } from '../json.ts';

// kubectl reads YAML 1.1 through go-yaml 2, which has rules of its own for unquoted scalars. These are those rules.

export const MERGE = Symbol('<<');

/** As a value it is a number like any other, but as a key it is spelled differently from an integer. */
export class Float {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }

  /** Go's shortest `%g` of a 32-bit float. */
  asKey(): string {
    const single = Math.fround(this.value);
    if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : single > 0 ? '.inf' : '-.inf';
    let digits = 1;
    while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
    const [mantissa, exponent = ''] = single.toExponential(digits - 1).split('e');
    if (Number(exponent) >= -4 && Number(exponent) < 6) return String(Number(single.toPrecision(digits)));
    return `${mantissa}e${exponent.slice(0, 1)}${exponent.slice(1).padStart(2, '0')}`;
  }
}

const spellings = (value: unknown, words: string) => words.split(' ').map((word) => [word, value] as const);
const WORDS = new Map([
  ...spellings(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spellings(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spellings(null, '~ null Null NULL'),
  ...spellings(new Float(Number.NaN), '.nan .NaN .NAN'),
  ...spellings(new Float(Number.POSITIVE_INFINITY), '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spellings(new Float(Number.NEGATIVE_INFINITY), '-.inf -.Inf -.INF'),
  ...spellings(MERGE, '<<'),
]);

const SMALL_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/;
const INTEGER = /^([-+]?)(?:0(x[\da-f]+|b[01]+|o[0-7]+)|0([0-7]+)|(0|[1-9]\d*))$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;

function integerOf(plain: string): unknown {
  const match = plain.length < 100 && INTEGER.exec(plain);
  if (!match) return undefined;
  const [, sign, prefixed, octal, decimal] = match;
  const size = BigInt(decimal ?? (octal ? `0o${octal}` : `0${prefixed}`));
  const fits = sign === '-' ? size <= 2n ** 63n : size < 2n ** (sign ? 63n : 64n);
  return fits || decimal ? parseJson(String(sign === '-' ? -size : size)) : undefined;
}

function floatOf(plain: string): Float | undefined {
  const value = Number(plain);
  return Number.isFinite(value) ? new Float(value) : undefined;
}

/** What an unquoted scalar stands for; undefined when it is just text. */
export function resolveScalar(text: string): unknown {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  const first = text.charAt(0);
  if (first > '9' || first < '+') return undefined;
  if (SMALL_INTEGER.test(text)) return Number(text);
  const plain = text.replaceAll('_', '');
  if (first === '.') return FRACTION.test(text) ? floatOf(plain) : undefined;
  return integerOf(plain) ?? (FLOAT.test(plain) ? floatOf(plain) : undefined);
}
