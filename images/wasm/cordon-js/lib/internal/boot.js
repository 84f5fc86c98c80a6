// Sets the globals up, and returns one turn of the event loop.

/** @type {Map<string, {exports: any}>} */
const loaded = new Map();

/** Loads a file of lib/, once. @param {string} name @returns {any} */
function builtin(name) {
  if (!loaded.has(name)) {
    const module = { exports: {} };
    loaded.set(name, module);
    host.library(name)(host, builtin, module);
  }
  return loaded.get(name).exports;
}

/** Defines a property whose value is made at its first use. @param {object} on @param {string} name @param {() => unknown} make */
function lazy(on, name, make) {
  /** @param {unknown} value */
  const set = (value) => Object.defineProperty(on, name, { value, writable: true, configurable: true })[name];
  Object.defineProperty(on, name, { configurable: true, set, get: () => set(make()) });
}

for (const name of ['console', 'process']) lazy(globalThis, name, () => builtin(name));
for (const [from, names] of Object.entries({
  buffer: 'Buffer atob btoa',
  'internal/text': 'TextEncoder TextDecoder',
  url: 'URL URLSearchParams',
  timers: 'setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate',
  perf_hooks: 'performance',
  'internal/web': 'structuredClone DOMException Event EventTarget AbortController AbortSignal WeakRef',
  'internal/locale': 'Intl',
  'internal/generator': '__asyncGenerator',
})) {
  for (const name of names.split(' ')) lazy(globalThis, name, () => builtin(from)[name]);
}
lazy(globalThis, 'crypto', () => builtin('crypto').webcrypto);
lazy(Array, 'fromAsync', () => builtin('internal/generator').fromAsync);
lazy(Error, 'captureStackTrace', () => builtin('internal/errors').captureStackTrace);
globalThis.global = globalThis;
globalThis.queueMicrotask = (/** @type {() => void} */ callback) => void Promise.resolve().then(() => callback());
globalThis.fetch = async () => { throw builtin('internal/errors').absent('fetch'); };

// The engine's own ignore their options.
for (const [type, name, by] of [
  [Number, 'toLocaleString', 'number'], [BigInt, 'toLocaleString', 'number'], [Date, 'toLocaleString', 'dateTime'],
  [Date, 'toLocaleDateString', 'date'], [Date, 'toLocaleTimeString', 'time'],
]) {
  type.prototype[name] = function (locale, options) { return builtin('internal/locale')[by](this.valueOf(), locale, options); };
}
const collate = String.prototype.localeCompare;
String.prototype.localeCompare = function (other, _, options) {
  return options ? builtin('internal/locale').compare(String(this), String(other), options) : collate.call(this, other);
};

const loop = {
  /** @type {(() => void)[]} */
  ticks: [],
  /** Runs the next timer, waiting if need be, and reports whether there was one. */
  runTimer: () => false,
  /** Whether the main module still awaits something. */
  unsettled: false,
  exit,
  uncaught,
  lazy,
};
loaded.set('internal/loop', { exports: loop });

/** Emits an event of process, if the program has ever looked at that. @param {string} name @param {...unknown} values */
const emit = (name, ...values) => loaded.has('process') && builtin('process').emit(name, ...values);

let exiting = false;

/** @param {number} [status] */
function exit(status) {
  const process = loaded.get('process')?.exports ?? {};
  process.exitCode = status ?? process.exitCode;
  if (!exiting) {
    exiting = true;
    emit('exit', process.exitCode ?? 0);
  }
  host.exit(Number(process.exitCode ?? 0) & 255);
}

/** @param {unknown} error */
function uncaught(error) {
  if (!exiting && emit('uncaughtException', error)) return;
  host.print(2, builtin('internal/errors').report(error));
  exit(1);
}

/** @type {(() => void) | null} */
let main = () => builtin('internal/loader').main(host.args().slice(1));
let ending = false;

function work() {
  if (main) {
    const run = main;
    main = null;
    return run();
  }
  if (loop.ticks.length > 0) return;
  const rejected = host.nextRejected();
  if (rejected) {
    const reason = host.promiseState(rejected)[1];
    if (!emit('unhandledRejection', reason, rejected)) throw reason;
  } else if (loop.runTimer()) {
    ending = false;
  } else if (!ending) {
    ending = true;
    emit('beforeExit', 0);
  } else if (loop.unsettled) {
    host.print(2, 'Warning: a top-level await never settled\n');
    exit(13);
  } else {
    exit();
  }
}

return () => {
  try {
    work();
    while (loop.ticks.length > 0) loop.ticks.shift()();
  } catch (error) {
    uncaught(error);
  }
};
