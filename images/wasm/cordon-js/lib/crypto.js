const { Buffer } = require('buffer'), { bytes } = require('internal/text'), { absent, coded } = require('internal/errors');

/** @typedef {string | ArrayBuffer | ArrayBufferView} Data */

/** @param {string} algorithm */
function known(algorithm) {
  const name = String(algorithm).toLowerCase().replace(/^sha-/, 'sha');
  if (!host.hashes().includes(name)) throw new Error(`Digest method not supported: ${algorithm}. There are ${host.hashes().join(', ')}`);
  return name;
}

class Hash {
  #sum;
  /** @type {Buffer[]} */
  #parts = [];

  /** @param {(data: Buffer) => ArrayBuffer} sum */
  constructor(sum) { this.#sum = sum; }

  /** @param {Data} data @param {string} [encoding] */
  update(data, encoding) {
    this.#parts.push(Buffer.from(bytes(data, encoding)));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const sum = Buffer.from(this.#sum(Buffer.concat(this.#parts)));
    return encoding && encoding !== 'buffer' ? sum.toString(encoding) : sum;
  }
}

/** @param {string} algorithm */
const createHash = (algorithm) => new Hash(host.hash.bind(null, known(algorithm)));

/** @template {ArrayBufferView} T @param {T} array */
function getRandomValues(array) {
  host.random(bytes(array));
  return array;
}

/** Gives a function an optional callback. @param {(...values: any[]) => unknown} make */
const withCallback = (make) => (/** @type {any[]} */ ...values) =>
  typeof values.at(-1) === 'function' ? void require('timers').setImmediate(values.pop(), null, make(...values)) : make(...values);

const randomBytes = withCallback((size) => getRandomValues(Buffer.alloc(size)));

function randomUUID() {
  const id = randomBytes(16);
  id[6] = id[6] & 0x0f | 0x40;
  id[8] = id[8] & 0x3f | 0x80;
  return id.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const randomInt = withCallback((min, max) => {
  if (max === undefined) [min, max] = [0, min];
  const range = max - min, all = 2 ** 48;
  if (!(Number.isInteger(range) && range > 0 && range < all)) throw coded(RangeError, 'ERR_OUT_OF_RANGE', 'max - min must be a whole number from 1 to 2 ** 48 - 1');
  for (;;) {
    const n = parseInt(randomBytes(6).toString('hex'), 16);
    if (n < all - all % range) return min + n % range;
  }
});

const pbkdf2 = withCallback((password, salt, rounds, size, digest) => Buffer.from(host.pbkdf2(known(digest), bytes(password), bytes(salt), rounds, size)));

const subtle = {
  /** @param {string | {name: string}} algorithm @param {Data} data */
  digest: async (algorithm, data) => host.hash(known(algorithm.name ?? algorithm), bytes(data)),
};

module.exports = {
  createHash, randomBytes, randomInt, randomUUID, getRandomValues, randomFillSync: getRandomValues, pbkdf2, pbkdf2Sync: pbkdf2, subtle,
  webcrypto: { getRandomValues, randomUUID, subtle },
  getHashes: () => [...host.hashes()],
  /** @param {string} algorithm @param {Data} key */
  createHmac: (algorithm, key) => new Hash(host.hmac.bind(null, known(algorithm), bytes(key))),
  /** @param {string} algorithm @param {Data} data */
  hash: (algorithm, data, encoding = 'hex') => createHash(algorithm).update(data).digest(encoding),
  /** @param {Data} a @param {Data} b */
  timingSafeEqual(a, b) {
    const [x, y] = [bytes(a), bytes(b)];
    if (x.length !== y.length) throw coded(RangeError, 'ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH', 'Input buffers must have the same byte length');
    return x.reduce((differences, byte, i) => differences | byte ^ y[i], 0) === 0;
  },
};
for (const name of ['createCipheriv', 'createDecipheriv', 'createSign', 'createVerify', 'generateKeyPair', 'generateKeyPairSync', 'scrypt', 'scryptSync']) {
  module.exports[name] = () => { throw absent('crypto.' + name); };
}
