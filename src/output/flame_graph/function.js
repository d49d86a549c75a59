// One function, wherever it is in the stacks and whether called or inlined: who calls it, what it
// calls, and its lines.
/* global NONE, byId, element, button, shareCell, percent, signedPoints, amountWithUnit, counted,
   joined */
/* exported FunctionView, describeWeight */
'use strict';

const MOST_NEIGHBOURS = 500;
const MOST_LINES = 500;
const LINES_OF_CONTEXT = 2;

/** `weights` has one for each of `sides`. */
function describeWeight(weights, sides) {
  const [first, second] = sides.map(
    ({column, whole}, side) =>
      `${amountWithUnit(column, weights[side])}, ${percent(weights[side], whole)}`,
  );
  if (!second) return first;
  const change = weights[1] / sides[1].whole - weights[0] / sides[0].whole;
  return `${signedPoints(change)} points: from ${first} to ${second}`;
}

class FunctionView {
  /** `page` has `profile`, `weighing`, `hasRow` and showFunction(func). */
  constructor(page) {
    this.page = page;
    const {text, sources = []} = page.profile.data;
    this.sources = new Map(
      sources.map(({file, lines, texts}) => [
        text[file],
        new Map(lines.map((line, i) => [line, texts[i]])),
      ]),
    );
  }

  show(func) {
    const {
      profile: {parent, funcOf},
      weighing: {sides},
    } = this.page;
    const hasRow = (frame) => frame.func === func || this.page.hasRow(frame);
    const sums = sides.map((side) => side.functionSums(hasRow));
    const weightsOf = (key) => sums.map((each) => each[key][func.index]);
    this.totals = weightsOf('total');
    byId('function-name').textContent = func.name;
    byId('function-facts').textContent = joined([
      func.module,
      `Total ${describeWeight(this.totals, sides)}`,
      `Self ${describeWeight(weightsOf('self'), sides)}`,
    ]);
    this.listNeighbours('caller', (node) =>
      funcOf[node] === func.index && parent[node] !== NONE ? funcOf[parent[node]] : NONE,
    );
    this.listNeighbours('callee', (node) =>
      parent[node] !== NONE && funcOf[parent[node]] === func.index ? funcOf[node] : NONE,
    );
    this.listLines(func, hasRow);
  }

  /** The lists are exact where the graphs beside them leave out what is too narrow. */
  listNeighbours(role, neighbourAt) {
    const {
      profile: {functions},
      weighing: {sides},
    } = this.page;
    const totals = sides.map((side) => side.totalsBy(functions.length, neighbourAt));
    const rank = ({index}) =>
      sides.reduce((sum, {whole}, side) => sum + totals[side][index] / whole, 0);
    const found = functions.filter(rank).sort((a, b) => rank(b) - rank(a));
    const heading = counted(found.length, `${role}s`);
    byId(`${role}-count`).textContent =
      found.length > MOST_NEIGHBOURS ? `The ${MOST_NEIGHBOURS} heaviest of ${heading}` : heading;
    byId(`${role}-rows`).replaceChildren(
      ...found.slice(0, MOST_NEIGHBOURS).map((func) => {
        const name = element(
          'td',
          'name',
          func.isCode ? button('link', func.name, () => this.page.showFunction(func)) : func.name,
        );
        name.title = joined([func.name, func.module]);
        return element(
          'tr',
          '',
          ...sides.map((side, i) => shareCell(totals[i][func.index], side, this.totals[i])),
          name,
        );
      }),
    );
  }

  listLines(func, hasRow) {
    const {profile, weights} = this.page;
    const sums = weights.placeSums(hasRow);
    const places = profile.places
      .filter((place) => place.func === func && sums.total[place.index])
      .sort((a, b) => sums.total[b.index] - sums.total[a.index])
      .slice(0, MOST_LINES);
    const [hottest] = places;
    const files = [...new Set(places.map(({file}) => file))];
    byId('line-rows').replaceChildren(
      ...files.flatMap((file) =>
        this.rowsOfFile(
          file,
          places.filter((place) => place.file === file),
          sums,
          hottest,
        ),
      ),
    );
    byId('lines').hidden = !places.length;
    const {offsetTop = 0} = byId('line-rows').querySelector('.hottest') || {};
    byId('line-list').scrollTop = offsetTop - byId('line-list').clientHeight / 2;
    byId('source-hint').hidden = files.some((file) => this.sources.has(file));
    byId('source-hint').textContent = profile.data.sources
      ? 'These lines have no text: they are not hot, or not in the folder of --source.'
      : 'To see the text of hot lines here, write the page with --source DIR.';
  }

  /** Lines that have text come in their order, and others with the hottest first. */
  rowsOfFile(file, places, sums, hottest) {
    const {weights} = this.page;
    const source = this.sources.get(file);
    const placeAt = new Map(places.map((place) => [place.line, place]));
    const numbers = new Set(placeAt.keys());
    for (const {line} of places) {
      for (let near = line - LINES_OF_CONTEXT; near <= line + LINES_OF_CONTEXT; near++) {
        if (source?.has(near)) numbers.add(near);
      }
    }
    const heading = element('th', 'file', file);
    heading.colSpan = 4;
    const ordered = source ? [...numbers].sort((a, b) => a - b) : [...numbers];
    return [
      element('tr', '', heading),
      ...ordered.map((line, i) => {
        const place = placeAt.get(line);
        const cells = [sums.self[place?.index], sums.total[place?.index]].map((weight) =>
          weight ? shareCell(weight, weights, sums.total[hottest.index]) : element('td'),
        );
        const row = element(
          'tr',
          '',
          ...cells,
          element('td', 'line', String(line)),
          element('td', 'code', source?.get(line)),
        );
        row.classList.toggle('after-gap', Boolean(source) && i > 0 && !numbers.has(line - 1));
        row.classList.toggle('hottest', place === hottest);
        return row;
      }),
    ];
  }
}
