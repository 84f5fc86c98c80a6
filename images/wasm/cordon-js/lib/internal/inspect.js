// Shows values as Node's util.inspect and util.format do.

/**
 * @typedef {object} State
 * @property {number} depth
 * @property {number} breakLength
 * @property {number} maxArrayLength
 * @property {number} maxStringLength
 * @property {number | boolean} compact
 * @property {boolean} sorted
 * @property {object[]} parents The objects being shown.
 * @property {object[]} circular Those that were met inside themselves.
 * @property {number} indent
 * @property {number} lastLevel The level of the object that was opened last.
 */

const custom = Symbol.for('nodejs.util.inspect.custom');
const escapes = { '\n': '\\n', '\t': '\\t', '\r': '\\r', '\b': '\\b', '\f': '\\f', '\\': '\\\\' };

/** @param {number} n @param {string} noun */
const some = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;

/** Counts the columns that a terminal gives to text. @param {string} text */
function width(text) {
  if (!/[^ -~]/.test(text)) return text.length;
  return [...text.replace(/[\u0300-\u036f\u200b-\u200f\ufe00-\ufe0f]/g, '')]
    .reduce((n, c) => n + (c.length > 1 || /[\u2705\u274c\u2e80-\ud7a3\uff01-\uff60]/.test(c) ? 2 : 1), 0);
}

/** @param {string} text */
function quote(text) {
  const mark = ["'", '"', '`'].find((q) => !text.includes(q)) ?? "'";
  const escaped = text.replace(/[\x00-\x1f\x7f-\x9f\\]/g, (c) => escapes[c] ?? '\\x' + c.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0'));
  return mark + escaped.replaceAll(mark, '\\' + mark) + mark;
}

/** @param {State} state @param {unknown} value */
function primitive(state, value) {
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'string') return Object.is(value, -0) ? '-0' : String(value);
  const text = value.slice(0, state.maxStringLength), left = value.length - text.length;
  const long = text.length > 16 && text.length > state.breakLength - state.indent - 4;
  const lines = long ? text.match(/[^\n]*\n|[^\n]+/g) : [text];
  return lines.map(quote).join(' +\n' + ' '.repeat(state.indent + 2)) + (left > 0 ? `... ${some(left, 'more character')}` : '');
}

/** @param {object} value @returns {string | null} */
function className(value) {
  for (let o = value; o; o = Object.getPrototypeOf(o)) {
    const type = Object.getOwnPropertyDescriptor(o, 'constructor')?.value;
    if (typeof type === 'function' && type.name && Object.prototype.isPrototypeOf.call(type.prototype ?? {}, value)) return type.name;
  }
  return Object.getPrototypeOf(value) ? 'Object' : null;
}

