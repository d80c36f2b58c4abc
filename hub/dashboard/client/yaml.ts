import { dump } from 'js-yaml';

export const yamlLines = (value: unknown) => dump(value, { lineWidth: -1, noRefs: true }).trimEnd().split('\n');

/** A browser would round a 64-bit integer, so a value that may have one stays JSON. */
export const valueLines = (json: string) => (/(^|[:,[])-?\d{16}/.test(json) ? [json] : yamlLines(JSON.parse(json)));

/** A list or a map reads better as YAML than as one line of JSON. */
export function readable(json: string | undefined): string | undefined {
  return json && /^[[{]./.test(json) ? JSON.stringify(`${valueLines(json).join('\n')}\n`) : json;
}
