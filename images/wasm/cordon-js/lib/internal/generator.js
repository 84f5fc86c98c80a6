// Drives the async generators that asyncgen.go has turned into async functions.

/** Thrown at a yield to run the finally blocks around it. */
class Return {
  /** @param {unknown} value */
  constructor(value) { this.value = value; }
}

class AsyncGenerator {
  #body;
  #done = false;
  /** Settles when the last request has. @type {Promise<unknown>} */
  #queue = Promise.resolve();
  /** The request being served. @type {PromiseWithResolvers<IteratorResult<unknown>>} */
  #request;
  /** The yield at which the body waits. @type {PromiseWithResolvers<unknown> | undefined} */
  #paused;

  /** @param {(driver: object) => Promise<unknown>} body */
  constructor(body) { this.#body = body; }

  /** @param {unknown} [value] */
  next(value) { return this.#enqueue(false, value); }
  /** @param {unknown} [error] */
  throw(error) { return this.#enqueue(true, error); }
  /** @param {unknown} [value] */
  return(value) { return this.#enqueue(true, new Return(value)); }
  [Symbol.asyncIterator]() { return this; }
  get [Symbol.toStringTag]() { return 'AsyncGenerator'; }

  /** @param {boolean} abrupt @param {unknown} value */
  #enqueue(abrupt, value) {
    const request = Promise.withResolvers();
    this.#queue = this.#queue.then(() => new Promise((served) => {
      this.#request = {
        resolve(result) { request.resolve(result); served(); },
        reject(error) { request.reject(error); served(); },
      };
      if (this.#paused && !this.#done) this.#paused[abrupt ? 'reject' : 'resolve'](value);
      else if (abrupt) this.#fail(value);
      else if (this.#done) this.#finish(undefined);
      else this.#start();
    }));
    return request.promise;
  }

  #start() {
    this.#body({
      yield: (value) => this.#yield(value),
      delegate: async (source) => { for await (const value of source) await this.#yield(value); },
      guard(caught) { if (caught instanceof Return) throw caught; },
    }).then((value) => this.#finish(value), (error) => this.#fail(error));
  }

  /** @param {unknown} value */
  async #yield(value) {
    this.#request.resolve({ value: await value, done: false });
    this.#paused = Promise.withResolvers();
    return this.#paused.promise;
  }

  /** @param {unknown} value */
  #finish(value) {
    this.#done = true;
    this.#request.resolve({ value, done: true });
  }

  /** @param {unknown} error */
  #fail(error) {
    if (error instanceof Return) return this.#finish(error.value);
    this.#done = true;
    this.#request.reject(error);
  }
}

/** @param {(driver: object) => Promise<unknown>} body */
module.exports.__asyncGenerator = (body) => new AsyncGenerator(body);

/** @param {any} source @param {(value: unknown, index: number) => unknown} [map] */
module.exports.fromAsync = async (source, map = (value) => value) => {
  const values = [];
  for await (const value of source[Symbol.asyncIterator] ? source : Array.from(source)) values.push(await map(value, values.length));
  return values;
};
