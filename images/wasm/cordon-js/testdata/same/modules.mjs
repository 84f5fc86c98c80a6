import fs, { readFileSync } from 'node:fs';
import * as path from 'path';
import { readFile } from 'fs/promises';
import { fileURLToPath } from 'url';
import { createRequire } from 'module';
import assert from 'node:assert/strict';
import Counter, { count, raise } from './lib/count.mjs';
import library, { sum } from './lib/sum.js';

raise();
console.log(Counter, count, sum(1, 2), library, fs.readFileSync === readFileSync, path.basename(fileURLToPath(import.meta.url)));
console.log(await readFile(new URL('./data.json', import.meta.url), 'utf8'), createRequire(import.meta.url)('./data').name);
console.log((await import('./lib/count.mjs')).count, (await import('os')).EOL, await import('./none.js').catch((error) => error instanceof Error));
assert.equal(process.argv.length, 2);
export const unused = 1;
