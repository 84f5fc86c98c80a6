const equal = require('internal/equal');

/** @typedef {string | Error | undefined} Message */

/** @param {unknown} value */
const show = (value) => require('internal/inspect').inspect(value, { depth: 20 });

class AssertionError extends Error {
  /** @param {{message?: string, actual?: unknown, expected?: unknown, operator?: string}} details */
  constructor({ message, actual, expected, operator }) {
    super(message);
    Object.assign(this, { name: 'AssertionError', code: 'ERR_ASSERTION', actual, expected, operator });
  }
}

/** @param {Message} message @param {string} otherwise @param {object} [details] @returns {never} */
function fail(message, otherwise, details) {
  throw message instanceof Error ? message : new AssertionError({ message: message ?? otherwise, ...details });
}

/** @param {unknown} actual @param {Message} [message] */
function ok(actual, message) {
  if (!actual) fail(message, 'The expression evaluated to a falsy value', { actual, expected: true, operator: '==' });
}

/** @param {any} error @param {any} expected A class, a test, a pattern or properties. */
function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === 'function') {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !Error.isPrototypeOf(expected) && expected(error) === true;
  }
  return [...Object.keys(expected), ...expected instanceof Error ? ['name', 'message'] : []].every((key) =>
    expected[key] instanceof RegExp && typeof error?.[key] === 'string' ? expected[key].test(error[key]) : equal(error?.[key], expected[key], true));
}

/** @typedef {{error: unknown} | undefined} Outcome */

/** @param {Function} action @returns {Outcome} */
function attempt(action) {
  if (typeof action !== 'function') throw require('internal/errors').wrongType('fn', 'of type function', action);
  try {
    action();
  } catch (error) {
    return { error };
  }
}

/** @param {Promise<unknown> | Function} action @returns {Promise<Outcome>} */
const settle = async (action) => (typeof action === 'function' ? action() : action).then(() => undefined, (error) => ({ error }));

/** @param {string} what @param {Outcome} outcome @param {any} [expected] @param {Message} [message] */
function expectFailure(what, outcome, expected, message) {
  if (typeof expected === 'string') [expected, message] = [undefined, expected];
  if (!outcome) fail(message, `Missing expected ${what}.`, { expected });
  if (expected && !matches(outcome.error, expected)) fail(message, `The ${what} does not match ${show(expected)}`, { actual: outcome.error, expected });
}

/** @param {string} what @param {Outcome} outcome */
function expectSuccess(what, outcome) {
  if (outcome) fail(undefined, `Got unwanted ${what}.\nActual message: "${outcome.error?.message}"`, { actual: outcome.error });
}

/** @type {Record<string, (...values: any[]) => unknown>} */
const checks = {
  ok, AssertionError,
  fail: (message) => fail(message, 'Failed'),
  ifError(actual) { if (actual !== null && actual !== undefined) fail(undefined, `ifError got unwanted exception: ${actual.message ?? show(actual)}`, { actual }); },
  throws: (action, ...rest) => expectFailure('exception', attempt(action), ...rest),
  rejects: async (action, ...rest) => expectFailure('rejection', await settle(action), ...rest),
  doesNotThrow: (action) => expectSuccess('exception', attempt(action)),
  doesNotReject: async (action) => expectSuccess('rejection', await settle(action)),
};

for (const [name, opposite, relation, test] of [
  ['equal', 'notEqual', 'loosely equal', (a, b) => a == b || Object.is(a, b)],
  ['strictEqual', 'notStrictEqual', 'strictly equal', Object.is],
  ['deepEqual', 'notDeepEqual', 'loosely deep-equal', (a, b) => equal(a, b, false)],
  ['deepStrictEqual', 'notDeepStrictEqual', 'strictly deep-equal', (a, b) => equal(a, b, true)],
  ['match', 'doesNotMatch', 'a match', (text, pattern) => typeof text === 'string' && pattern.test(text)],
]) {
  for (const [operator, wanted] of [[name, true], [opposite, false]]) {
    checks[operator] = (actual, expected, message) => {
      if (test(actual, expected) === wanted) return;
      const values = `${show(actual)} ${wanted ? '!==' : '==='} ${show(expected)}`;
      fail(message, `Expected values ${wanted ? '' : 'not '}to be ${relation}:\n\n${values}\n`, { actual, expected, operator });
    };
  }
}

const strict = Object.assign(ok.bind(), checks, {
  equal: checks.strictEqual, notEqual: checks.notStrictEqual, deepEqual: checks.deepStrictEqual, notDeepEqual: checks.notDeepStrictEqual,
});
module.exports = Object.assign(ok, checks, { strict: Object.assign(strict, { strict }) });
