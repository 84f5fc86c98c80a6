const crypto = require('crypto'), zlib = require('zlib'), path = require('path'), assert = require('assert');

/** @param {() => unknown} action */
function outcome(action) {
  try {
    return action();
  } catch (error) {
    return error.name;
  }
}

for (const encoding of ['utf8', 'hex', 'base64', 'base64url', 'latin1', 'ascii', 'utf16le']) {
  const text = Buffer.from('añ😀?>').toString(encoding);
  console.log(JSON.stringify(text), Buffer.from(text, encoding));
}
const b = Buffer.alloc(8, 'ab');
console.log(b.writeUInt16BE(258, 1), b.readInt32LE(0), b.slice(1, 3), b.indexOf('ab', 1), b.write('zz', 7), JSON.stringify(b), Buffer.concat([b, b], 9));
console.log(btoa('ÿa'), atob('/2E='), outcome(() => btoa('€')), new TextEncoder().encode('é'), new TextDecoder().decode(Uint8Array.of(97, 255)));
for (const name of ['md5', 'sha1', 'SHA256', 'sha512', 'sha3-256']) console.log(crypto.createHash(name).update('a').update(b).digest('hex'));
console.log(crypto.createHmac('sha256', 'key').update('m').digest('base64'), crypto.pbkdf2Sync('p', 's', 3, 8, 'sha1'));
console.log(/^[\da-f-]{14}4[\da-f-]{21}$/.test(crypto.randomUUID()), crypto.randomBytes(16).equals(crypto.randomBytes(16)), crypto.randomInt(4, 5));
console.log(String(zlib.gunzipSync(zlib.gzipSync('again'))), String(zlib.inflateSync(Buffer.from('789c4b040000620062', 'hex'))));

for (const p of ['', '/', 'a', '/a/b.tar.gz', 'a//b/../.c/', '../../x.', '/..']) {
  console.log(JSON.stringify([path.normalize(p), path.dirname(p), path.basename(p, '.gz'), path.extname(p), path.join(p, '..', 'z'), path.resolve('/r', p), path.relative('/a/c', '/' + p)]));
}
for (const text of ['HTTPS://u:p@Example.com:443/a/../b c?x=1&y=é#h', '../up?q', '//other.test', '#only', 'mailto:a@example.com', 'file:///a/b', 'http://[::1]:81', 'http://']) {
  console.log(outcome(() => { const u = new URL(text, 'http://example.com/d/e/f?g'); return [u.href, u.origin, u.host, u.pathname, ...u.searchParams].join(' '); }));
}
const url = new URL('http://example.com/?b=1&a=2&b=3');
url.searchParams.set('b', 'x y&');
url.searchParams.sort();
console.log(url, new URLSearchParams({ k: 1 }).toString(), outcome(() => new URL('nonsense')));

const original = { when: new Date(0), map: new Map([[1, new Set([{}])]]), bytes: Uint8Array.of(1) };
original.self = original;
console.log(structuredClone(original), outcome(() => structuredClone(() => {})), 2n ** 80n);
for (const [x, y] of [[1, '1'], [NaN, NaN], [[1], [1, 2]], [{ a: [1] }, { a: ['1'] }], [original, structuredClone(original)], [new Set([[1]]), new Set([[2]])], [new Date(0), new Date(1)]]) {
  console.log(['equal', 'strictEqual', 'deepEqual', 'deepStrictEqual', 'notDeepStrictEqual'].map((name) => outcome(() => assert[name](x, y)) ?? 'ok').join());
}
for (const expected of [TypeError, RangeError, /bad/, /good/, { message: 'bad' }, { name: 'Error' }]) {
  console.log(outcome(() => assert.throws(() => { throw new TypeError('bad'); }, expected)));
}
console.log(outcome(() => assert(0)), outcome(() => assert.throws(() => {})));

for (const options of [{}, { maximumFractionDigits: 0 }, { minimumFractionDigits: 2 }, { style: 'currency', currency: 'USD' }, { style: 'percent' }]) {
  console.log([0, 1.005, -1234567.8915, 0.0004, 999.9999, 1e21, 10n ** 7n].map((n) => n.toLocaleString('en-US', options)).join(' '));
}
const day = new Date('2024-03-05T14:07:09Z');
for (const options of [{}, { weekday: 'long' }, { year: 'numeric', month: 'long', day: 'numeric' }, { month: 'short', year: 'numeric' }, { month: '2-digit', day: '2-digit' }]) {
  console.log(day.toLocaleDateString('en-US', options), '|', day.toLocaleString('en-US', options).replace(/\s/g, ' '));
}
console.log(day.toLocaleTimeString('en-US', { hour12: false }), ['a10', 'B1', 'a9'].sort(new Intl.Collator('en', { numeric: true }).compare));
