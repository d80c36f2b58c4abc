import { styleText } from 'node:util';
import type { State } from '../../shared/resources/names.ts';

/** One line that a terminal shows as it is: no escape sequences, and nothing that reorders it. */
export function plain(text: string): string {
  return text.replace(/[\t\n\r\u2028\u2029]+/g, ' ').replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '');
}

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'blue' | 'magenta' | 'cyan';

/** Plain text, styled only when standard output is a terminal; NO_COLOR and FORCE_COLOR apply. */
export function paint(style: Style, text: string): string {
  return styleText(style, plain(text), { stream: process.stdout });
}

export const STATE_STYLES: Record<State, Style> = {
  Ready: 'green',
  Progressing: 'blue',
  Pending: 'cyan',
  Failed: 'red',
  Drifted: 'yellow',
  AwaitingApproval: 'magenta',
  Held: 'yellow',
  Suspended: 'dim',
  Unknown: 'yellow',
};

export function print(...lines: string[]): void {
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** For what is not the answer itself, so that a pipe does not get it. */
export function note(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}
