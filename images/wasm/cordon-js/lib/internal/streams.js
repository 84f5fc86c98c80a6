// The streams of files: the common part of Node's, without its stream module.
const EventEmitter = require('events'), { files } = require('internal/files'), { setImmediate } = require('timers');
const { Buffer } = require('buffer'), { bytes, TextDecoder } = require('internal/text');

/** @typedef {{fd?: number, flags?: string, encoding?: string, autoClose?: boolean, start?: number, end?: number, highWaterMark?: number}} Options */

class FileStream extends EventEmitter {
  destroyed = false;

  /** @param {string | URL} path @param {Options | string | undefined} options @param {string} flags */
  constructor(path, options, flags) {
    super();
    this.path = path;
    /** @type {Options} */
    this.options = typeof options === 'string' ? { encoding: options } : options ?? {};
    this.attempt(() => {
      this.fd = this.options.fd ?? files.open(path, this.options.flags ?? flags);
      setImmediate(() => this.emit('open', this.fd));
    });
  }

  /** Turns a failure into an event. @param {() => any} action */
  attempt(action) {
    try {
      return this.destroyed ? undefined : action();
    } catch (error) {
      this.destroy(error);
    }
  }

  /** @param {Error} [error] */
  destroy(error) {
    if (this.destroyed) return this;
    this.destroyed = true;
    if (this.fd !== undefined && this.options.autoClose !== false) files.close(this.fd);
    setImmediate(() => {
      if (error) this.emit('error', error);
      this.emit('close');
    });
    return this;
  }
}

class ReadStream extends FileStream {
  /** @type {TextDecoder | undefined} */
  #decoder;
  #flowing = false;
  #scheduled = false;
  #read = 0;

  /** @param {string | URL} path @param {Options | string} [options] */
  constructor(path, options) {
    super(path, options, 'r');
    if (this.options.encoding) this.setEncoding(this.options.encoding);
    this.on('newListener', (name) => name === 'data' && this.resume());
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    this.#decoder = new TextDecoder(encoding, { ignoreBOM: true });
    return this;
  }

  pause() {
    this.#flowing = false;
    return this;
  }

  resume() {
    if (!this.#scheduled) setImmediate(() => this.#flow());
    this.#flowing = this.#scheduled = true;
    return this;
  }

  #flow() {
    this.#scheduled = false;
    if (!this.#flowing) return;
    const { start, end = Infinity, highWaterMark = 65536 } = this.options, at = (start ?? 0) + this.#read;
    const buffer = Buffer.alloc(Math.min(highWaterMark, end + 1 - at));
    const size = this.attempt(() => files.read(this.fd, buffer, 0, buffer.length, start === undefined ? null : at));
    if (size === undefined) return;
    this.#read += size;
    const chunk = this.#decoder?.decode(buffer.subarray(0, size), { stream: size > 0 }) ?? buffer.subarray(0, size);
    if (chunk.length > 0) this.emit('data', chunk);
    if (size === 0) this.destroy().emit('end');
    else if (this.#flowing) this.resume();
  }

  close() { this.destroy(); }

  /** @param {{write: Function, end?: Function}} target */
  pipe(target, { end = true } = {}) {
    this.on('data', (chunk) => target.write(chunk)).on('end', () => end && target.end?.());
    return target;
  }

  async* [Symbol.asyncIterator]() {
    for await (const [chunk] of EventEmitter.on(this, 'data', { close: ['close'] })) yield chunk;
  }
}

class WriteStream extends FileStream {
  bytesWritten = 0;

  /** @param {string | URL} path @param {Options | string} [options] */
  constructor(path, options) { super(path, options, 'w'); }

  /** @param {string | Uint8Array} data @param {...(string | Function)} rest An encoding and a callback, each optional. */
  write(data, ...rest) {
    if (typeof rest.at(-1) === 'function') setImmediate(rest.pop());
    const content = bytes(data, rest[0] ?? this.options.encoding);
    if (this.writableEnded) throw require('internal/errors').coded(Error, 'ERR_STREAM_WRITE_AFTER_END', 'write after end');
    this.attempt(() => { this.bytesWritten += files.write(this.fd, content); });
    return true;
  }

  /** @param {...(string | Uint8Array | Function)} rest What write takes, all optional. */
  end(...rest) {
    if (typeof rest.at(-1) === 'function') this.once('finish', rest.pop());
    if (rest[0]) this.write(...rest);
    this.writableEnded = true;
    if (!this.destroyed) setImmediate(() => this.emit('finish'));
    return this.destroy();
  }

  /** @param {...Function} callback */
  close(...callback) { this.end(...callback); }
}

module.exports = { ReadStream, WriteStream };
