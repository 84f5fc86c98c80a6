const { coded, wrongType } = require('internal/errors');

const encodings = {
  __proto__: null, utf8: 'utf8', 'utf-8': 'utf8', hex: 'hex', base64: 'base64', base64url: 'base64url', ascii: 'ascii',
  latin1: 'latin1', binary: 'latin1', utf16le: 'utf16le', 'utf-16le': 'utf16le', ucs2: 'utf16le', 'ucs-2': 'utf16le',
};

/** @param {string} [name] @returns {string} */
function known(name) {
  const encoding = encodings[String(name || 'utf8').toLowerCase()];
  if (!encoding) throw coded(TypeError, 'ERR_UNKNOWN_ENCODING', `Unknown encoding: ${name}`);
  return encoding;
}

class Buffer extends Uint8Array {
  /** @param {any} value @param {string | number} [encodingOrOffset] @param {number} [length] @returns {Buffer} */
  static from(value, encodingOrOffset, length) {
    if (typeof value === 'string') return new Buffer(host.encode(value, known(encodingOrOffset)));
    if (value instanceof ArrayBuffer) return new Buffer(value, encodingOrOffset, length);
    if (value?.type === 'Buffer') return new Buffer(value.data);
    if (typeof value?.length !== 'number') throw wrongType('first', 'a string, Buffer, ArrayBuffer or Array', value);
    return new Buffer(value);
  }

  /** @param {number} size @param {string | number | Uint8Array} [fill] @param {string} [encoding] */
  static alloc(size, fill, encoding) { return fill ? new Buffer(size).fill(fill, 0, size, encoding) : new Buffer(size); }
  /** @param {number} size */
  static allocUnsafe(size) { return new Buffer(size); }
  /** @param {unknown} value */
  static isBuffer(value) { return value instanceof Buffer; }
  /** @param {string} name */
  static isEncoding(name) { return String(name).toLowerCase() in encodings; }
  /** @param {string | ArrayBufferView} value @param {string} [encoding] */
  static byteLength(value, encoding) { return value.byteLength ?? Buffer.from(value, encoding).length; }
  /** @param {Uint8Array} a @param {Uint8Array} b */
  static compare(a, b) { return host.compare(a, b); }

  /** @param {Uint8Array[]} parts @param {number} [size] */
  static concat(parts, size = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(size);
    parts.reduce((at, part) => at + Buffer.prototype.copy.call(part, whole, at), 0);
    return whole;
  }

  /** @param {string} [encoding] @param {number} [start] @param {number} [end] @returns {string} */
  toString(encoding, start, end) { return host.decode(this.subarray(start, end), known(encoding)); }
  toJSON() { return { type: 'Buffer', data: [...this] }; }
  /** @param {number} [start] @param {number} [end] */
  slice(start, end) { return this.subarray(start, end); }
  /** @param {Uint8Array} other */
  compare(other) { return host.compare(this, other); }
  /** @param {Uint8Array} other */
  equals(other) { return host.compare(this, other) === 0; }

  /** @param {Uint8Array} target */
  copy(target, at = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - at));
    target.set(part, at);
    return part.length;
  }

  /** @param {string} text @param {...(number | string)} rest An offset, a length and an encoding, each optional. */
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    return Buffer.from(text, encoding).copy(this, rest[0], 0, rest[1]);
  }

  /** @param {string | number | Uint8Array} value @param {string} [encoding] */
  fill(value, start = 0, end = this.length, encoding) {
    if (typeof value === 'number') return super.fill(value, start, end);
    const pattern = Buffer.from(value, encoding);
    for (let i = start; i < end; i++) this[i] = pattern[(i - start) % pattern.length];
    return this;
  }

  /** @param {string | number | Uint8Array} value @param {string} [encoding] */
  indexOf(value, start = 0, encoding) {
    if (typeof value === 'number') return super.indexOf(value, start);
    const rest = this.subarray(start), at = host.index(rest, Buffer.from(value, encoding));
    return at < 0 ? at : at + this.length - rest.length;
  }

  /** @param {string | number | Uint8Array} value @param {number} [start] @param {string} [encoding] */
  includes(value, start, encoding) { return this.indexOf(value, start, encoding) >= 0; }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const more = this.length - 50;
    return `<Buffer ${this.toString('hex', 0, 50).replace(/..\B/g, '$& ')}${more > 0 ? ` ... ${more} more byte${more > 1 ? 's' : ''}` : ''}>`;
  }
}

for (const type of ['Int8', 'Uint8', 'Int16', 'Uint16', 'Int32', 'Uint32', 'BigInt64', 'BigUint64', 'Float32', 'Float64']) {
  const name = { Float32: 'Float', Float64: 'Double' }[type] ?? type, size = globalThis[type + 'Array'].BYTES_PER_ELEMENT;
  const view = (/** @type {Buffer} */ b) => new DataView(b.buffer, b.byteOffset, b.length);
  for (const order of size === 1 ? [''] : ['LE', 'BE']) {
    for (const spelling of [name, name.replace('Uint', 'UInt')]) {
      Buffer.prototype['read' + spelling + order] = function (at = 0) { return view(this)['get' + type](at, order === 'LE'); };
      Buffer.prototype['write' + spelling + order] = function (/** @type {number | bigint} */ value, at = 0) {
        view(this)['set' + type](at, value, order === 'LE');
        return at + size;
      };
    }
  }
}

/** @param {boolean} valid */
function checkCharacters(valid) {
  if (!valid) throw new DOMException('Invalid character', 'InvalidCharacterError');
}

module.exports = {
  Buffer,
  /** @param {string} text */
  btoa(text) {
    checkCharacters(!/[^\x00-\xff]/.test(text));
    return Buffer.from(String(text), 'latin1').toString('base64');
  },
  /** @param {string} text */
  atob(text) {
    checkCharacters(/^[A-Za-z0-9+/\s]*={0,2}\s*$/.test(text));
    return Buffer.from(String(text), 'base64').toString('latin1');
  },
};
