const fs = require('node:fs'), path = require('path'), readline = require('readline'), { once } = require('events'), util = require('util');

/** @param {() => unknown} action */
function fails(action) {
  try {
    console.log('no error', action());
  } catch (error) {
    console.log(error.code, error.syscall, error.path, error.message);
  }
}

fs.mkdirSync('out/deep', { recursive: true });
fs.writeFileSync('out/a.txt', 'é\n');
fs.appendFileSync(path.resolve('out/a.txt'), Buffer.from('more'));
fs.copyFileSync('out/a.txt', 'out/deep/b.txt');
fs.renameSync('out/deep/b.txt', 'out/deep/c.txt');
fs.symlinkSync('a.txt', 'out/link');
fs.cpSync('out/deep', 'copy', { recursive: true });
fs.utimesSync('out/a.txt', 1000, new Date(2000e3));
console.log(fs.readFileSync('out/link', 'utf8'), fs.readFileSync('copy/c.txt'), fs.readFileSync('out/a.txt', { encoding: 'base64' }));
console.log(fs.statSync('out/link').size, fs.statSync('out/a.txt').mtime, fs.lstatSync('out/link').isSymbolicLink(), fs.readlinkSync('out/link'));
console.log(fs.readdirSync('out', { withFileTypes: true }).map((e) => [e.name, e.isFile(), e.isDirectory()]), Array.isArray(fs.readdirSync('.')));
console.log(fs.readdirSync('out', { recursive: true }).sort(), fs.existsSync('out'), fs.existsSync('none'));
fails(() => fs.readFileSync('none'));
fails(() => fs.readFileSync('out'));
fails(() => fs.readdirSync('none'));
fails(() => fs.mkdirSync('out'));
fails(() => fs.rmdirSync('out'));
fails(() => fs.statSync('out/a.txt/x'));
fails(() => fs.writeFileSync('out/a.txt', '', { flag: 'wx' }));
const fd = fs.openSync('out/a.txt', 'r+'), part = Buffer.alloc(3);
console.log(fs.writeSync(fd, 'XY', 3), fs.readSync(fd, part, 0, 3, 3), String(part), fs.fstatSync(fd).size);
fs.closeSync(fd);
fails(() => fs.closeSync(fd));
process.chdir('out');
console.log(path.basename(process.cwd()), fs.readdirSync('deep'), fs.existsSync('../data.json'));
process.chdir('..');

fs.readFile('none', async (error) => {
  console.log(error.code, await util.promisify(fs.readFile)('data.json', 'utf8'));
  await fs.promises.writeFile('p.txt', 'promised');
  const handle = await require('fs/promises').open('p.txt');
  console.log(await handle.readFile('utf8'), await handle.close(), await fs.promises.access('none').catch((e) => e.code));
  for await (const line of readline.createInterface({ input: fs.createReadStream('people.csv', { highWaterMark: 1 }), crlfDelay: Infinity })) console.log([line]);
  const out = fs.createWriteStream('s.txt');
  out.write('head ');
  await once(fs.createReadStream('p.txt').pipe(out), 'finish');
  for await (const chunk of fs.createReadStream('s.txt', 'utf8')) console.log(chunk);
  console.log((await once(fs.createReadStream('none'), 'error'))[0].code);
  fs.rmSync('out', { recursive: true });
  fs.rmSync('out', { force: true });
  console.log(fs.existsSync('out'));
});
