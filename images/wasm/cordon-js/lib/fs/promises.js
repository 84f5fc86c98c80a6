const { files, constants } = require('internal/files'), fs = require('fs');

class FileHandle {
  /** @param {number} fd */
  constructor(fd) { this.fd = fd; }
  /** @param {Uint8Array} buffer @param {...unknown} rest */
  async read(buffer, ...rest) { return { bytesRead: files.read(this.fd, buffer, ...rest), buffer }; }
  /** @param {string | Uint8Array} buffer @param {...unknown} rest */
  async write(buffer, ...rest) { return { bytesWritten: files.write(this.fd, buffer, ...rest), buffer }; }
  /** @param {object} [options] */
  createReadStream(options) { return fs.createReadStream('', { ...options, fd: this.fd, autoClose: false }); }
  readLines() { return require('readline').createInterface({ input: this.createReadStream() }); }
}
for (const [method, name] of Object.entries({
  readFile: 'readFile', writeFile: 'writeFile', appendFile: 'appendFile', close: 'close', stat: 'fstat', sync: 'fsync', truncate: 'ftruncate',
})) {
  FileHandle.prototype[method] = async function (/** @type {unknown[]} */ ...values) { return files[name](this.fd, ...values); };
}

for (const [name, operation] of Object.entries(files)) module.exports[name] = async (/** @type {unknown[]} */ ...values) => operation(...values);
module.exports.open = async (/** @type {unknown[]} */ ...values) => new FileHandle(files.open(...values));
module.exports.constants = constants;
