// Writes the files that are derived from the code. With --check it only fails if one is out of date.
// Each module in generators/ exports a function that returns the text of its files by path.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

type Generator = () => Record<string, string> | Promise<Record<string, string>>;

const root = join(import.meta.dirname, '..');
const checkOnly = process.argv.includes('--check');

for (const name of readdirSync(join(import.meta.dirname, 'generators')).sort()) {
  const { generate }: { generate: Generator } = await import(`./generators/${name}`);
  for (const [file, text] of Object.entries(await generate())) {
    const path = join(root, file);
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
    if (checkOnly) {
      console.error(`${file} is out of date: run npm run generate`);
      process.exitCode = 1;
    } else {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      console.log(`Wrote ${file}`);
    }
  }
}
