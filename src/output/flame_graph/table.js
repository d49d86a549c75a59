// The table of functions. Its rows follow the same rules as the printed table's, in
// profile/table.c.
/* global Weights, byId, element, button, swatch, percent, signedPoints, amountIn, shortPlace */
/* exported Table, functionRows, changeRows, shareCell */
'use strict';

const ROWS_AT_A_TIME = 200;
const LINES_IN_A_ROW = 3;

/** Behind the numbers is a bar, which fills the cell at the weight `full`. */
function shareCell(weight, {whole, column}, full = whole) {
  const cell = element(
    'td',
    'number share',
    element('span', 'faint', `${amountIn(column, weight)} `),
    element('span', 'percent', percent(weight, whole)),
  );
  cell.style.setProperty('--share', percent(weight, full));
  return cell;
}

function compare(a, b) {
  return (a > b) - (a < b);
}

function nameColumns(page) {
  const moduleCell = ({func}) => {
    const hasColour = func.module && !page.profile.data.comparison;
    return element('td', 'module', hasColour && swatch(page.colours.ofFunction(func)), func.module);
  };
  return [
    {
      key: 'name',
      heading: 'Function',
      className: 'name',
      isText: true,
      cell: ({func}) =>
        element(
          'td',
          'name',
          button('link', func.name, () => page.showFunction(func)),
        ),
    },
    {key: 'module', heading: 'Module', className: 'module', isText: true, cell: moduleCell},
  ];
}

/** A function's lines by their own weight, or by that of their calls where it has none. */
function linesColumn({profile, weights, hasRow}) {
  const sums = weights.placeSums(hasRow);
  const placesOf = profile.functions.map(() => []);
  for (const place of profile.places) placesOf[place.func.index].push(place);
  const cell = ({func, self}) => {
    const weightOf = (place) => (self ? sums.self : sums.total)[place.index];
    const places = placesOf[func.index].filter(weightOf).sort((a, b) => weightOf(b) - weightOf(a));
    return element(
      'td',
      'lines',
      ...places.slice(0, LINES_IN_A_ROW).map((place) => {
        const shown = element(
          'span',
          '',
          shortPlace(place),
          element('span', 'faint', ` ${percent(weightOf(place), weights.whole)} `),
        );
        shown.title = place.file;
        return shown;
      }),
    );
  };
  return {heading: 'Hottest lines', className: 'lines', cell};
}

/** The further amounts that the printed table has, such as the bytes in use or the time waited. */
function amountColumns({profile, filter, hasRow}, rows, side) {
  const known = profile.data.amounts.filter(
    ({column}) => !filter.range || profile.timedValues(column),
  );
  return known.map(({heading, column, state}) => {
    const keeps = (frame) => filter.keeps(frame) && (!state || frame.state === state);
    const sums = Weights.of(profile, column, {keeps, range: filter.range}).functionSums(hasRow)[
      side
    ];
    for (const row of rows) row[heading] = sums[row.func.index];
    return {
      key: heading,
      heading,
      className: 'number amount',
      cell: (row) => {
        const cell = row[heading]
          ? element('td', 'number amount', amountIn(profile.columns[column], row[heading]))
          : element('td', 'number amount zero faint', '-');
        cell.dataset.heading = heading;
        return cell;
      },
    };
  });
}

/** Gives `rows`, in the printed table's order, and `columns`. The amounts are of `side`. */
function functionRows(page, side) {
  const {profile, weights} = page;
  const {self, total} = weights.functionSums(page.hasRow);
  const rows = profile.functions
    .filter(({index}) => total[index])
    .map((func) => ({
      func,
      name: func.name,
      module: func.module,
      self: self[func.index],
      total: total[func.index],
    }));
  rows.sort((a, b) => b.self - a.self || b.total - a.total || compare(a.name, b.name));
  const share = (key, heading) => ({
    key,
    heading,
    className: 'number share',
    cell: (row) => shareCell(row[key], weights),
  });
  const columns = [
    share('self', 'Self'),
    share('total', 'Total'),
    ...amountColumns(page, rows, side),
    ...nameColumns(page),
  ];
  return {rows, columns: profile.places.length ? [...columns, linesColumn(page)] : columns};
}

