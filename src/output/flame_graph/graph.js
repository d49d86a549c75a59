// Draws a tree of boxes and moves among them. Only the rows in sight are in the document, and the
// boxes that are too narrow for text share one SVG path for each colour.
/* global element, FAR, drawPaths, addRectangle, inWholePixels, Fitter */
/* exported Graph */
'use strict';

const ROW_HEIGHT = 18;
const SPARE_ROWS = 3;
const NARROWEST_BOX = 3;
const NARROWEST_TEXT = 24;
const TEXT_MARGINS = 6;
const PIN_WIDTH = 4;

class Graph {
  /**
   * `host` has `matches`, colourOf(box), onZoom(graph, box), onSelect(graph), onPoint(box, event)
   * and showFunction(func). The zoom is part of the page's address, so it comes back through
   * `show`.
   */
  constructor(viewport, host) {
    Object.assign(this, {viewport, host, top: null, rows: []});
    this.canvas = viewport.querySelector('.boxes');
    this.svg = viewport.querySelector('svg');
    this.labels = element('div');
    this.labelOf = new Map();
    this.fitter = new Fitter();
    this.pointed = element('div', 'outline pointed');
    this.canvas.append(this.labels, this.pointed);
    this.point(null);
    this.canvas.addEventListener('click', (event) => this.onClick(event));
    this.canvas.addEventListener('pointermove', (event) => {
      if (event.pointerType === 'mouse') this.point(this.placeAt(event), event);
    });
    this.canvas.addEventListener('pointerleave', () => this.point(null));
    viewport.addEventListener('scroll', () => this.rowsInSight() !== this.drawnRows && this.draw());
    new ResizeObserver(() => this.onResize()).observe(viewport);
  }

  /** The selection stays where it can, and is kept in sight. */
  show(top, zoomPath) {
    const selectedPath = this.top ? this.selected.pathFrom(this.top) : '';
    this.top = top;
    this.zoomed = top.follow(zoomPath);
    const selected = top.follow(selectedPath);
    this.point(null);
    this.select(selected.isWithin(this.zoomed) ? selected : this.zoomed);
  }

  /** Drops the tree, so that its selection does not carry over to an unrelated one. */
  forget() {
    this.top = null;
    this.rows = [];
    this.canvas.style.height = '0';
  }

  zoom(box) {
    if (box && box.depth >= this.top.depth) this.host.onZoom(this, box);
  }

  select(box) {
    if (!box || box.depth < this.top.depth) return;
    const {viewport} = this;
    const {scrollTop, clientHeight} = viewport;
    const top = this.rowOf(box) * ROW_HEIGHT;
    const highest = Math.max(0, top + 3 * ROW_HEIGHT - clientHeight);
    const isInSight = top >= scrollTop && top + 2 * ROW_HEIGHT <= scrollTop + clientHeight;
    const wanted = isInSight ? scrollTop : Math.min(top, Math.max(highest, scrollTop));
    this.selected = box;
    this.layOut(wanted, clientHeight);
    if (wanted !== scrollTop) viewport.scrollTop = wanted;
    this.host.onSelect(this);
  }

  onResize() {
    if (!this.top || !this.canvas.clientWidth) return;
    if (this.canvas.clientWidth !== this.width) this.layOut();
    else if (this.rowsInSight() !== this.drawnRows) this.draw();
  }

  rowOf(box) {
    return box.depth - this.top.depth;
  }

  layOut(scrollTop = this.viewport.scrollTop, clientHeight = this.viewport.clientHeight) {
    const width = (this.width = this.canvas.clientWidth);
    this.scale = width / (this.zoomed.weight || 1);
    this.rows = [];
    this.pins = [];
    this.wayToSelected = new Set();
    for (let box = this.selected; box; box = box.parent) this.wayToSelected.add(box);
    for (let box = this.zoomed; box !== this.top.parent; box = box.parent) {
      this.rows[this.rowOf(box)] = [{box, left: 0, width}];
    }
    for (let row = this.rows.at(-1); row.length;) {
      const next = [];
      for (const place of row) this.placeChildren(place, next);
      this.rows.push((row = next));
    }
    const rowCount = this.pins.reduce((most, pin) => Math.max(most, pin.row + 2), this.rows.length);
    // A graph that became shorter than what is in sight would move the box from under the pointer.
    const height = Math.max(rowCount * ROW_HEIGHT, scrollTop && scrollTop + clientHeight);
    this.canvas.style.height = `${height}px`;
    this.draw(scrollTop, clientHeight);
  }

  /** The children that are too narrow to draw become the place's `rest`. */
  placeChildren(place, row) {
    const {box: parent} = place;
    const isEachWanted = this.host.matches || this.wayToSelected.has(parent);
    let {left} = place;
    for (const box of parent.children) {
      const width = box.weight * this.scale;
      if (width >= NARROWEST_BOX) {
        row.push({box, left, width});
      } else {
        place.rest ??= {left, width: 0};
        place.rest.width += width;
        if (isEachWanted) this.placeNarrow(box, left, row);
      }
      left += width;
    }
  }

  /** A narrow box is drawn if it leads to the selection. If it leads to a match, it gets a pin. */
  placeNarrow(box, exactLeft, row) {
    const left = Math.min(exactLeft, this.width - PIN_WIDTH);
    if (this.wayToSelected.has(box)) {
      row.push({box, left, width: PIN_WIDTH});
      return;
    }
    const rowsBelow = this.host.matches?.rowsBelow(box) ?? FAR;
    if (rowsBelow >= FAR) return;
    const pin = {box, left: Math.round(left), width: PIN_WIDTH, row: this.rowOf(box) + rowsBelow};
    const last = this.pins.at(-1);
    if (last?.left !== pin.left || last.row !== pin.row) this.pins.push(pin);
  }

