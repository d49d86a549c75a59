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
function tenths(number) {
  return (number % 1 === 0.25 ? number - 0.05 : number).toFixed(1);
}

function percent(part, whole) {
  return `${tenths(whole ? part * (100 / whole) : 0)}%`;
}

/** A difference of two shares, in percentage points. */
function signedPoints(difference) {
  const size = tenths(Math.abs(100 * difference));
  return size === '0.0' ? size : `${difference < 0 ? '−' : '+'}${size}`;
}

// `toLocaleString` loads locale data on first use, which delays the opening of the page.
function grouped(number) {
  return Math.round(number).toString().replace(/\B(?=(\d{3})+$)/g, ',');
}

function counted(number, plural) {
  return `${grouped(number)} ${Math.round(number) === 1 ? plural.replace(/s$/, '') : plural}`;
}

const SCALES = new Map([
  ['nanoseconds', {step: 1000, names: ['ns', 'µs', 'ms', 's']}],
  ['bytes', {step: 1024, names: ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']}],
]);

function scaled(number, {step, names}) {
  let index = 0;
  for (; number >= 999.5 && index < names.length - 1; index++) number /= step;
  return `${number >= 100 ? grouped(number) : Number(number.toPrecision(3))} ${names[index]}`;
}

function duration(nanoseconds) {
  return scaled(nanoseconds, SCALES.get('nanoseconds'));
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
