/** @param {ErrorConstructor} Type @param {string} code @param {string} message */
const coded = (Type, code, message) => Object.assign(new Type(message), { code });

/** @param {string} what */
const absent = (what) => new Error(`${what} is not available in the wasm tier, which has no network, ` +
  'processes or npm packages, and only part of Node. A Linux tier has Node itself');

/** @param {string} name @param {string} expected @param {unknown} value */
const wrongType = (name, expected, value) => coded(TypeError, 'ERR_INVALID_ARG_TYPE',
  `The "${name}" argument must be ${expected}. Received ${require('internal/inspect').inspect(value, { depth: -1 })}`);

/** Returns the program's own frames, in V8's format. @param {{stack?: unknown}} error */
function frames(error) {
  return String(error.stack ?? '').split('\n')
    .filter((line) => /^\s+at /.test(line) && !/[( ]node:|[( ]native\)?$/.test(line))
    .slice(0, 10)
    .map((line) => line.replace(/^\s+/, '    ').replace(/\(\d+\)(\)?)$/, '$1'));
}

/** @param {object} target */
function captureStackTrace(target) {
  if (target instanceof Error) return;
  const value = [Error.prototype.toString.call(target), ...frames(new Error())].join('\n');
  Object.defineProperty(target, 'stack', { value, writable: true, configurable: true });
}

/** Describes an uncaught error, after the line that threw it. @param {unknown} error */
function report(error) {
  const { inspect } = require('internal/inspect');
  if (!(error instanceof Error)) return `Uncaught ${inspect(error)}\n`;
  const [, file, line] = /(\/.*):(\d+):\d+\)?$/.exec(frames(error)[0]) ?? [];
  const text = require('internal/loader').sources.get(file)?.split('\n')[line - 1];
  return (text ? `${file}:${line}\n${text.slice(0, 200)}\n\n` : '') + inspect(error) + '\n';
}

/** Calls the host, and words a failure as Node does. @param {string} syscall @param {string[]} paths @param {() => any} call */
function system(syscall, paths, call) {
  try {
    return call();
  } catch (error) {
    if (!(error instanceof GoError)) throw error;
    const [code, description] = host.errno(error.value);
    const message = `${code}: ${description}, ${syscall} ${paths.map((path) => `'${path}'`).join(' -> ')}`.trimEnd();
    throw Object.assign(new Error(message), { code, syscall }, paths[0] && { path: paths[0] }, paths[1] && { dest: paths[1] });
  }
}

module.exports = { coded, absent, wrongType, frames, captureStackTrace, report, system };
