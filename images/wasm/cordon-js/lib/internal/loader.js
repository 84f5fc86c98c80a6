// Finds and runs the program's own files, as CommonJS or as ES modules.
const loop = require('internal/loop');

/** @typedef {{id: string, filename: string, exports: any, loaded: boolean, es?: boolean}} Module */

/** @type {Record<string, Module>} */
const cache = Object.create(null);
/** The text of each file, for error reports. @type {Map<string, string>} */
const sources = new Map();
/** @type {Module} */
let mainModule;

/** @param {string} file */
const folderOf = (file) => file.slice(0, file.lastIndexOf('/')) || '/';

/** Returns a file's path, or node: and a built-in's name. @param {string} specifier @param {string} from */
function resolve(specifier, from) {
  const { absent, coded } = require('internal/errors');
  if (typeof specifier !== 'string') throw coded(TypeError, 'ERR_INVALID_ARG_TYPE', 'The "id" argument must be of type string');
  if (specifier.startsWith('file:')) specifier = require('url').fileURLToPath(specifier);
  if (!/^(\.\.?(\/|$)|\/)/.test(specifier)) {
    const name = specifier.replace(/^node:/, '').replace(/^path\/posix$/, 'path');
    if (!name.startsWith('internal/') && host.hasLibrary(name)) return 'node:' + name;
    throw Object.assign(absent(`Cannot find module '${specifier}': it`), { code: 'MODULE_NOT_FOUND' });
  }
  const fs = require('fs'), base = require('path').resolve(from ? folderOf(from) : '', specifier);
  for (const ending of ['', '.js', '.json', '/index.js', '/index.json']) {
    if (fs.existsSync(base + ending) && fs.statSync(base + ending).isFile()) return fs.realpathSync(base + ending);
  }
  throw coded(Error, 'MODULE_NOT_FOUND', `Cannot find module '${specifier}' from '${from}'`);
}

/** @param {string} from */
function createRequire(from) {
  /** @param {string} specifier */
  function requireFrom(specifier) {
    const name = resolve(specifier, from);
    if (name.startsWith('node:')) return require(name.slice(5));
    const module = load(name);
    if (!module.es) return module.exports;
    const evaluation = host.evaluate(name), [state, result] = host.promiseState(evaluation);
    if (state === 'fulfilled') return host.namespace(name);
    evaluation.catch(() => {});
    throw state === 'rejected' ? host.unwrap(result) : new Error(`require() cannot load ${name}, which uses top-level await: use import()`);
  }
  return Object.assign(requireFrom, { cache, main: mainModule, resolve: (/** @type {string} */ s) => resolve(s, from) });
}

/** Runs a CommonJS or JSON file, but only compiles an ES module. @param {string} file @param {string} [source] */
function load(file, source) {
  if (cache[file]) return cache[file];
  source = (source ?? require('fs').readFileSync(file, 'utf8')).replace(/^\uFEFF/, '').replace(/^#!/, '//');
  sources.set(file, source);
  /** @type {Module} */
  const module = cache[file] = { id: mainModule ? file : '.', filename: file, exports: {}, loaded: false };
  mainModule ??= module;
  try {
    if (file.endsWith('.json')) {
      module.exports = JSON.parse(source);
    } else {
      const body = host.compile(file, source, file.endsWith('.mjs'));
      if (body) body.call(module.exports, module.exports, createRequire(file), module, file, folderOf(file));
      else module.es = true;
    }
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[file];
  }
  return module;
}

host.setLoader((/** @type {string} */ specifier, /** @type {string} */ from) => {
  const name = resolve(specifier, from || mainModule.filename);
  const module = name.startsWith('node:') ? { exports: require(name.slice(5)) } : load(name);
  if (!module.es) host.provide(name, { ...(Object(module.exports) === module.exports && module.exports), default: module.exports });
  return name;
}, (/** @type {object} */ meta, /** @type {string} */ filename) => {
  const url = 'file://' + encodeURI(filename);
  Object.assign(meta, { url, filename, dirname: folderOf(filename), main: filename === mainModule.filename });
});

/** @param {string[]} args */
function main([script = '-', ...args]) {
  const piped = script === '-';
  const file = piped ? host.cwd().replace(/\/$/, '') + '/[code].js' : resolve(require('path').resolve(script), host.cwd());
  module.exports.argv = [host.args()[0], file, ...args];
  if (!load(file, piped ? host.decode(host.readAll(0), 'utf8') : undefined).es) return;
  // Generated code often mixes the two kinds of module.
  Object.assign(globalThis, { require: createRequire(file), __filename: file, __dirname: folderOf(file) });
  loop.unsettled = true;
  host.evaluate(file).finally(() => { loop.unsettled = false; }).catch((reason) => loop.uncaught(host.unwrap(reason)));
}

module.exports = { main, createRequire, sources };
