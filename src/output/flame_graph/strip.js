// The strip of time: how much weight each moment has, and the range that is selected.
/* global byId, element, duration, drawPaths, addRectangle */
/* exported Strip */
'use strict';

const BAR_WIDTH = 4;
const STRIP_HEIGHT = 36;
const SHORTEST_DRAG = 3; // pixels; anything less is a click
const PIXELS_PER_TICK = 110;
const KEY_STEPS = 20;
// With fewer samples to a bar, its height would only show how they happen to fall.
const LEAST_INTERVALS_IN_A_BAR = 4;

class Strip {
  /** `onChoice(range)` gets `{from, to}`, or null for the whole recording. */
  constructor(profile, onChoice) {
    Object.assign(this, {profile, onChoice, end: profile.times.end, track: byId('track')});
    this.track.addEventListener('pointerdown', (event) => this.startDrag(event));
    this.track.addEventListener(
      'pointermove',
      (event) => this.drag && this.mark(this.dragged(event)),
    );
    this.track.addEventListener(
      'pointerup',
      (event) => this.drag && this.endDrag(this.dragged(event)),
    );
    this.track.addEventListener('pointercancel', () => this.endDrag(this.range));
    if (profile.states.size > 1) this.track.title = 'Running is blue, and waiting is grey';
    byId('all-time').addEventListener('click', () => onChoice(null));
    new ResizeObserver(() => this.track.clientWidth !== this.width && this.draw()).observe(
      this.track,
    );
  }

  show(column, filter, matches) {
    Object.assign(this, {
      valueOf: this.profile.timedValues(column),
      filter,
      matches,
      range: filter.range,
    });
    byId('strip').hidden = !this.valueOf;
    this.draw();
    this.mark(this.range);
  }

  /**
   * For each layer, the weight of each bar. A run of samples is spread over the bars that it spans.
   */
  weighBars(count) {
    const {profile, matches} = this;
    const {starts, lengths, nodes} = profile.times;
    const layers = {
      all: new Float64Array(count),
      running: new Float64Array(count),
      pin: new Float64Array(count),
    };
    starts.forEach((start, i) => {
      const thread = profile.threadFrameOf(nodes[i]);
      if (!this.filter.keeps(thread)) return;
      const from = (count * start) / this.end;
      const length = (count * lengths[i]) / this.end;
      for (let bar = Math.floor(from); bar <= from + length && bar < count; bar++) {
        const share = length
          ? (Math.min(bar + 1, from + length) - Math.max(bar, from)) / length
          : 1;
        const weight = share * this.valueOf(i);
        layers.all[bar] += weight;
        if (thread.state !== 'waiting') layers.running[bar] += weight;
        if (matches?.isInStack(nodes[i])) layers.pin[bar] += weight;
      }
    });
    return layers;
  }

  draw() {
    const width = (this.width = this.track.clientWidth);
    if (!width || !this.valueOf) return;
    const {
      times,
      data: {intervalNs},
    } = this.profile;
    const interval = Math.max(intervalNs / 1000, times.spans ? 0 : this.end / times.starts.length);
    const count = Math.ceil(
      Math.min(width / BAR_WIDTH, this.end / (LEAST_INTERVALS_IN_A_BAR * interval)),
    );
    const layers = this.weighBars(count);
    const scale = STRIP_HEIGHT / Math.max(...layers.all);
    const outlines = new Map();
    for (const [className, bars] of Object.entries(layers)) {
      bars.forEach((weight, bar) => {
        const [left, right] = [bar, bar + 1].map((edge) => Math.round((edge * width) / count));
        const height = Math.max(1, Math.round(weight * scale));
        if (weight) {
          addRectangle(outlines, className, left, STRIP_HEIGHT - height, right - left, height);
        }
      });
    }
    drawPaths(this.track.querySelector('svg'), outlines);
    this.drawTicks();
  }

  drawTicks() {
    const least = (this.end * PIXELS_PER_TICK) / this.width;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
    const ticks = [];
    for (let time = 0; time < this.end - least / 2; time += step) {
      const tick = element('span', '', time ? duration(1000 * time) : '0');
      tick.style.left = `${(100 * time) / this.end}%`;
      ticks.push(tick);
    }
    byId('ticks').replaceChildren(...ticks);
  }

  mark(range) {
    const marked = byId('range');
    marked.hidden = byId('all-time').hidden = !range;
    if (!range) {
      byId('range-text').textContent = 'Drag to select a range of time';
      return;
    }
    const {from, to} = range;
    marked.style.left = `${(100 * from) / this.end}%`;
    marked.style.width = `${(100 * (to - from)) / this.end}%`;
    const digits = Math.min(6, Math.max(0, 9 - Math.ceil(Math.log10(to - from))));
    const [first, last] = [from, to].map((time) => (time / 1e6).toFixed(digits));
    const caveat = this.profile.times.isEstimate ? ', estimated' : '';
    byId('range-text').textContent = `${first} to ${last} s${caveat}`;
  }

  timeAt({clientX}) {
    const {left, width} = this.track.getBoundingClientRect();
    return Math.round(this.end * Math.min(1, Math.max(0, (clientX - left) / width)));
  }

  /** A drag that starts on an edge of the range moves that edge. */
  startDrag(event) {
    if (event.button !== 0) return;
    const anchors = {'from-edge': this.range?.to, 'to-edge': this.range?.from};
    this.drag = {anchor: anchors[event.target.id] ?? this.timeAt(event)};
    this.track.setPointerCapture(event.pointerId);
  }

  dragged(event) {
    const [from, to] = [this.drag.anchor, this.timeAt(event)].sort((a, b) => a - b);
    return (to - from) * this.width >= SHORTEST_DRAG * this.end ? {from, to} : null;
  }

  endDrag(range) {
    this.drag = null;
    this.mark(range);
    this.onChoice(range);
  }

  /** What each key does while the strip has the focus. */
  get actions() {
    const {from, to} = this.range || {from: 0, to: this.end};
    const step = Math.ceil(this.end / KEY_STEPS);
    const move = (by) => this.onChoice({from: from + by, to: to + by});
    return {
      ArrowLeft: () => move(-Math.min(step, from)),
      ArrowRight: () => move(Math.min(step, this.end - to)),
      ArrowUp: () => this.onChoice({from, to: Math.min(this.end, to + step)}),
      ArrowDown: () => to - step > from && this.onChoice({from, to: to - step}),
      Escape: () => this.onChoice(null),
    };
  }
}