/** @param {Function} f */
function functionLabel(f) {
  if (!/^class\b[^(]/.test(Function.prototype.toString.call(f))) return `[${className(f)}${f.name ? ': ' + f.name : ' (anonymous)'}]`;
  const parent = Object.getPrototypeOf(f).name;
  return `[class ${f.name || '(anonymous)'}${parent ? ' extends ' + parent : ''}]`;
}

/** @param {State} state @param {Error} error @param {string} type */
function errorLabel(state, error, type) {
  const name = error.name === 'Error' && type.endsWith('Error') ? type : error.name;
  const head = error.message ? `${name}: ${error.message}` : name, frames = require('internal/errors').frames(error);
  return (frames.length > 0 ? [head, ...frames].join('\n') : `[${head}]`).replaceAll('\n', '\n' + ' '.repeat(state.indent));
}

/** @param {State} state @param {ArrayLike<unknown>} list @param {(value: unknown) => string} child */
function elements(state, list, child) {
  const shown = [];
  let i = 0;
  while (i < list.length && shown.length < state.maxArrayLength) {
    const start = i;
    while (i < list.length && !(i in list)) i++;
    shown.push(i > start ? `<${some(i - start, 'empty item')}>` : child(list[i++]));
  }
  return i < list.length ? [...shown, `... ${some(list.length - i, 'more item')}`] : shown;
}

/** Returns what an iterator has left, and makes it give that again. @param {IterableIterator<unknown>} iterator */
function peek(iterator) {
  const left = [...iterator], again = left.values();
  Object.defineProperty(iterator, 'next', { value: () => again.next(), configurable: true });
  return left;
}

/**
 * Says what goes before an object's braces, and inside them before its properties.
 * With `bare`, the braces are left out if empty.
 * @param {State} state @param {any} value @param {string | null} type @param {(value: unknown) => string} child
 * @returns {{label: string, bare?: boolean, list?: boolean, items?: () => string[]}}
 */
function shape(state, value, type, child) {
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView))) {
    return { label: type === 'Array' ? '' : `${type}(${value.length})`, list: true, items: () => elements(state, value, child) };
  }
  if (value instanceof Set) return { label: `${type}(${value.size})`, items: () => elements(state, [...value], child) };
  if (value instanceof Map) {
    return { label: `${type}(${value.size})`, items: () => elements(state, [...value], ([k, v]) => `${child(k)} => ${child(v)}`) };
  }
  if (typeof value === 'function') return { label: functionLabel(value), bare: true };
  if (value instanceof Error) return { label: errorLabel(state, value, type), bare: true };
  if (value instanceof RegExp) return { label: String(value), bare: true };
  if (value instanceof Date) return { label: value.toJSON() ?? 'Invalid Date', bare: true };
  if ([Number, String, Boolean, BigInt, Symbol].some((box) => value instanceof box)) {
    return { label: `[${type}: ${primitive(state, value.valueOf())}]`, bare: true };
  }
  if (value instanceof WeakMap || value instanceof WeakSet) return { label: type, items: () => ['<items unknown>'] };
  if (value instanceof ArrayBuffer) {
    const contents = inspect(require('buffer').Buffer.from(value)).replace('Buffer ', '');
    return { label: type, items: () => [`[Uint8Contents]: ${contents}`, `byteLength: ${value.byteLength}`] };
  }
  if (value instanceof Promise) {
    const [status, result] = host.promiseState(value);
    return { label: type, items: () => [status === 'pending' ? '<pending>' : (status === 'rejected' ? '<rejected> ' : '') + child(result)] };
  }
  const tag = value[Symbol.toStringTag];
  if (tag === 'Map Iterator' || tag === 'Set Iterator') return { label: `[${tag}]`, items: () => elements(state, peek(value), child) };
  if (type === null) return { label: `[${tag ?? 'Object'}: null prototype]` };
  if (tag === 'Generator') return { label: 'Object [Generator]' };
  return { label: typeof tag === 'string' && tag !== type ? `${type} [${tag}]` : type === 'Object' ? '' : type };
}

/** @param {any} value @param {boolean} indexed @returns {(string | symbol)[]} */
function keysOf(value, indexed) {
  let keys = indexed && value.length > 1000 ? [] : Object.keys(value);
  if (indexed) keys = keys.filter((key) => String(key >>> 0) !== key);
  if (value instanceof Error) {
    keys = keys.filter((key) => !['name', 'message', 'stack'].includes(key));
    keys.push(...['cause', 'errors'].filter((key) => Object.hasOwn(value, key) && !keys.includes(key)));
  }
  return [...keys, ...Object.getOwnPropertySymbols(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key))];
}

/** @param {object} object @param {string | symbol} key @param {(value: unknown) => string} child */
function property(object, key, child) {
  const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(object, key);
  const name = typeof key === 'symbol' || !enumerable ? `[${String(key)}]` : /^[a-zA-Z_]\w*$/.test(key) ? key : quote(key);
  return `${name}: ${get || set ? `[${[get && 'Getter', set && 'Setter'].filter(Boolean).join('/')}]` : child(value)}`;
}

/** Sets a long list's short items in columns. @param {State} state @param {string[]} items @param {ArrayLike<unknown>} list */
function inColumns(state, items, list) {
  const cells = items.length > state.maxArrayLength ? items.slice(0, -1) : items, widths = cells.map(width);
  const total = widths.reduce((sum, n) => sum + n + 2, 0), widest = Math.max(...widths) + 2;
  if (widest * 3 + state.indent >= state.breakLength || (total / widest <= 5 && widest > 8)) return items;
  const weighted = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const count = Math.min(Math.round(Math.sqrt(2.5 * weighted * cells.length) / weighted),
    Math.floor((state.breakLength - state.indent) / widest), state.compact * 4, 15);
  if (count <= 1) return items;
  const columns = Array.from({ length: count }, (_, c) => Math.max(...widths.filter((_, i) => i % count === c)));
  const numeric = items.every((_, i) => typeof list[i] === 'number' || typeof list[i] === 'bigint'), rows = [];
  for (let start = 0; start < cells.length; start += count) {
    rows.push(cells.slice(start, start + count).map((cell, c, row) => {
      const padding = ' '.repeat(columns[c] - widths[start + c]);
      return numeric ? padding + cell + (c < row.length - 1 ? ', ' : '') : c < row.length - 1 ? `${cell}, ${padding}` : cell;
    }).join(''));
  }
  return [...rows, ...items.slice(cells.length)];
}

