const { Buffer } = require('buffer'), { coded, wrongType } = require('internal/errors');

/** Returns the bytes of a string or of any binary type. @param {unknown} data @param {string} [encoding] @returns {Buffer} */
function bytes(data, encoding) {
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data === 'string') return Buffer.from(data, encoding);
  if (data instanceof ArrayBuffer) return Buffer.from(data);
  throw wrongType('data', 'of type string or an instance of Buffer, TypedArray, or DataView', data);
}

/** Counts the last bytes that only begin a character. @param {Uint8Array} data @param {string} encoding */
function unfinished(data, encoding) {
  if (!/^utf-?8$/i.test(encoding)) return data.length % ({ base64: 3, utf16le: 2, 'utf-16le': 2 }[encoding] ?? 1);
  for (let n = 1; n <= 3; n++) {
    const byte = data.at(-n);
    if (byte >= 0xc0) return Math.clz32(~byte << 24) > n ? n : 0;
    if (!(byte >= 0x80)) break;
  }
  return 0;
}

class TextEncoder {
  get encoding() { return 'utf-8'; }
  encode(text = '') { return new Uint8Array(host.encode(String(text), 'utf8')); }
}

class TextDecoder {
  #held = Buffer.alloc(0);

  constructor(label = 'utf-8', { fatal = false, ignoreBOM = false } = {}) {
    const encoding = { utf8: 'utf-8', 'iso-8859-1': 'latin1' }[label.toLowerCase()] ?? label.toLowerCase();
    if (!Buffer.isEncoding(encoding)) throw coded(RangeError, 'ERR_ENCODING_NOT_SUPPORTED', `The "${label}" encoding is not supported`);
    Object.assign(this, { encoding, fatal, ignoreBOM });
  }

  /** @param {ArrayBuffer | ArrayBufferView} [input] */
  decode(input = new ArrayBuffer(0), { stream = false } = {}) {
    const all = Buffer.concat([this.#held, bytes(input)]);
    const whole = all.subarray(0, all.length - (stream ? unfinished(all, this.encoding) : 0));
    this.#held = all.subarray(whole.length);
    if (this.fatal && this.encoding === 'utf-8' && !host.isUTF8(whole)) {
      throw coded(TypeError, 'ERR_ENCODING_INVALID_ENCODED_DATA', 'The encoded data was not valid for encoding utf-8');
    }
    const text = whole.toString(this.encoding);
    return !this.ignoreBOM && text.startsWith('\uFEFF') ? text.slice(1) : text;
  }
}

module.exports = { bytes, TextEncoder, TextDecoder };
