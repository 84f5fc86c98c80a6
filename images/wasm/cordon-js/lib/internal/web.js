// Small globals that Node has from the web.

class DOMException extends Error {
  constructor(message = '', name = 'Error') {
    super(message);
    Object.defineProperty(this, 'name', { value: name });
  }
}

/** @param {any} value @param {Map<object, object>} copies @returns {any} */
function clone(value, copies) {
  if (typeof value === 'function' || typeof value === 'symbol' || [Promise, WeakMap, WeakSet].some((type) => value instanceof type)) {
    throw new DOMException(`${String(value)} could not be cloned.`, 'DataCloneError');
  }
  if (Object(value) !== value) return value;
  if (copies.has(value)) return copies.get(value);
  const inner = (/** @type {unknown} */ part) => clone(part, copies), keep = (/** @type {object} */ copy) => copies.set(value, copy).get(value);
  if (value instanceof Date) return keep(new Date(value));
  if (value instanceof RegExp) return keep(new RegExp(value));
  if (value instanceof ArrayBuffer) return keep(value.slice(0));
  if (ArrayBuffer.isView(value)) return keep(new globalThis[value[Symbol.toStringTag]](inner(value.buffer), value.byteOffset, value.length ?? value.byteLength));
  if (value instanceof Error) {
    const Type = [TypeError, RangeError, SyntaxError, ReferenceError].find((type) => value instanceof type) ?? Error;
    return keep(Object.assign(new Type(value.message), { stack: value.stack }));
  }
  const copy = keep(value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? new Array(value.length) : {});
  if (value instanceof Map) for (const [key, item] of value) copy.set(inner(key), inner(item));
  else if (value instanceof Set) for (const item of value) copy.add(inner(item));
  else for (const key of Object.keys(value)) Object.defineProperty(copy, key, { value: inner(value[key]), writable: true, enumerable: true, configurable: true });
  return copy;
}

class Event {
  /** @param {string} type */
  constructor(type) { this.type = type; }
}

class EventTarget {
  #emitter = new (require('events'))();
  /** @param {string} type @param {Function} listener @param {{once?: boolean}} [options] */
  addEventListener(type, listener, options) { this.#emitter.off('on' + type, listener)[options?.once ? 'once' : 'on']('on' + type, listener); }
  /** @param {string} type @param {Function} listener */
  removeEventListener(type, listener) { this.#emitter.off('on' + type, listener); }
  /** @param {Event} event */
  dispatchEvent(event) {
    this.#emitter.emit('on' + event.type, Object.assign(event, { target: this }));
    return true;
  }
}

class AbortSignal extends EventTarget {
  aborted = false;
  /** @type {unknown} */
  reason;
  throwIfAborted() { if (this.aborted) throw this.reason; }
  /** @param {number} delay */
  static timeout(delay) {
    const controller = new AbortController();
    setTimeout(() => controller.abort(new DOMException('The operation was aborted due to timeout', 'TimeoutError')), delay).unref();
    return controller.signal;
  }
}

class AbortController {
  signal = new AbortSignal();
  /** @param {unknown} reason */
  abort(reason = new DOMException('This operation was aborted', 'AbortError')) {
    if (this.signal.aborted) return;
    const event = new Event('abort');
    Object.assign(this.signal, { aborted: true, reason }).onabort?.(event);
    this.signal.dispatchEvent(event);
  }
}

/** It never lets go, which the language allows. */
class WeakRef {
  #target;
  /** @param {object} target */
  constructor(target) { this.#target = target; }
  deref() { return this.#target; }
}

module.exports = {
  DOMException, Event, EventTarget, AbortSignal, AbortController, WeakRef,
  /** @param {unknown} value */
  structuredClone: (value) => clone(value, new Map()),
};
