// URLs of the usual forms. Hosts are neither converted to Punycode nor read as numbers.
const { coded } = require('internal/errors');

const custom = Symbol.for('nodejs.util.inspect.custom');
const defaultPorts = { 'http:': '80', 'https:': '443', 'ws:': '80', 'wss:': '443', 'ftp:': '21', 'file:': '' };

/** @param {string} text @param {RegExp} unsafe */
const percent = (text, unsafe) => text.toWellFormed().replace(unsafe, (run) => host.decode(host.encode(run, 'utf8'), 'hex').toUpperCase().replace(/../g, '%$&'));
/** @param {string} text */
const unpercent = (text) => text.replace(/(%[0-9a-f]{2})+/gi, (run) => host.decode(host.encode(run.replaceAll('%', ''), 'hex'), 'utf8'));
/** @param {string} query @returns {[string, string][]} */
const parseQuery = (query) => query.replace(/^\?/, '').split('&').filter(Boolean)
  .map((pair) => /^([^=]*)=?(.*)$/s.exec(pair.replaceAll('+', ' ')).slice(1).map(unpercent));

/** What ties parameters to their URL. @type {WeakMap<URLSearchParams, (query: string) => void>} */
const onChange = new WeakMap();
/** @type {(parameters: URLSearchParams, query: string) => void} */
let reset;

