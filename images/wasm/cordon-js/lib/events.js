/** @typedef {string | symbol} Name @typedef {Function & {listener?: Function}} Listener */

/** @type {WeakMap<object, Map<Name, Listener[]>>} */
const tables = new WeakMap();

/** @param {object} emitter */
const table = (emitter) => tables.get(emitter) ?? tables.set(emitter, new Map()).get(emitter);

/** @param {object} emitter @param {Name} name @param {Listener} listener @param {{first?: boolean, once?: boolean}} how */
function add(emitter, name, listener, { first, once }) {
  if (typeof listener !== 'function') throw require('internal/errors').wrongType('listener', 'of type function', listener);
  emitter.emit('newListener', name, listener);
  const entry = !once ? listener : Object.assign((/** @type {unknown[]} */ ...values) => {
    emitter.off(name, entry);
    return listener.apply(emitter, values);
  }, { listener });
  const others = table(emitter).get(name) ?? [];
  table(emitter).set(name, first ? [entry, ...others] : [...others, entry]);
  return emitter;
}

// No class, since older code calls it on an object of its own.
function EventEmitter() {}

/** @type {Record<string, (name: Name, listener: Listener) => unknown>} */
const methods = {
  on(name, listener) { return add(this, name, listener, {}); },
  once(name, listener) { return add(this, name, listener, { once: true }); },
  prependListener(name, listener) { return add(this, name, listener, { first: true }); },
  prependOnceListener(name, listener) { return add(this, name, listener, { first: true, once: true }); },
  off(name, listener) {
    const all = table(this).get(name) ?? [], at = all.findLastIndex((entry) => entry === listener || entry.listener === listener);
    if (at >= 0) table(this).set(name, all.toSpliced(at, 1));
    return this;
  },
  removeAllListeners(name) {
    if (name === undefined) table(this).clear();
    else table(this).delete(name);
    return this;
  },
  emit(name, ...values) {
    const listeners = table(this).get(name) ?? [];
    if (name === 'error' && listeners.length === 0) throw values[0];
    for (const listener of listeners) listener.apply(this, values);
    return listeners.length > 0;
  },
  listeners(name) { return (table(this).get(name) ?? []).map((entry) => entry.listener ?? entry); },
  listenerCount(name) { return this.listeners(name).length; },
  eventNames() { return [...table(this).keys()].filter((name) => this.listenerCount(name) > 0); },
  // There is no limit to raise.
  setMaxListeners() { return this; },
  getMaxListeners() { return Infinity; },
};
Object.assign(EventEmitter.prototype, methods, { addListener: methods.on, removeListener: methods.off });

/** @param {EventEmitter} emitter @param {Name} name @returns {Promise<unknown[]>} */
const once = (emitter, name) => new Promise((resolve, reject) => {
  emitter.once(name, (...values) => {
    emitter.off('error', reject);
    resolve(values);
  });
  if (name !== 'error') emitter.once('error', reject);
});

/** Gives the values of each event. @param {EventEmitter} emitter @param {Name} name @param {{close?: Name[]}} [options] */
function on(emitter, name, { close = [] } = {}) {
  const queue = [];
  let wake = () => {};
  const push = (/** @type {object} */ event) => wake(queue.push(event));
  const listener = (/** @type {unknown[]} */ ...values) => push({ values });
  emitter.on(name, listener).once('error', (error) => push({ error }));
  for (const last of close) emitter.once(last, () => push({}));
  return (async function* () {
    try {
      for (;;) {
        if (queue.length === 0) await new Promise((resolve) => { wake = resolve; });
        for (const { values, error } of queue.splice(0)) {
          if (error) throw error;
          if (!values) return;
          yield values;
        }
      }
    } finally {
      emitter.off(name, listener);
    }
  })();
}

module.exports = Object.assign(EventEmitter, { EventEmitter, once, on });
