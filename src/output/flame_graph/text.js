// Numbers and places as people read them, and elements that hold them.
/* exported byId, element, button, percent, signedPoints, grouped, counted, duration, amountIn,
   hasScaledUnit, amountWithUnit, baseName, shortPlace, joined */
'use strict';

const byId = (id) => document.getElementById(id);

/** Text never passes through the HTML parser. Contents that are false or absent are left out. */
function element(tag, className, ...contents) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...contents.filter(Boolean));
  return made;
}

function button(className, text, onClick) {
  const made = element('button', className, text);
  made.addEventListener('click', onClick);
  return made;
}

/** Rounds as the printed table does: C takes an exact half to the even digit. */
function fixed(number, decimals) {
  const isHalf = (number * 2 ** (decimals + 1)) % 2 === 1;
  const below = Math.floor(number * 10 ** decimals);
  return (isHalf && below % 2 === 0 ? below / 10 ** decimals : number).toFixed(decimals);
}

function percent(part, whole) {
  return `${fixed(whole ? part * (100 / whole) : 0, 1)}%`;
}

/** A difference of two shares, in percentage points. */
function signedPoints(difference) {
  const size = fixed(Math.abs(100 * difference), 1);
  return size === '0.0' ? size : `${difference < 0 ? '−' : '+'}${size}`;
}

// `toLocaleString` loads locale data on first use, which delays the opening of the page.
function grouped(number) {
  return Math.round(number)
    .toString()
    .replace(/\B(?=(\d{3})+$)/g, ',');
}

function counted(number, plural) {
  return `${grouped(number)} ${Math.round(number) === 1 ? plural.replace(/s$/, '') : plural}`;
}

const SCALES = new Map([
  ['nanoseconds', {step: 1000, names: ['ns', 'µs', 'ms', 's']}],
  ['bytes', {step: 1024, names: ['B', 'KiB', 'MiB', 'GiB', 'TiB']}],
]);

/** With three digits, as `usp_format_amount` gives it to the printed table. */
function scaled(value, {step, names}) {
  let number = value;
  let index = 0;
  for (; number >= 999.5 && index < names.length - 1; index++) number /= step;
  return `${fixed(number, index ? (number < 99.95) + (number < 9.995) : 0)} ${names[index]}`;
}

function duration(nanoseconds) {
  return scaled(nanoseconds, SCALES.get('nanoseconds')).replace(/\.0+ |(\.\d)0 /, '$1 ');
}

function hasScaledUnit(column) {
  return SCALES.has(column.unit);
}

/** For tables, whose headings already say what a plain number counts. */
function amountIn(column, value) {
  return hasScaledUnit(column) ? scaled(value, SCALES.get(column.unit)) : grouped(value);
}

function amountWithUnit(column, value) {
  if (hasScaledUnit(column)) return amountIn(column, value);
  if (column.unit !== 'count') return counted(value, column.unit);
  return counted(value, column.type.endsWith('_objects') ? 'objects' : column.type);
}

function baseName(file) {
  return file.split(/[\\/]/).pop();
}

function shortPlace({file, line}) {
  return `${baseName(file)}:${line}`;
}

function joined(facts) {
  return facts.filter(Boolean).join(' · ');
}
