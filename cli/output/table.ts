import type { State } from '../../shared/resources/names.ts';
import { paint, plain, STATE_STYLES, type Style } from './text.ts';

type Cell = string | number | { text: string; style: Style };

interface Column<Row> {
  title: string;
  cell: (row: Row) => Cell;
  /** Shown only with `-o wide`. */
  wide?: boolean;
}

export const stateCell = (state: State): Cell => ({ text: state, style: STATE_STYLES[state] ?? 'bold' });

const textOf = (cell: Cell) => plain(typeof cell === 'object' ? cell.text : String(cell));

/** Lines with the cells aligned. Every cell goes through `plain`. */
export function align(rows: Cell[][], gap = 3): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, textOf(cell).length);
  }
  const padded = (cell: Cell, index: number) => {
    const text = textOf(cell);
    const padding = ' '.repeat((widths[index] ?? 0) - text.length + gap);
    return (typeof cell === 'object' ? paint(cell.style, text) : text) + padding;
  };
  return rows.map((row) => row.map(padded).join('').trimEnd());
}

export function table<Row>(columns: (Column<Row> | false)[], rows: readonly Row[], wide = false): string[] {
  const shown = columns.filter((column) => column !== false).filter((column) => wide || !column.wide);
  return align([
    shown.map(({ title }): Cell => ({ text: title, style: 'bold' })),
    ...rows.map((row) => shown.map(({ cell }) => cell(row))),
  ]);
}

export const indent = (lines: string[]) => lines.map((line) => `  ${line}`);

/** A titled block after an empty line, or nothing if it has no lines. */
export function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : ['', paint('bold', title), ...indent(lines)];
}

/** `Label:  value` lines; a field without a value is left out. */
export function fields(values: Record<string, Cell | undefined>): string[] {
  return align(
    Object.entries(values).flatMap(([label, value]) => (value ? [[`${label}:`, value]] : [])),
    2,
  );
}
