// The table of functions.
/* global element, swatch, percent */
/* exported Table, shortPlace */
'use strict';

const ROWS_AT_A_TIME = 200;
const LINES_IN_A_ROW = 3;

function shortPlace({file, line}) {
  return `${file.split(/[\\/]/).pop()}:${line}`;
}

class Table {
  /** `host` has hueOf(module), isSearching(), matches(func) and showCallersOf(func). */
  constructor(container, profile, host) {
    Object.assign(this, {profile, host, key: 'self', isDescending: true});
    this.body = container.querySelector('tbody');
    this.more = container.querySelector('#more');
    this.headings = container.querySelectorAll('th button');
    this.more.addEventListener('click', () => this.addRows());
    for (const heading of this.headings) {
      heading.addEventListener('click', () => this.sortBy(heading.dataset.key));
    }
  }

  sortBy(key) {
    this.isDescending = key === this.key ? !this.isDescending : key === 'self' || key === 'total';
    this.key = key;
    this.show();
  }

  show() {
    const {profile, host, key} = this;
    profile.weighFunctions();
    const direction = this.isDescending ? -1 : 1;
    this.functions = profile.functions
        .filter((func) => func.isCode && func.total && (!host.isSearching() || host.matches(func)))
        .sort((a, b) => direction * ((a[key] > b[key]) - (a[key] < b[key])) || b.total - a.total);
    for (const heading of this.headings) {
      const order = this.isDescending ? 'descending' : 'ascending';
      heading.parentNode.setAttribute('aria-sort', heading.dataset.key === key ? order : 'none');
    }
    this.body.replaceChildren();
    this.addRows();
  }

  addRows() {
    const shown = this.body.children.length;
    const added = this.functions.slice(shown, shown + ROWS_AT_A_TIME);
    this.body.append(...added.map((func) => this.row(func)));
    this.more.hidden = shown + added.length === this.functions.length;
  }

  weightCell(weight) {
    const {profile} = this;
    const text = profile.weighsTime ? profile.amountWithUnit(weight) : profile.amountOf(weight);
    return element('td', 'number', element('span', 'faint', `${text} `),
        percent(weight, profile.whole));
  }

  row(func) {
    const name = element('button', '', func.name);
    name.title = func.name;
    name.addEventListener('click', () => this.host.showCallersOf(func));
    const lines = this.profile.hottestLines(func).slice(0, LINES_IN_A_ROW).map((place) => {
      const share = element('span', 'faint', ` ${percent(place.weight, this.profile.whole)}\u2003`);
      const shown = element('span', '', shortPlace(place), share);
      shown.title = place.file;
      return shown;
    });
    return element('tr', '', this.weightCell(func.self), this.weightCell(func.total),
        element('td', '', name),
        element('td', '', swatch(this.host.hueOf(func.module)), func.module),
        element('td', '', ...lines));
  }
}
