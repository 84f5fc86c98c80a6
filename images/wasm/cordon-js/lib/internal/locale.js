// Formats for en-US and UTC. Anything else is refused, as wrong text would pass unnoticed.
const { absent } = require('internal/errors');

/** @param {string | undefined} locale @param {object} options @param {Record<string, unknown[] | true>} supported */
function check(locale, options, supported) {
  if (![undefined, 'en', 'en-US', 'default'].includes(locale?.toString() || undefined)) throw absent(`The locale ${locale}`);
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && supported[name] !== true && !supported[name]?.includes(value)) throw absent(`The format ${name}: ${value}`);
  }
}

const currencies = { USD: '$', EUR: '€', GBP: '£' };

/** Rounds the shortest decimal form half up, unlike toFixed. @param {number | bigint} size @param {number} places */
function digits(size, places) {
  if (typeof size === 'bigint') return String(size) + '0'.repeat(places);
  const [mantissa, exponent] = size.toExponential().split('e'), all = mantissa.replace('.', ''), kept = Number(exponent) + 1 + places;
  return String(kept < 0 ? 0 : BigInt(all.padEnd(kept, '0').slice(0, kept)) + (all[kept] >= '5' ? 1n : 0n));
}

/** @param {number | bigint} value @param {string} [locale] @param {Intl.NumberFormatOptions} [options] */
function number(value, locale, options = {}) {
  check(locale, options, {
    style: ['decimal', 'currency', 'percent'], currency: Object.keys(currencies), useGrouping: [true, false],
    minimumFractionDigits: true, maximumFractionDigits: true, minimumIntegerDigits: true,
  });
  const { style, currency, useGrouping = true, minimumIntegerDigits = 1 } = options;
  const [usualLeast, usualMost] = { currency: [2, 2], percent: [0, 0] }[style] ?? [0, 3];
  const least = options.minimumFractionDigits ?? Math.min(usualLeast, options.maximumFractionDigits ?? usualLeast);
  const most = options.maximumFractionDigits ?? Math.max(least, usualMost), size = value < 0 ? -value : value;
  let text = Number.isNaN(size) ? 'NaN' : '∞';
  if (size < Infinity) {
    const all = digits(size, most + (style === 'percent' ? 2 : 0)).padStart(most + minimumIntegerDigits, '0');
    const whole = all.slice(0, all.length - most), fraction = all.slice(whole.length).replace(/0+$/, '').padEnd(least, '0');
    text = (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ',') : whole) + (fraction && '.' + fraction);
  }
  return (value < 0 ? '-' : '') + (style === 'currency' ? currencies[currency] : '') + text + (style === 'percent' ? '%' : '');
}

const months = 'January February March April May June July August September October November December'.split(' ');
const weekdays = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
const dateFields = { year: 'numeric', month: 'numeric', day: 'numeric' }, timeFields = { hour: 'numeric', minute: 'numeric', second: 'numeric' };

/** @param {object} defaults The fields to show if the options name none. @returns {(time: number, locale?: string, options?: Intl.DateTimeFormatOptions) => string} */
const dates = (defaults) => (time, locale, options = {}) => {
  const numeric = ['numeric', '2-digit'], worded = ['long', 'short'], at = new Date(time);
  check(locale, options, {
    weekday: worded, year: numeric, month: [...numeric, ...worded], day: numeric, hour: numeric, minute: numeric, second: numeric,
    hour12: true, timeZone: ['UTC'],
  });
  if (Number.isNaN(+at)) return 'Invalid Date';
  const chosen = Object.keys(defaults).some((name) => options[name]) || (options.weekday && defaults.day);
  const { weekday, year, month, day, hour, minute, second, hour12 = true } = chosen ? options : { ...options, ...defaults };
  const figure = (/** @type {string} */ form, /** @type {number} */ n) => form && (form === '2-digit' ? String(n).padStart(2, '0').slice(-2) : String(n));
  const word = (/** @type {string} */ form, /** @type {string} */ name) => form && (form === 'short' ? name.slice(0, 3) : name);
  const join = (/** @type {string} */ separator, /** @type {string[]} */ ...texts) => texts.filter(Boolean).join(separator);
  const [y, d] = [figure(year, at.getUTCFullYear()), figure(day, at.getUTCDate())];
  const date = worded.includes(month) ? join(day ? ', ' : ' ', join(' ', word(month, months[at.getUTCMonth()]), d), y) : join('/', figure(month, at.getUTCMonth() + 1), d, y);
  const clock = join(':', hour12 ? figure(hour, at.getUTCHours() % 12 || 12) : figure(hour && '2-digit', at.getUTCHours()),
    figure(minute && '2-digit', at.getUTCMinutes()), figure(second && '2-digit', at.getUTCSeconds()));
  const half = hour && hour12 && (at.getUTCHours() < 12 ? 'AM' : 'PM');
  return join(month === 'long' ? ' at ' : ', ', join(', ', word(weekday, weekdays[at.getUTCDay()]), date), join(' ', clock, half));
};

/** @param {string} a @param {string} b @param {Intl.CollatorOptions} options */
function compare(a, b, { numeric, sensitivity }) {
  const [x, y] = [a, b].map((text) => {
    if (numeric) text = text.replace(/\d+/g, (run) => run.padStart(40, '0'));
    if (sensitivity === 'base' || sensitivity === 'case') text = text.normalize('NFD').replace(/[\u0300-\u036f]/g, '');
    return sensitivity === 'base' || sensitivity === 'accent' ? text.toLowerCase() : text;
  });
  return x.localeCompare(y);
}

const date = dates(dateFields);

/** Functions, not classes, as they work without new. @type {Record<string, (locale?: string, options?: object) => object>} */
const Intl = {
  NumberFormat: function (locale, options) { return { format: (value) => number(typeof value === 'bigint' ? value : Number(value), locale, options) }; },
  DateTimeFormat: function (locale, options) {
    return {
      format: (time = Date.now()) => dates(options?.hour ? timeFields : dateFields)(+time, locale, options),
      resolvedOptions: () => ({ locale: 'en-US', timeZone: 'UTC', ...options }),
    };
  },
  Collator: function (_, options = {}) { return { compare: (a, b) => compare(String(a), String(b), options) }; },
};
for (const name of ['DisplayNames', 'ListFormat', 'Locale', 'PluralRules', 'RelativeTimeFormat', 'Segmenter']) {
  Intl[name] = function () { throw absent('Intl.' + name); };
}

module.exports = { Intl, number, date, time: dates(timeFields), dateTime: dates({ ...dateFields, ...timeFields }), compare };
