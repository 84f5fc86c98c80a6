const EventEmitter = require('events'), loop = require('internal/loop');

/** @param {number} fd */
const output = (fd) => Object.assign(new EventEmitter(), {
  fd,
  writable: true,
  /** @param {string | Uint8Array} data @param {...unknown} rest */
  write(data, ...rest) {
    if (typeof data === 'string') host.print(fd, data);
    else require('fs').writeSync(fd, data);
    if (typeof rest.at(-1) === 'function') loop.ticks.push(rest.at(-1));
    return true;
  },
});

/** @param {[number, number]} [since] */
function hrtime(since = [0, 0]) {
  const ns = Math.round(host.now() * 1e6) - since[0] * 1e9 - since[1];
  return [Math.floor(ns / 1e9), ns % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(host.now() * 1e6));

const variables = Object.fromEntries(host.environ().map((pair) => [pair.split('=', 1)[0], pair.slice(pair.indexOf('=') + 1)]));
const { argv } = require('internal/loader');

module.exports = Object.assign(new EventEmitter(), {
  argv, argv0: argv[0], execPath: argv[0], execArgv: [], platform: 'wasi', arch: 'wasm32', pid: 1, exitCode: undefined,
  // The release of Node that this library follows.
  version: 'v20.0.0', versions: { node: '20.0.0' },
  env: new Proxy(variables, { set: (target, name, value) => Reflect.set(target, name, String(value)) }),
  stdout: output(1), stderr: output(2), hrtime, exit: loop.exit,
  cwd: () => host.cwd(),
  /** @param {string} folder */
  chdir(folder) { require('internal/errors').system('chdir', [folder], () => host.chdir(require('path').resolve(folder))); },
  uptime: () => host.now() / 1000,
  /** @param {Function} callback @param {...unknown} values */
  nextTick(callback, ...values) { loop.ticks.push(() => callback(...values)); },
  /** @param {string | Error} warning */
  emitWarning(warning) { host.print(2, `Warning: ${warning.message ?? warning}\n`); },
  memoryUsage() {
    const [rss, heapTotal, heapUsed] = host.memory();
    return { rss, heapTotal, heapUsed, external: 0, arrayBuffers: 0 };
  },
  stdin: undefined,
});
loop.lazy(module.exports, 'stdin', () => require('fs').createReadStream('', { fd: 0, autoClose: false }));
