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
/** Sixteen digits where a value may start. Runs of digits inside hashes do not count. */
const MAY_HOLD_LARGE_INTEGER = /(?:^|[:,[\s])-?\d{16}/;
const INTEGER = /^-?\d+$/;

/** `JSON.parse`, except that 64-bit integers keep every digit. */
export function parseJson(text: string): unknown {
  // A reviver makes parsing several times slower, so it is used only where it can matter.
  if (!MAY_HOLD_LARGE_INTEGER.test(text)) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = '' }) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && INTEGER.test(source) ? json.rawJSON(source) : value,
  );
}

export function isRawNumber(value: unknown): value is RawNumber {
  return json.isRawJSON(value);
}
