/** To a number of UTF-8 bytes, which is what limits on stored text count. */
export function clip(text: string, bytes: number): string {
  if (text.length * 3 <= bytes || new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read === text.length)
    return text;
  return `${text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3)).read)}...`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** `a, b, c and 4 more`. */
export function listSome(items: readonly string[], shown = 3): string {
  const rest = items.length - shown;
  return items.slice(0, shown).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
