/** @param {any} value */
const kind = (value) => Object.prototype.toString.call(value);

/**
 * Compares as assert.deepStrictEqual does or, without strict, assert.deepEqual.
 * @param {any} a @param {any} b @param {boolean} strict @param {[object, object][]} open The comparisons under way.
 * @returns {boolean}
 */
function equal(a, b, strict, open = []) {
  if (Object.is(a, b)) return true;
  const objects = [a, b].filter((value) => typeof value === 'object' && value !== null).length;
  if (objects < 2) return !strict && objects === 0 && a == b;
  if (kind(a) !== kind(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
  if (open.some(([x, y]) => x === a && y === b)) return true;
  const inner = [...open, [a, b]], same = (/** @type {unknown} */ x, /** @type {unknown} */ y) => equal(x, y, strict, inner);

  if (Array.isArray(a) && a.length !== b.length) return false;
  if ([Date, Number, String, Boolean].some((type) => a instanceof type) && !Object.is(a.valueOf(), b.valueOf())) return false;
  if ((a instanceof RegExp || a instanceof Error) && String(a) !== String(b)) return false;
  if (a instanceof ArrayBuffer && host.compare(a, b) !== 0) return false;
  if (a instanceof Set || a instanceof Map) {
    if (a.size !== b.size) return false;
    /** @returns {unknown[]} */
    const unmatched = (/** @type {Set | Map} */ x, /** @type {Set | Map} */ y) =>
      [...x].filter((item) => x instanceof Set ? !y.has(item) : !y.has(item[0]) || !same(item[1], y.get(item[0])));
    const left = unmatched(b, a);
    for (const item of unmatched(a, b)) {
      const at = left.findIndex((other) => same(item, other));
      if (at < 0) return false;
      left.splice(at, 1);
    }
  }
  const [keys, others] = [a, b].map((object) => Reflect.ownKeys(object)
    .filter((key) => (strict || typeof key === 'string') && Object.prototype.propertyIsEnumerable.call(object, key)));
  return keys.length === others.length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

module.exports = equal;
