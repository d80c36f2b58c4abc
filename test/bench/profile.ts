// Prints where a CPU profile's time went: `node test/bench/profile.ts FILE [--phase 'edit spokesync'] [--top 25]`.
import { readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { basename, join } from 'node:path';
import { Command } from 'commander';
import { messageOf } from '../../shared/errors.ts';
import { PHASES_FILE, type Span } from './meter.ts';

const command = new Command('node test/bench/profile.ts')
  .argument('<files...>', '.cpuprofile files, which are added up')
  .option('--phase <name>', "only this phase, as the benchmark's table of CPU time names it")
  .option('--top <n>', 'how many functions to list', '25')
  .parse();
const { phase, top } = command.opts();

const self = new Map<string, number>();
const total = new Map<string, number>();
const add = (times: Map<string, number>, name: string, ms: number) => times.set(name, (times.get(name) ?? 0) + ms);

function nameOf({ callFrame: { functionName, url, lineNumber } }: Profiler.ProfileNode): string {
  return `${functionName || '(anonymous)'}${url && ` ${basename(url)}:${lineNumber + 1}`}`;
}

function readJson(file: string, what: string) {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    return command.error(`cannot read ${file} as ${what}: ${messageOf(error)}`);
  }
}

function spansFor(file: string): Span[] | undefined {
  if (!phase) return undefined;
  const all: Span[] = readJson(join(file, '../..', PHASES_FILE), 'the phases of a finished run');
  const spans = all.filter((span) => span.phase === phase);
  if (spans.length === 0) command.error(`the phases are: ${[...new Set(all.map((span) => span.phase))].join(', ')}`);
  return spans;
}

for (const file of command.args) {
  const { nodes, samples = [], timeDeltas = [], startTime }: Profiler.Profile = readJson(file, 'a .cpuprofile file');
  const spans = spansFor(file);
  const byNode = new Map<number, number>();
  let time = startTime / 1000;
  for (const [index, id] of samples.entries()) {
    const ms = timeDeltas[index]! / 1000;
    time += ms;
    if (!spans || spans.some(({ from, to }) => time >= from && time <= to)) byNode.set(id, (byNode.get(id) ?? 0) + ms);
  }
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((child) => [child, node] as const)));
  for (const node of nodes) {
    const ms = byNode.get(node.id);
    if (!ms || nameOf(node) === '(idle)') continue;
    add(self, nameOf(node), ms);
    // A set, so that recursion counts once.
    const stack = new Set<string>();
    for (let frame = node; parents.has(frame.id); frame = parents.get(frame.id)!) stack.add(nameOf(frame));
    for (const name of stack) add(total, name, ms);
  }
}

const busy = self.values().reduce((a, b) => a + b, 0);
for (const [title, times] of Object.entries({ self, total })) {
  console.log(`\nBy ${title} time, of ${busy.toFixed(0)} ms that were not idle`);
  for (const [name, ms] of [...times].sort((a, b) => b[1] - a[1]).slice(0, Number(top))) {
    console.log(`${ms.toFixed(0).padStart(8)} ms ${((100 * ms) / busy).toFixed(1).padStart(5)}%  ${name}`);
  }
}
