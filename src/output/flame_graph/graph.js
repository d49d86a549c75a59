// Draws boxes and moves among them. Only the rows in sight are in the document.
/* global Kind */
/* exported Graph, element, swatch */
'use strict';

const ROW_HEIGHT = 18;
const SPARE_ROWS = 3;
const NARROWEST_BOX = 3;
const NARROWEST_TEXT = 24;
const KIND_CLASSES = {
  [Kind.thread]: 'process',
  [Kind.mark]: 'incomplete',
  [Kind.inlined]: 'inlined',
};

/** Text never passes through the HTML parser. */
function element(tag, className, ...contents) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...contents);
  return made;
}

function swatch(hue, className = '') {
  const made = element('span', `swatch ${className}`);
  made.style.setProperty('--hue', hue);
  return made;
}

class Graph {
  /** `host` has hueOf(module), matches(func), describe(box) and onZoom(). */
  constructor(viewport, canvas, host) {
    Object.assign(this, {viewport, canvas, host});
    this.boxOf = new WeakMap();
    canvas.addEventListener('click', (event) => this.zoom(this.boxOf.get(event.target)));
    canvas.addEventListener('mouseover',
        (event) => host.describe(this.boxOf.get(event.target) || this.selected));
    canvas.addEventListener('mouseleave', () => host.describe(this.selected));
    viewport.addEventListener('scroll', () => this.draw());
    viewport.addEventListener('keydown', (event) => this.onKey(event));
    window.addEventListener('resize', () => this.layOut());
  }

  show(top) {
    this.top = top;
    this.zoom(top);
    this.viewport.scrollTop = 0;
  }

  zoom(box) {
    if (!box) return;
    this.zoomed = this.selected = box;
    this.layOut();
    this.host.describe(box);
    this.host.onZoom();
  }

  layOut() {
    const width = this.canvas.clientWidth;
    const scale = width / (this.zoomed.weight || 1);
    this.rows = [];
    for (let box = this.zoomed; box; box = box.parent) {
      this.rows[box.depth] = [{box, left: 0, width}];
    }
    for (let row = this.rows[this.zoomed.depth]; row.length;) {
      const next = [];
      for (const place of row) {
        let {left} = place;
        for (const box of place.box.children) {
          if (box.weight * scale < NARROWEST_BOX) break;
          next.push({box, left, width: box.weight * scale});
          left += box.weight * scale;
        }
      }
      this.rows.push(row = next);
    }
    this.canvas.style.height = `${(this.rows.length - 1) * ROW_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const {scrollTop, clientHeight} = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    const drawn = document.createDocumentFragment();
    for (const row of this.rows.slice(first, end)) {
      for (const place of row) drawn.append(this.drawBox(place));
    }
    this.canvas.replaceChildren(drawn);
  }

  drawBox({box, left, width}) {
    const {kind, func} = box.label || {kind: Kind.thread, func: {name: 'all', module: ''}};
    const classes = [
      'box',
      KIND_CLASSES[kind],
      box.depth < this.zoomed.depth && 'above',
      box.label && this.host.matches(func) && 'match',
      box === this.selected && box !== this.top && 'selected',
    ];
    const drawn = element('div', classes.filter(Boolean).join(' '));
    if (width >= NARROWEST_TEXT) drawn.textContent = func.name;
    drawn.style.cssText = `left:${left}px;width:${width}px;top:${box.depth * ROW_HEIGHT}px;` +
        `--hue:${this.host.hueOf(func.module)}`;
    this.boxOf.set(drawn, box);
    return drawn;
  }

  neighbour(step) {
    const row = this.rows[this.selected.depth];
    return row[row.findIndex(({box}) => box === this.selected) + step]?.box;
  }

  onKey(event) {
    const {selected} = this;
    const actions = {
      ArrowUp: () => this.select(selected.parent),
      ArrowDown: () =>
        this.select(this.rows[selected.depth + 1]?.find(({box}) => box.parent === selected)?.box),
      ArrowLeft: () => this.select(this.neighbour(-1)),
      ArrowRight: () => this.select(this.neighbour(1)),
      Enter: () => this.zoom(selected),
      Backspace: () => this.zoom(this.zoomed.parent),
    };
    if (actions[event.key] && !event.altKey && !event.metaKey) {
      event.preventDefault();
      actions[event.key]();
    }
  }

  select(box) {
    if (!box) return;
    this.selected = box;
    const top = box.depth * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.viewport.clientHeight;
    this.viewport.scrollTop = Math.min(top, Math.max(least, this.viewport.scrollTop));
    this.draw();
    this.host.describe(box);
  }
}
