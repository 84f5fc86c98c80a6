const timers = require('timers');

/** @param {number} [delay] @param {unknown} [value] @param {{signal?: AbortSignal}} [options] */
const setTimeout = (delay, value, { signal } = {}) => new Promise((resolve, reject) => {
  const timer = timers.setTimeout(resolve, delay, value);
  const abort = () => {
    timers.clearTimeout(timer);
    reject(Object.assign(new Error('The operation was aborted', { cause: signal.reason }), { name: 'AbortError', code: 'ABORT_ERR' }));
  };
  if (signal?.aborted) abort();
  signal?.addEventListener('abort', abort);
});

module.exports = {
  setTimeout,
  /** @param {unknown} [value] */
  setImmediate: (value) => new Promise((resolve) => timers.setImmediate(resolve, value)),
  /** @param {number} [delay] @param {unknown} [value] @param {{signal?: AbortSignal}} [options] */
  async* setInterval(delay, value, options) { for (;;) yield setTimeout(delay, value, options); },
};
