const { files, Stats, Dirent, constants } = require('internal/files');

const fs = module.exports = {
  Stats, Dirent, constants, ...constants,
  /** @param {string | URL} path */
  existsSync(path) {
    try {
      files.access(path);
      return true;
    } catch {
      return false;
    }
  },
  /** @param {string | URL} path @param {object | string} [options] */
  createReadStream: (path, options) => new (require('internal/streams').ReadStream)(path, options),
  /** @param {string | URL} path @param {object | string} [options] */
  createWriteStream: (path, options) => new (require('internal/streams').WriteStream)(path, options),
  get promises() { return require('fs/promises'); },
};

for (const [name, operation] of Object.entries(files)) {
  fs[name + 'Sync'] = operation;
  fs[name] = (/** @type {any[]} */ ...values) => {
    const callback = values.pop();
    if (typeof callback !== 'function') throw require('internal/errors').wrongType('cb', 'of type function', callback);
    let outcome;
    try {
      const result = operation(...values);
      outcome = name === 'read' || name === 'write' ? [null, result, values[1]] : result === undefined ? [null] : [null, result];
    } catch (error) {
      outcome = [error];
    }
    require('timers').setImmediate(callback, ...outcome);
  };
}
fs.watch = files.watch;
