const { Buffer } = require('buffer'), { bytes } = require('internal/text');

for (const [name, direction, format] of [
  ['gzip', 'deflate', 'gzip'], ['deflate', 'deflate', 'zlib'], ['deflateRaw', 'deflate', 'raw'],
  ['gunzip', 'inflate', 'gzip'], ['inflate', 'inflate', 'zlib'], ['inflateRaw', 'inflate', 'raw'],
]) {
  /** @param {string | ArrayBufferView} data @param {{level?: number}} [options] */
  const convert = (data, options) => Buffer.from(host[direction](format, bytes(data), options?.level ?? -1));
  module.exports[name + 'Sync'] = convert;
  module.exports[name] = require('util').callbackify(async (data, options) => convert(data, options));
}