class URLSearchParams {
  /** @type {[string, string][]} */
  #pairs;
  static { reset = (parameters, query) => { parameters.#pairs = parseQuery(query); }; }

  /** @param {string | Iterable<[string, string]> | Record<string, string>} [init] */
  constructor(init = '') {
    this.#pairs = typeof init === 'string' ? parseQuery(init) : [...init[Symbol.iterator] ? init : Object.entries(init)].map((pair) => pair.map(String));
  }

  /** @param {[string, string][]} pairs */
  #change(pairs) {
    this.#pairs = pairs;
    onChange.get(this)?.(String(this));
  }

  get size() { return this.#pairs.length; }
  /** @param {string} name */
  getAll(name) { return this.#pairs.filter(([key]) => key === String(name)).map(([, value]) => value); }
  /** @param {string} name */
  get(name) { return this.getAll(name)[0] ?? null; }
  /** @param {string} name */
  has(name) { return this.get(name) !== null; }
  /** @param {string} name @param {unknown} value */
  append(name, value) { this.#change([...this.#pairs, [String(name), String(value)]]); }
  /** @param {string} name */
  delete(name) { this.#change(this.#pairs.filter(([key]) => key !== String(name))); }
  /** @param {string} name @param {unknown} value */
  set(name, value) {
    const at = this.#pairs.findIndex(([key]) => key === String(name));
    this.#change(this.#pairs.filter(([key]) => key !== String(name)).toSpliced(at < 0 ? Infinity : at, 0, [String(name), String(value)]));
  }
  sort() { this.#change(this.#pairs.toSorted(([a], [b]) => a < b ? -1 : Number(a > b))); }
  /** @param {(value: string, name: string, all: URLSearchParams) => void} visit */
  forEach(visit) { for (const [key, value] of this) visit(value, key, this); }
  keys() { return this.#pairs.map(([key]) => key).values(); }
  values() { return this.#pairs.map(([, value]) => value).values(); }
  entries() { return this.#pairs.map((pair) => [...pair]).values(); }
  [Symbol.iterator]() { return this.entries(); }
  toString() { return this.#pairs.map((pair) => pair.map((text) => percent(text, /[^\w*. -]+/g).replaceAll(' ', '+')).join('=')).join('&'); }
  [custom](_depth, _options, /** @type {(value: unknown) => string} */ inspect) {
    return `URLSearchParams {${this.#pairs.map(([key, value]) => ` ${inspect(key)} => ${inspect(value)}`).join()}${this.size ? ' ' : ''}}`;
  }
}

/** @param {string} path */
function withoutDots(path) {
  const kept = [], names = path.replace(/^\//, '').split('/');
  for (const name of names) {
    if (name === '..') kept.pop();
    else if (name !== '.') kept.push(name);
  }
  return '/' + [...kept, ...['.', '..'].includes(names.at(-1)) ? [''] : []].join('/');
}

/** @param {string} mark @param {string} text @param {RegExp} unsafe */
const marked = (mark, text, unsafe) => text && text !== mark ? percent(text.startsWith(mark) ? text : mark + text, unsafe) : '';

/** How each part is tidied when it is set. @type {Record<string, (text: string, url: URL) => string>} */
const parts = {
  protocol: (text) => text.toLowerCase().replace(/:?$/, ':'),
  username: (text) => percent(text, /[^\w!$%&'()*+,.~-]+/g),
  password: (text) => parts.username(text),
  hostname: (text) => text.toLowerCase(),
  port: (text, url) => text && String(+text) !== defaultPorts[url.protocol] ? String(+text) : '',
  pathname: (text, url) => url.protocol in defaultPorts || text.startsWith('/') ? withoutDots(percent(text, /([^!-~]|["#<>?`{}])+/g)) : text,
  search: (text) => marked('?', text, /([^!-~]|["#'<>])+/g),
  hash: (text) => marked('#', text, /([^!-~]|["<>`])+/g),
};

class URL {
  /** @type {Record<string, string>} */
  #parts = {};
  #slashes = false;
  #parameters = new URLSearchParams();

  static {
    for (const [name, tidy] of Object.entries(parts)) {
      Object.defineProperty(this.prototype, name, {
        get() { return this.#parts[name]; },
        set(value) {
          this.#parts[name] = tidy(String(value), this);
          if (name === 'search') reset(this.#parameters, this.search);
        },
      });
    }
  }

  /** @param {string | URL} input @param {string | URL} [base] */
  constructor(input, base) {
    this.#parse(String(input).trim(), base === undefined ? undefined : new URL(base));
    onChange.set(this.#parameters, (query) => { this.#parts.search = query && '?' + query; });
  }

  /** @param {string} input @param {URL} [base] */
  #parse(input, base) {
    let [, protocol, authority, pathname, search = '', hash = ''] = /^([a-z][a-z\d+.-]*:)?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(input);
    if (!protocol && base && authority === undefined) {
      authority = base.#slashes ? base.#authority() : undefined;
      if (!pathname) [pathname, search] = [base.pathname, search || base.search];
      else if (!pathname.startsWith('/')) pathname = base.pathname.replace(/[^/]*$/, '') + pathname;
    }
    protocol = protocol?.toLowerCase() ?? base?.protocol;
    const [valid, username = '', password = '', hostname, port = ''] = /^(?:([^:]*)(?::(.*))?@)?(\[[\da-f:.]+\]|[^\s:<>@[\]^|%]*)(?::(\d*))?$/i.exec(authority ?? '') ?? [];
    if (!protocol || valid === undefined || port > 65535 || (defaultPorts[protocol] && !hostname)) {
      throw Object.assign(coded(TypeError, 'ERR_INVALID_URL', 'Invalid URL'), { input });
    }
    this.#slashes = authority !== undefined || protocol === 'file:';
    Object.assign(this, { protocol, username, password, hostname, port, pathname, search, hash });
  }

  #authority() { return (this.username || this.password ? `${this.username}${this.password && ':' + this.password}@` : '') + this.host; }

  /** @param {string | URL} input @param {string | URL} [base] */
  static canParse(input, base) {
    try {
      return Boolean(new URL(input, base));
    } catch {
      return false;
    }
  }

  get host() { return this.hostname + (this.port && ':' + this.port); }
  set host(text) { [, this.hostname, this.port = this.port] = /^(.*?)(?::(\d+))?$/.exec(text); }
  get origin() { return defaultPorts[this.protocol] ? `${this.protocol}//${this.host}` : 'null'; }
  get searchParams() { return this.#parameters; }
  get href() { return this.protocol + (this.#slashes ? '//' + this.#authority() : '') + this.pathname + this.search + this.hash; }
  set href(text) { this.#parse(String(text)); }
  toString() { return this.href; }
  toJSON() { return this.href; }
  [custom](_depth, _options, /** @type {(value: unknown) => string} */ inspect) {
    const names = ['href', 'origin', 'protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'searchParams', 'hash'];
    return 'URL ' + inspect(Object.fromEntries(names.map((name) => [name, this[name]])));
  }
}

module.exports = {
  URL, URLSearchParams,
  /** @param {string | URL} url */
  fileURLToPath(url) {
    const { protocol, pathname } = new URL(url);
    if (protocol !== 'file:') throw coded(TypeError, 'ERR_INVALID_URL_SCHEME', 'The URL must be of scheme file');
    return unpercent(pathname);
  },
  /** @param {string} path */
  pathToFileURL: (path) => new URL('file://' + percent(require('path').resolve(path), /[%#?]/g) + (path.endsWith('/') ? '/' : '')),
};
