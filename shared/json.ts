/** An integer too large for a double. `JSON.stringify` writes its digits back unchanged. */
interface RawNumber {
  readonly rawJSON: string;
}

interface JsonWithSource {
  parse(text: string, reviver: (key: string, value: unknown, context: { source?: string }) => unknown): unknown;
  rawJSON(text: string): RawNumber;
  isRawJSON(value: unknown): boolean;
}

const json = JSON as unknown as JsonWithSource;
/** Sixteen digits where a value may start, unlike those in hashes. As one expression they would search ten times slower. */
const LARGE_INTEGER_STARTS = [/^-?\d{16}/, /[:,[\s]-?\d{16}/];
const INTEGER = /^-?\d+$/;

/** `JSON.parse`, except that 64-bit integers keep every digit. */
export function parseJson(text: string): unknown {
  // A reviver makes parsing several times slower, so it is used only where it can matter.
  if (!LARGE_INTEGER_STARTS.some((start) => start.test(text))) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = '' }) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && INTEGER.test(source) ? json.rawJSON(source) : value,
  );
}

export function isRawNumber(value: unknown): value is RawNumber {
  return json.isRawJSON(value);
}
