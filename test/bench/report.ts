import { availableParallelism, cpus, release, totalmem, type } from 'node:os';

export interface Row {
  measure: string;
  unit: string;
  /** One value for each round. */
  measured: number[];
  /** The floor or baseline, likewise. */
  reference?: number[];
  /** The upper bound: of the ratio if there is a reference, else of the measured value. */
  atMost?: number;
}

export interface Report {
  title: string;
  rows: Row[];
  /** Median CPU milliseconds by phase and process, from the phase's start until all is at rest again. */
  cpu: Record<string, Record<string, number>>;
  notes: string[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

export function judge(row: Row) {
  const value = median(row.measured);
  const ratio = row.reference && value / median(row.reference);
  return { ...row, ratio, met: row.atMost === undefined ? undefined : (ratio ?? value) <= row.atMost };
}

export function hardware(): string {
  const memory = Math.round(totalmem() / 2 ** 30);
  return `${availableParallelism()} x ${cpus()[0]?.model}, ${memory} GiB, ${type()} ${release()}, Node ${process.version}`;
}

function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 100 ? 1 : 0 });
}

function printTable(lines: string[][]): void {
  const widths = lines[0]!.map((_, column) => Math.max(...lines.map((cells) => cells[column]!.length)));
  for (const cells of lines) {
    const padded = cells.map((cell, column) => cell[column === 0 ? 'padEnd' : 'padStart'](widths[column]!));
    console.log(padded.join('  ').trimEnd());
  }
}

function cellsOf(row: Row): string[] {
  const { measure, unit, measured, reference, ratio, atMost, met } = judge(row);
  const amount = (value: number) => `${figure(value)} ${unit}`.trim();
  return [
    measure,
    reference ? amount(median(reference)) : '',
    amount(median(measured)),
    measured.length > 1 ? `${figure(Math.min(...measured))}-${figure(Math.max(...measured))}` : '',
    ratio === undefined ? '' : `${ratio.toFixed(2)}x`,
    atMost === undefined ? '' : `<= ${reference ? `${atMost}x` : amount(atMost)}`,
    met === undefined ? '' : met ? 'met' : 'MISSED',
  ];
}

export function printReport({ title, rows, cpu, notes }: Report): void {
  console.log(`\n${title}\n`);
  printTable([['measure', 'floor/baseline', 'measured', 'range', 'ratio', 'target', ''], ...rows.map(cellsOf)]);
  const processes = [...new Set(Object.values(cpu).flatMap(Object.keys))];
  console.log();
  printTable([
    ['CPU ms, until at rest', ...processes],
    ...Object.entries(cpu).map(([phase, used]) => [phase, ...processes.map((name) => figure(used[name] ?? 0))]),
  ]);
  for (const note of notes) console.log(`Note: ${note}`);
}

export function progress(message: string): void {
  console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${message}`);
}
