/** The pending timers, soonest first. @type {Timeout[]} */
const pending = [];
let lastID = 0;
/** The time from which delays count. It stands still during a callback, so that a slow one keeps its timers' order. @type {number | undefined} */
let base;

class Timeout {
  #id = ++lastID;
  referenced = true;
  due = 0;

  /** @param {Function} callback @param {number} delay @param {unknown[]} values @param {boolean} repeats */
  constructor(callback, delay, values, repeats) {
    if (typeof callback !== 'function') throw require('internal/errors').wrongType('callback', 'of type function', callback);
    Object.assign(this, { callback, delay, values, repeats }).refresh();
  }

  refresh() {
    clear(this);
    this.earliest = host.now() + this.delay;
    this.due = (base ??= host.now()) + this.delay;
    pending.splice(pending.findLastIndex((other) => other.due <= this.due) + 1, 0, this);
    return this;
  }

  ref() { return Object.assign(this, { referenced: true }); }
  unref() { return Object.assign(this, { referenced: false }); }
  hasRef() { return this.referenced; }
  [Symbol.toPrimitive]() { return this.#id; }
}

/** @param {Timeout | number | undefined} timer */
function clear(timer) {
  const at = timer instanceof Timeout ? pending.indexOf(timer) : pending.findIndex((other) => +other === +timer);
  if (at >= 0) pending.splice(at, 1);
}

require('internal/loop').runTimer = () => {
  if (!pending.some((timer) => timer.referenced)) return false;
  const timer = pending.shift(), wait = timer.earliest - host.now();
  if (wait > 0) host.sleep(wait);
  base = undefined;
  if (timer.repeats) timer.refresh();
  timer.callback(...timer.values);
  return true;
};

/** @param {boolean} repeats @returns {(callback: Function, delay?: number, ...values: unknown[]) => Timeout} */
const starter = (repeats) => (callback, delay, ...values) =>
  new Timeout(callback, delay >= 1 && delay < 2 ** 31 ? Math.trunc(delay) : 1, values, repeats);

module.exports = {
  setTimeout: starter(false),
  setInterval: starter(true),
  /** @param {Function} callback @param {...unknown} values */
  setImmediate: (callback, ...values) => new Timeout(callback, 0, values, false),
  clearTimeout: clear, clearInterval: clear, clearImmediate: clear,
};
module.exports.setTimeout[Symbol.for('nodejs.util.promisify.custom')] = (...values) => require('timers/promises').setTimeout(...values);
