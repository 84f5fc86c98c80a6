let indent = '';
/** @type {Map<string, number>} */
const counts = new Map(), timers = new Map();

/** @param {unknown[]} values */
function format(values) {
  // Plain values spare loading the inspector.
  const plain = values.every((v) => typeof v === 'string' || typeof v === 'boolean' || (typeof v === 'number' && !Object.is(v, -0)));
  if (plain && !(values.length > 1 && String(values[0]).includes('%'))) return values.join(' ');
  return require('internal/inspect').format(...values);
}

/** @param {number} fd @returns {(...values: unknown[]) => void} */
const printer = (fd) => (...values) => {
  const text = format(values);
  host.print(fd, (indent ? indent + text.replaceAll('\n', '\n' + indent) : text) + '\n');
};
const log = printer(1), error = printer(2);

/** @param {...unknown} label */
function group(...label) {
  if (label.length > 0) log(...label);
  indent += '  ';
}

/** @param {string} label @param {...unknown} values */
function timeLog(label = 'default', ...values) {
  if (!timers.has(label)) return error(`Warning: No such label '${label}'`);
  const ms = host.now() - timers.get(label);
  log('%s: %s', label, ms < 1000 ? `${Number(ms.toFixed(3))}ms` : `${(ms / 1000).toFixed(3)}s`, ...values);
}

module.exports = {
  log, info: log, debug: log, error, warn: error, group, groupCollapsed: group, timeLog,
  groupEnd() { indent = indent.slice(2); },
  clear() {},
  /** @param {unknown} value @param {object} [options] */
  dir(value, options) { log(require('internal/inspect').inspect(value, options)); },
  /** @param {unknown} data @param {string[]} [columns] */
  table(data, columns) { log(Object(data) === data ? require('internal/table')(data, columns) : data); },
  /** @param {unknown} ok @param {...unknown} values */
  assert(ok, ...values) { if (!ok) error(values.length > 0 ? `Assertion failed: ${format(values)}` : 'Assertion failed'); },
  /** @param {...unknown} values */
  trace(...values) { error([`Trace: ${format(values)}`, ...require('internal/errors').frames(new Error())].join('\n')); },
  count(label = 'default') { log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`); },
  countReset(label = 'default') { counts.delete(label); },
  time(label = 'default') { timers.set(label, host.now()); },
  timeEnd(label = 'default') {
    timeLog(label);
    timers.delete(label);
  },
};
