/** @param {string | URL} from */
module.exports.createRequire = (from) =>
  require('internal/loader').createRequire(String(from).startsWith('file:') ? require('url').fileURLToPath(from) : from);