  rowsInSight(scrollTop = this.viewport.scrollTop, clientHeight = this.viewport.clientHeight) {
    return `${Math.floor(scrollTop / ROW_HEIGHT)} ${Math.ceil(clientHeight / ROW_HEIGHT)}`;
  }

  draw(scrollTop = this.viewport.scrollTop, clientHeight = this.viewport.clientHeight) {
    if (!this.top) return;
    this.drawnRows = this.rowsInSight(scrollTop, clientHeight);
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    const labels = new Map();
    const outlines = new Map([['rest', '']]);
    const add = (className, place, row) => {
      const {left, width} = inWholePixels(place, 1);
      addRectangle(outlines, className, left, row * ROW_HEIGHT, width, ROW_HEIGHT - 1);
    };
    for (let row = first; row < Math.min(end, this.rows.length); row++) {
      for (const place of this.rows[row]) {
        if (place.rest?.width >= 1) add('rest', place.rest, row + 1);
        if (place.width >= NARROWEST_TEXT || place.box === this.selected) {
          labels.set(place.box, this.drawLabel(place));
        } else {
          add(this.classOf(place.box), place, row);
        }
      }
    }
    for (const pin of this.pins) {
      if (pin.row >= first && this.rowOf(pin.box) < end) this.drawPin(outlines, pin);
    }
    drawPaths(this.svg, outlines);
    this.showLabels(labels);
  }

  /** A line leads from the last box that is drawn down to the match. */
  drawPin(outlines, {box, left, width, row}) {
    const top = this.rowOf(box) * ROW_HEIGHT;
    addRectangle(outlines, 'stem', left, top, 1, row * ROW_HEIGHT - top);
    addRectangle(outlines, 'pin', left, row * ROW_HEIGHT, width, ROW_HEIGHT - 1);
  }

  classOf(box) {
    const isMatch = box.func && this.host.matches?.has(box.func);
    return `${isMatch ? 'match' : this.host.colourOf(box)}${box.isInlined ? ' inlined' : ''}`;
  }

  /** A label that stays in sight is kept, so that the browser need not shape its text again. */
  drawLabel({box, left, width}) {
    const label = this.labelOf.get(box) || element('div');
    const name = box.func ? box.func.name : 'all';
    const text =
      width < NARROWEST_TEXT ? '' : this.fitter.fit(name, box.isInlined, width - TEXT_MARGINS);
    const className = [
      'box',
      this.classOf(box),
      box.depth < this.zoomed.depth && 'above',
      box === this.selected && box !== this.top && 'selected',
    ]
      .filter(Boolean)
      .join(' ');
    if (label.textContent !== text) label.textContent = text;
    if (label.className !== className) label.className = className;
    this.position(label, {left, width}, this.rowOf(box));
    return label;
  }

  /** `labels` maps boxes to their elements. */
  showLabels(labels) {
    for (const [box, label] of this.labelOf) {
      if (!labels.has(box)) label.remove();
    }
    let next = this.labels.firstChild;
    for (const label of labels.values()) {
      if (label === next) next = next.nextSibling;
      else this.labels.insertBefore(label, next);
    }
    this.labelOf = labels;
  }

  position({style}, place, row) {
    const {left, width} = inWholePixels(place, PIN_WIDTH);
    style.left = `${left}px`;
    style.width = `${width}px`;
    style.top = `${row * ROW_HEIGHT}px`;
  }

  placeAt({clientX, clientY}) {
    const corner = this.canvas.getBoundingClientRect();
    const x = clientX - corner.left;
    const row = Math.floor((clientY - corner.top) / ROW_HEIGHT);
    const holds = (place) => place && x >= place.left && x < place.left + place.width;
    const pin = this.pins.find((each) => each.row === row && holds(each));
    if (pin) return {...pin, box: this.host.matches.nearestBelow(pin.box)};
    const place = this.rows[row]?.findLast(holds);
    if (place) return place;
    const above = this.rows[row - 1]?.find(({rest}) => holds(rest));
    if (!above) return null;
    let {left} = above;
    const box = above.box.children.find(({weight}) => (left += weight * this.scale) > x);
    return box && {box, left: x - 1, width: 0};
  }

  point(place, event) {
    this.pointed.hidden = !place;
    if (place) this.position(this.pointed, place, this.rowOf(place.box));
    this.host.onPoint(place?.box, event);
  }

  /** The first click of a double click has zoomed, which leaves its box selected. */
  onClick(event) {
    if (!this.top) return;
    const box = this.placeAt(event)?.box;
    if (event.detail === 2 && box === this.selected && box.func?.isCode) {
      this.host.showFunction(box.func);
    } else if (box) {
      this.selected = box;
      this.zoom(box);
    }
  }

  neighbour(step) {
    const row = this.rows[this.rowOf(this.selected)];
    return row[row.findIndex(({box}) => box === this.selected) + step]?.box;
  }

  /** What each key does. Going above the box that is zoomed to zooms out. */
  get actions() {
    const {selected, zoomed} = this;
    const zoomOut = () => this.zoom(zoomed.parent);
    return {
      ArrowUp: () => {
        if (selected !== zoomed) return this.select(selected.parent);
        if (selected !== this.top) this.selected = selected.parent;
        return zoomOut();
      },
      ArrowDown: () => this.select(selected.children[0]),
      ArrowLeft: () => this.select(this.neighbour(-1)),
      ArrowRight: () => this.select(this.neighbour(1)),
      Enter: () => this.zoom(selected),
      Backspace: zoomOut,
      Escape: () => this.zoom(this.top),
    };
  }
}
