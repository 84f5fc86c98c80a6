const util = require('util');
class Point { x = 1; y = 2; }
class Stack extends Array {}
const loop = { name: 'loop' };
loop.self = loop;
for (const value of [
  'text', -0, 1e21, 5n, null, undefined, Symbol('s'), [], {}, [[[[1]]]], { a: { b: { c: { d: 1 } } } }, { a: { b: { c: {} } } },
  ["it's", 'a\nb', `"'`], { 'a-b': 1, 2: 3, $c: 4 }, [1, , , 4], Object.assign([1], { extra: true }), new Point(), Point, Stack, Stack.of(1),
  () => {}, function named() {}, async function later() {}, new Map([['k', { v: 1 }]]), new Set([1, 'a']), new Map(), new WeakMap(),
  new Date(0), new Date(NaN), /a+/gi, Object.create(null), loop, new Number(1), new String('s'), new Uint8Array(3), Buffer.from('hi'),
  Promise.resolve(4), new Promise(() => {}), { get a() { return 1; }, set a(_) {} }, (function* () {})(),
  Array.from({ length: 30 }, (_, i) => i * i), Array.from({ length: 120 }, (_, i) => i), Array.from({ length: 26 }, (_, i) => 'w'.repeat(i % 7)),
  Array.from({ length: 8 }, (_, id) => ({ id, tags: ['x'] })), { long: 'x'.repeat(70), more: 1 }, { text: 'line of text\n'.repeat(8) },
  { [util.inspect.custom]: () => 'custom' }, [[1, 2, 3], [4, 5, 6]], { a: [{ b: [1] }] },
]) console.log(value);
for (let n = 55; n < 70; n++) console.log({ k: 'x'.repeat(n), j: 1 }, Object.assign(new Point(), { x: 'x'.repeat(n - 8) }));
console.log('%s is %d, %i, %f, %j, %O and 100%% %c%s', 'x', '4', 4.9, '1.5', { a: 1 }, [1], 'css', 5n, 'rest', { b: 2 });
const keys = new Map([['a', 1], ['b', 2]]).keys();
console.log(keys);
console.log([...keys]);
console.log('%s %s', 'only');
console.log('50%', 1, true);
console.log();
console.group('group');
console.info('a\nb');
console.groupEnd();
console.count();
console.count();
console.dir({ a: { b: { c: { d: 1 } } } }, { depth: null });
console.log(util.inspect({ b: 1, a: [2] }, { sorted: true, compact: false }));
process.stdout.write('no newline');
process.stdout.write(Buffer.from([0xc3, 0xa9, 10]));