/** @param {State} state @param {any} value @param {number} level @returns {string} */
function show(state, value, level) {
  if (Object(value) !== value) return primitive(state, value);
  const newline = '\n' + ' '.repeat(state.indent);
  if (typeof value[custom] === 'function' && value.constructor?.prototype !== value) {
    const own = value[custom](state.depth - level, { ...state, stylize: String }, inspect);
    if (own !== value) return typeof own === 'string' ? own.replaceAll('\n', newline) : show(state, own, level);
  }
  if (state.parents.includes(value)) {
    return `[Circular *${state.circular.indexOf(value) + 1 || state.circular.push(value)}]`;
  }
  const type = className(value), child = (/** @type {unknown} */ v) => show(state, v, level + 1);
  const { label, bare, list, items } = shape(state, value, type, child), keys = keysOf(value, list || value instanceof String);
  let open = (label && label + ' ') + (list ? '[' : '{');
  const close = list ? ']' : '}';
  if (keys.length === 0 && (!items || (list ? value.length : value.size) === 0)) return bare ? label : open + close;
  if (level > state.depth) return type ? `[${type}]` : label;

  state.parents.push(value);
  state.lastLevel = level;
  state.indent += 2;
  const properties = () => keys.map((key) => property(value, key, child));
  const entries = [...items?.() ?? [], ...state.sorted ? properties().sort() : properties()];
  state.indent -= 2;
  state.parents.pop();

  if (state.circular.includes(value)) open = `<ref *${state.circular.indexOf(value) + 1}> ${open}`;
  const rows = list && state.compact && entries.length > 6 ? inColumns(state, entries, value) : entries;
  const length = rows.reduce((sum, row) => sum + row.length + 2, state.indent + open.length + 10 - (bare ? 1 : 0));
  const fits = rows.length === entries.length && state.lastLevel - level < state.compact && length <= state.breakLength;
  if (fits && ![open, ...rows].some((text) => text.includes('\n'))) return `${open} ${rows.join(', ')} ${close}`;
  return `${open}${newline}  ${rows.join(`,${newline}  `)}${newline}${close}`;
}

/** @param {unknown} value @param {Partial<State> | boolean} [options] @param {number | null} [depth] */
function inspect(value, options, depth) {
  const state = { ...inspect.defaultOptions, ...depth !== undefined && { depth }, ...options, parents: [], circular: [], indent: 0, lastLevel: 0 };
  for (const limit of ['depth', 'maxArrayLength', 'maxStringLength']) state[limit] ??= Infinity;
  if (state.compact === true) state.compact = Infinity;
  return show(state, value, 0);
}
inspect.custom = custom;
inspect.defaultOptions = { depth: 2, breakLength: 80, maxArrayLength: 100, maxStringLength: 10000, compact: 3, sorted: false };

/** @param {(value: any) => number} convert @returns {(value: unknown) => string} */
const numeric = (convert) => (v) => inspect(typeof v === 'bigint' ? v : typeof v === 'symbol' ? NaN : convert(v));

/** @type {Record<string, (value: any) => string>} */
const verbs = {
  s(v) {
    if (typeof v !== 'object' || v === null) return typeof v === 'number' || typeof v === 'bigint' ? inspect(v) : String(v);
    return v.toString && !String(v.toString).includes('[native code]') ? String(v) : inspect(v, { depth: 0 });
  },
  d: numeric(Number), i: numeric(parseInt), f: (v) => inspect(parseFloat(v)),
  j: (v) => JSON.stringify(v), o: (v) => inspect(v, { depth: 4 }), O: (v) => inspect(v), c: () => '',
};

/** @param {...unknown} values */
function format(...values) {
  if (typeof values[0] === 'string' && values.length > 1) {
    const text = values.shift().replace(/%([sdifjoOc%])/g, (all, verb) => verb === '%' ? '%' : values.length > 0 ? verbs[verb](values.shift()) : all);
    values.unshift(text);
  }
  return values.map((value) => typeof value === 'string' ? value : inspect(value)).join(' ');
}

module.exports = { inspect, format, width };
