// Fails when a part of the source imports from one that it must not know, even for a type.
import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const MAY_IMPORT: Record<string, string[]> = {
  shared: ['shared', 'package.json'],
  hub: ['hub', 'shared'],
  agent: ['agent', 'shared'],
  cli: ['cli', 'hub', 'agent', 'shared'],
};

const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*['"](\.{1,2}\/[^'"]+)['"]/g;

for (const [part, allowed] of Object.entries(MAY_IMPORT)) {
  for (const file of globSync(`${part}/**/*.{ts,tsx,js}`)) {
    for (const [, specifier = ''] of readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)) {
      const [target = ''] = join(dirname(file), specifier).split('/');
      if (allowed.includes(target)) continue;
      console.error(`${file} imports ${specifier}, but ${part}/ may import only from ${allowed.join(', ')}`);
      process.exitCode = 1;
    }
  }
}
