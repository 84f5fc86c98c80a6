/** @param {unknown} path @returns {string} */
function checked(path) {
  if (typeof path !== 'string') throw require('internal/errors').wrongType('path', 'of type string', path);
  return path;
}

/** @param {string} path */
const isAbsolute = (path) => checked(path).startsWith('/');

/** Returns a path's names, without those that cancel out. @param {string} path */
function names(path) {
  const kept = [];
  for (const name of path.split('/')) {
    if (name === '..' && kept.length > 0 && kept.at(-1) !== '..') kept.pop();
    else if (name === '..' ? !isAbsolute(path) : name && name !== '.') kept.push(name);
  }
  return kept;
}

/** @param {string} path */
function normalize(path) {
  const clean = (isAbsolute(path) ? '/' : '') + names(path).join('/') || '.';
  return path.endsWith('/') && clean !== '/' ? clean + '/' : clean;
}

/** @param {...string} paths */
const resolve = (...paths) => '/' + names(paths.reduce((base, path) => isAbsolute(path) ? path : `${base}/${path}`, host.cwd())).join('/');

/** @param {string} from @param {string} to */
function relative(from, to) {
  const up = names(resolve(from)), down = names(resolve(to));
  let shared = 0;
  while (shared < up.length && up[shared] === down[shared]) shared++;
  return [...up.slice(shared).fill('..'), ...down.slice(shared)].join('/');
}

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? '/' : '', trimmed = path.replace(/\/+$/, ''), slash = trimmed.lastIndexOf('/');
  const base = trimmed.slice(slash + 1), dot = base.lastIndexOf('.'), ext = dot > 0 && base !== '..' ? base.slice(dot) : '';
  return { root, dir: slash > 0 ? trimmed.slice(0, slash) : root, base, ext, name: base.slice(0, base.length - ext.length) };
}

module.exports = {
  sep: '/', delimiter: ':', isAbsolute, normalize, resolve, relative, parse,
  /** @param {...string} paths */
  join: (...paths) => normalize(paths.filter(checked).join('/')),
  /** @param {string} path */
  dirname: (path) => parse(path).dir || '.',
  /** @param {string} path */
  extname: (path) => parse(path).ext,
  /** @param {string} path @param {string} [suffix] */
  basename(path, suffix) {
    const { base } = parse(path);
    return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
  },
  /** @param {Partial<ReturnType<typeof parse>>} parts */
  format: ({ root = '', dir, base, name = '', ext = '' }) =>
    (dir && dir !== root ? dir + '/' : root) + (base || name + (ext && ext[0] !== '.' ? '.' : '') + ext),
};
module.exports.posix = module.exports;
