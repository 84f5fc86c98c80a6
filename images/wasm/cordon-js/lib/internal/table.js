const { inspect, width } = require('internal/inspect');

/** @param {unknown} value */
function cell(value) {
  const large = Object(value) === value && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: large ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** Returns each column, headed by its name. @param {object} data @param {string[]} [only] @returns {string[][]} */
function columnsOf(data, only) {
  if (data instanceof Map || data instanceof Set) {
    const values = [...data.values()].map(cell), keys = data instanceof Map ? [['Key', ...[...data.keys()].map(cell)]] : [];
    return [['(iteration index)', ...values.map((_, i) => String(i))], ...keys, ['Values', ...values]];
  }
  const rows = Object.values(data), objects = rows.filter((row) => Object(row) === row);
  const names = only ?? Object.keys(Object.assign({}, ...objects));
  const columns = names.map((name) => [name, ...rows.map((row) => Object(row) === row && Object.hasOwn(row, name) ? cell(row[name]) : '')]);
  if (objects.length < rows.length) columns.push(['Values', ...rows.map((row) => Object(row) === row ? '' : cell(row))]);
  return [['(index)', ...Object.keys(data)], ...columns];
}

/** Draws console.table. @param {object} data @param {string[]} [only] */
module.exports = (data, only) => {
  const columns = columnsOf(data, only), widths = columns.map((column) => Math.max(...column.map(width)));
  const rule = (/** @type {string} */ [left, middle, right]) => left + widths.map((n) => '─'.repeat(n + 2)).join(middle) + right;
  const [head, ...rows] = columns[0].map((_, row) =>
    `│ ${columns.map((column, i) => column[row] + ' '.repeat(widths[i] - width(column[row]))).join(' │ ')} │`);
  return [rule('┌┬┐'), head, rule('├┼┤'), ...rows, rule('└┴┘')].join('\n');
};