/** The same for a comparison, whose rows and verdicts are those that `unspool diff` printed. */
function changeRows(page) {
  const {
    profile,
    weighing: {sides},
  } = page;
  const {changes, changedCount} = profile.data.comparison;
  const rows = [];
  for (let at = 0; at < changes.length; at += 4) {
    const [name, module, before, after] = changes.slice(at, at + 4);
    const func = profile.codeNamed(name, module);
    rows.push({
      func,
      name: func.name,
      module: func.module,
      before,
      after,
      change: after / sides[1].whole - before / sides[0].whole,
      isClear: rows.length < changedCount,
      printed: -rows.length,
    });
  }
  const changeCell = ({change, isClear}) =>
    isClear
      ? element('td', `number change ${change > 0 ? 'grew' : 'shrank'}`, signedPoints(change))
      : element('td', 'number change faint', `(${signedPoints(change)})`);
  const share = (key, heading, side) => ({
    key,
    heading,
    className: 'number share',
    cell: (row) => shareCell(row[key], sides[side]),
  });
  return {
    rows,
    columns: [
      share('before', 'Before', 0),
      share('after', 'After', 1),
      {key: 'printed', heading: 'Change', className: 'number change', cell: changeCell},
      ...nameColumns(page),
    ],
  };
}

class Table {
  /** `onSort` gets a column's key, after a minus sign for the opposite of its usual order. */
  constructor(onSort) {
    Object.assign(this, {onSort, head: byId('headings'), body: byId('rows')});
    byId('more').addEventListener('click', () => this.addRows());
  }

  show({rows, columns}, sort, matches) {
    const isReversed = sort.startsWith('-');
    const sorted = columns.find(({key}) => key === sort.slice(Number(isReversed))) || columns[0];
    const direction = Boolean(sorted.isText) === isReversed ? -1 : 1;
    this.columns = columns;
    this.rows = rows
      .filter(({func}) => !matches || matches.has(func))
      .sort((a, b) => direction * compare(a[sorted.key], b[sorted.key]));
    const hadFocus = this.head.contains(document.activeElement);
    this.head.replaceChildren(
      ...columns.map((column) => {
        const {key, heading, className} = column;
        if (!key) return element('th', className, heading);
        const control = button('link', heading, () => this.onSort(key === sort ? `-${key}` : key));
        const cell = element('th', className, control);
        control.dataset.key = key;
        if (column === sorted) {
          cell.setAttribute('aria-sort', direction < 0 ? 'descending' : 'ascending');
        }
        return cell;
      }),
    );
    if (hadFocus) this.head.querySelector('[aria-sort] button').focus();
    this.body.replaceChildren();
    this.addRows();
    byId('no-rows').hidden = this.rows.length > 0;
  }

  addRows() {
    const shown = this.body.children.length;
    const added = this.rows.slice(shown, shown + ROWS_AT_A_TIME);
    this.body.append(
      ...added.map((row) => element('tr', '', ...this.columns.map(({cell}) => cell(row)))),
    );
    byId('more').hidden = shown + added.length === this.rows.length;
  }

  get focusedIndex() {
    return [...this.body.children].findIndex((row) => row.contains(document.activeElement));
  }

  get focusedFunction() {
    return this.rows[this.focusedIndex]?.func;
  }

  /** What each key does. */
  get actions() {
    const move = (step) =>
      this.body.children[this.focusedIndex + step]?.querySelector('button').focus();
    return {
      ArrowUp: () => move(-1),
      ArrowDown: () => move(1),
      Enter: () => this.body.children[this.focusedIndex]?.querySelector('button').click(),
    };
  }
}
