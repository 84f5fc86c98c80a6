const { inspect, format } = require('internal/inspect');

/** @param {Function} original */
function promisify(original) {
  if (typeof original !== 'function') throw require('internal/errors').wrongType('original', 'of type function', original);
  return original[promisify.custom] ?? function (/** @type {unknown[]} */ ...values) {
    return new Promise((resolve, reject) => original.call(this, ...values, (error, value) => error ? reject(error) : resolve(value)));
  };
}
promisify.custom = Symbol.for('nodejs.util.promisify.custom');

/** @type {Record<string, (value: unknown) => boolean>} */
const types = {
  isTypedArray: (value) => ArrayBuffer.isView(value) && !(value instanceof DataView),
  isNativeError: (value) => value instanceof Error,
  isAsyncFunction: (value) => value?.[Symbol.toStringTag] === 'AsyncFunction',
};
for (const type of [Date, RegExp, Map, Set, WeakMap, WeakSet, Promise, ArrayBuffer, Uint8Array]) types['is' + type.name] = (value) => value instanceof type;

module.exports = {
  inspect, format, promisify, types,
  /** @param {(...values: unknown[]) => Promise<unknown>} original */
  callbackify: (original) => function (/** @type {any[]} */ ...values) {
    const callback = values.pop();
    original.apply(this, values).then((value) => callback(null, value), callback);
  },
  /** @param {Function} type @param {Function} parent */
  inherits(type, parent) { Object.setPrototypeOf(type.prototype, parent.prototype); },
  /** @param {unknown} a @param {unknown} b */
  isDeepStrictEqual: (a, b) => require('internal/equal')(a, b, true),
  /** @param {string} text */
  stripVTControlCharacters: (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, ''),
  get TextEncoder() { return require('internal/text').TextEncoder; },
  get TextDecoder() { return require('internal/text').TextDecoder; },
};
