// The operations of fs, in their synchronous form and without the suffix.
const { coded, system, wrongType } = require('internal/errors');

/** @typedef {string | URL | Uint8Array} Path */
/** @typedef {{encoding?: string, flag?: string, mode?: number, recursive?: boolean, force?: boolean, withFileTypes?: boolean}} Options */

/** @param {Path} path */
function named(path) {
  if (typeof path === 'string' || path instanceof Uint8Array) return String(path);
  if (path?.href) return require('url').fileURLToPath(path);
  throw wrongType('path', 'of type string or an instance of Buffer or URL', path);
}

/** @param {string} name @param {Path[]} paths @param {...unknown} rest */
const call = (name, paths, ...rest) => system(name, paths.map(named), () => host[name](...paths.map(named), ...rest));
/** @param {string} name @param {number} fd @param {...unknown} rest */
const callOpen = (name, fd, ...rest) => system(name, [], () => host[name](fd, ...rest));
/** @param {Options | string | null} [given] @returns {Options} */
const optionsOf = (given) => typeof given === 'string' ? { encoding: given } : given ?? {};
/** @param {unknown} data @param {string} [encoding] */
const bytes = (data, encoding) => require('internal/text').bytes(data, encoding);

class Entry {
  #type;
  /** @param {number} mode */
  constructor(mode) { this.#type = mode >> 12; }
  isFIFO() { return this.#type === 1; }
  isCharacterDevice() { return this.#type === 2; }
  isDirectory() { return this.#type === 4; }
  isBlockDevice() { return this.#type === 6; }
  isFile() { return this.#type === 8; }
  isSymbolicLink() { return this.#type === 10; }
  isSocket() { return this.#type === 12; }
}

class Dirent extends Entry {}

class Stats extends Entry {
  /** @param {number[]} status */
  constructor([mode, size, ms]) {
    super(mode);
    Object.assign(this, { mode, size });
    for (const time of ['atime', 'mtime', 'ctime', 'birthtime']) Object.assign(this, { [time + 'Ms']: ms, [time]: new Date(ms) });
  }
}

/** @param {string} name @returns {(path: Path, options?: {throwIfNoEntry?: boolean}) => Stats | undefined} */
const statter = (name) => (path, options) => {
  try {
    return new Stats(call(name, [path]));
  } catch (error) {
    if (error.code !== 'ENOENT' || options?.throwIfNoEntry !== false) throw error;
  }
};

/** @param {Path | number} file @param {string} flag @param {number | undefined} mode @param {(fd: number) => any} use */
function withOpen(file, flag, mode, use) {
  const given = typeof file === 'number' ? file : ['/dev/stdin', '/dev/stdout', '/dev/stderr'].indexOf(file);
  if (given >= 0) return use(given);
  const fd = files.open(file, flag, mode);
  try {
    return use(fd);
  } finally {
    files.close(fd);
  }
}

const files = {
  /** @param {Path} path @returns {number} */
  open: (path, flags = 'r', mode = 0o666) => call('open', [path], flags, mode),
  /** @param {number} fd */
  close: (fd) => void callOpen('close', fd),
  /** @param {number} fd */
  fsync: (fd) => void callOpen('fsync', fd),
  /** @param {number} fd */
  fstat: (fd) => new Stats(callOpen('fstat', fd)),
  /** @param {number} fd */
  ftruncate: (fd, size = 0) => void callOpen('ftruncate', fd, size),
  /** @param {number} fd @param {ArrayBufferView} buffer @param {number | object} [offset] @param {number} [length] @param {number} [position] */
  read(fd, buffer, offset, length, position) {
    if (typeof offset === 'object') ({ offset, length, position } = offset ?? {});
    return callOpen('read', fd, bytes(buffer).subarray(offset).subarray(0, length), Number(position ?? -1));
  },
  /** @param {number} fd @param {string | ArrayBufferView} data @param {...any} rest A position and an encoding, or an offset, a length and a position. */
  write(fd, data, ...rest) {
    if (typeof data === 'string') return callOpen('write', fd, bytes(data, rest[1]), rest[0] ?? -1);
    return callOpen('write', fd, bytes(data).subarray(rest[0]).subarray(0, rest[1]), rest[2] ?? -1);
  },
  /** @param {Path | number} file @param {Options | string} [options] */
  readFile(file, options) {
    const { encoding, flag = 'r' } = optionsOf(options);
    const data = withOpen(file, flag, undefined, (fd) => system('read', [], () => host.readAll(fd)));
    // The usual case spares loading Buffer.
    if (encoding === 'utf8' || encoding === 'utf-8') return host.decode(data, 'utf8');
    return encoding ? bytes(data).toString(encoding) : bytes(data);
  },
  /** @param {Path | number} file @param {string | ArrayBufferView} data @param {Options | string} [options] */
  writeFile(file, data, options) {
    const { encoding, flag = 'w', mode } = optionsOf(options);
    const content = typeof data === 'string' && !encoding ? host.encode(data, 'utf8') : bytes(data, encoding);
    withOpen(file, flag, mode, (fd) => callOpen('write', fd, content, -1));
  },
  /** @param {Path | number} file @param {string | ArrayBufferView} data @param {Options | string} [options] */
  appendFile: (file, data, options) => files.writeFile(file, data, { flag: 'a', ...optionsOf(options) }),
  /** @param {Path} from @param {Path} to */
  copyFile: (from, to, flags = 0) => files.writeFile(to, files.readFile(from), { flag: flags & 1 ? 'wx' : 'w', mode: files.stat(from).mode & 0o777 }),
  /** @param {Path} from @param {Path} to @param {Options & {filter?: (from: string, to: string) => boolean}} [options] */
  cp(from, to, options = {}) {
    const path = require('path'), [source, target] = [from, to].map((p) => path.resolve(named(p))), entry = files.lstat(from);
    if (options.filter && !options.filter(named(from), named(to))) return;
    if (`${target}/`.startsWith(`${source}/`)) throw coded(Error, 'ERR_FS_CP_EINVAL', `Cannot copy ${from} into itself`);
    if (entry.isDirectory() && !options.recursive) throw coded(Error, 'ERR_FS_EISDIR', `Recursive option is required to copy the directory ${from}`);
    files.mkdir(entry.isDirectory() ? target : path.dirname(target), { recursive: true });
    if (entry.isDirectory()) for (const name of files.readdir(from)) files.cp(path.join(named(from), name), path.join(named(to), name), options);
    else if (entry.isSymbolicLink()) files.symlink(files.readlink(from), to);
    else if (options.force !== false || !files.lstat(to, { throwIfNoEntry: false })) files.copyFile(from, to);
  },
  stat: statter('stat'),
  lstat: statter('lstat'),
  /** @param {Path} path */
  access: (path) => void system('access', [named(path)], () => host.stat(named(path))),
  /** @param {Path} path @param {Options | string} [options] @returns {(string | Dirent)[]} */
  readdir(path, options) {
    const { recursive, withFileTypes } = optionsOf(options), found = [], folders = [''];
    for (const folder of folders) {
      const parentPath = folder ? require('path').join(named(path), folder.slice(0, -1)) : named(path);
      for (const [name, mode] of call('scandir', [parentPath])) {
        const entry = Object.assign(new Dirent(mode), { name, parentPath, path: parentPath });
        found.push(withFileTypes ? entry : folder + name);
        if (recursive && entry.isDirectory()) folders.push(`${folder}${name}/`);
      }
    }
    return found;
  },
  /** @param {Path} path @param {Options} [options] */
  mkdir: (path, options) => void system('mkdir', [named(path)], () => host[options?.recursive ? 'mkdirAll' : 'mkdir'](named(path), options?.mode ?? 0o777)),
  /** @param {string} prefix */
  mkdtemp(prefix) {
    const path = prefix + Math.random().toString(36).slice(2, 8);
    files.mkdir(path, { mode: 0o700 });
    return path;
  },
  /** @param {Path} path @param {Options} [options] */
  rm(path, { recursive, force } = {}) {
    const entry = files.lstat(path, { throwIfNoEntry: !force });
    if (entry?.isDirectory() && !recursive) throw coded(Error, 'ERR_FS_EISDIR', `Path is a directory: rm returned EISDIR (is a directory) ${path}`);
    if (entry) call('rm', [path]);
  },
  /** @param {Path} path @param {Options} [options] */
  rmdir: (path, options) => options?.recursive ? files.rm(path, options) : void call('rmdir', [path]),
  /** @param {Path} path */
  unlink: (path) => void call('unlink', [path]),
  /** @param {Path} from @param {Path} to */
  rename: (from, to) => void call('rename', [from, to]),
  /** @param {Path} target @param {Path} path */
  link: (target, path) => void call('link', [target, path]),
  /** @param {Path} target @param {Path} path */
  symlink: (target, path) => void call('symlink', [target, path]),
  /** @param {Path} path @returns {string} */
  readlink: (path) => call('readlink', [path]),
  /** @param {Path} path @returns {string} */
  realpath: (path) => call('realpath', [require('path').resolve(named(path))]),
  /** @param {Path} path */
  truncate: (path, size = 0) => void call('truncate', [path], size),
  /** @param {Path} path @param {...(Date | number)} times */
  utimes: (path, ...times) => void call('utime', [path], ...times.map((time) => time instanceof Date ? +time : time * 1000)),
  chmod() { throw require('internal/errors').absent('chmod'); },
  watch() { throw require('internal/errors').absent('fs.watch'); },
};

module.exports = { files, Stats, Dirent, constants: { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1 } };
