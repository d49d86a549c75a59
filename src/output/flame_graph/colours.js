// What the colours of boxes mean, and the legend that says so. A colour is a class in style.css.
/* global Kind, element, percent */
/* exported ModuleColours, ChangeColours, swatch */
'use strict';

const MODULES_IN_LEGEND = 7;
const MODULE_COLOURS = 10;
const NAME_COLOURS = 4;
const CHANGE_LEVELS = 4;

function swatch(colour) {
  return element('span', `swatch ${colour}`);
}

function legendEntry(colour, ...contents) {
  return element('span', 'entry', swatch(colour), ...contents);
}

/** Each module that has weight anywhere in the stacks, with the weight that ends in it. */
function weighModules({profile, self, total}) {
  const {count, frames, stackEnds, data: {nodes}} = profile;
  const isPresent = new Uint8Array(frames.length);
  for (let node = 0; node < count; node++) {
    if (total[node]) isPresent[nodes[node]] = 1;
  }
  const own = new Float64Array(frames.length);
  for (const end of stackEnds) own[nodes[end]] += self[end];
  const present = {modules: new Map(), hasInlined: false, hasMarks: false};
  frames.forEach(({func: {module, kind}, isInlined}, i) => {
    if (!isPresent[i]) return;
    if (module) present.modules.set(module, (present.modules.get(module) || 0) + own[i]);
    present.hasInlined ||= isInlined;
    present.hasMarks ||= kind === Kind.mark;
  });
  return present;
}

class ModuleColours {
  /** A module keeps its colour under every filter, so `weights` are those of the whole profile. */
  constructor(weights) {
    this.languages = weights.profile.languages;
    this.unfiltered = {weights, present: weighModules(weights)};
    this.colours = new Map();
    for (const module of this.rank(this.unfiltered.present.modules)) this.ofModule(module);
  }

  /** Languages come first, so that the legend always names them. */
  rank(modules) {
    return [...modules.keys()].sort((a, b) =>
      this.languages.has(b) - this.languages.has(a) || modules.get(b) - modules.get(a));
  }

  ofModule(module) {
    if (!this.colours.has(module)) this.colours.set(module, `module${this.colours.size % MODULE_COLOURS}`);
    return this.colours.get(module);
  }

  ofFunction(func) {
    if (!func?.isCode) return func?.kind === Kind.mark ? 'incomplete' : 'process';
    return func.module ? this.ofModule(func.module) : `name${func.hash % NAME_COLOURS}`;
  }

  ofBox(box) {
    return this.ofFunction(box.func);
  }

  legend(weights) {
    const {modules, hasInlined, hasMarks} =
        weights === this.unfiltered.weights ? this.unfiltered.present : weighModules(weights);
    const ownShare = (weight) => weight * 2000 >= weights.whole &&
        element('small', '', ` ${percent(weight, weights.whole)}`);
    return [
      ...this.rank(modules).slice(0, MODULES_IN_LEGEND).map((module) => legendEntry(
          this.ofModule(module), module, ownShare(modules.get(module)))),
      element('span', 'gap'),
      hasInlined && legendEntry('module0 inlined', element('i', '', 'inlined')),
      hasMarks && legendEntry('incomplete', 'incomplete'),
    ].filter(Boolean);
  }
}

class ChangeColours {
  constructor({sampleCounts}) {
    this.sampleCounts = sampleCounts;
  }

  /** Whether two shares are less than three standard errors apart. Without counts, none are. */
  isWithinChance(before, after) {
    const [first, second] = this.sampleCounts;
    if (!first || !second) return false;
    const pooled = (before * first + after * second) / (first + second);
    return (after - before) ** 2 < 9 * pooled * (1 - pooled) * (1 / first + 1 / second);
  }

  /** The strength says which part of the larger share the difference is. */
  ofShares(before, after) {
    const strength = Math.abs(after - before) / Math.max(before, after);
    if (!(strength > 0.01) || this.isWithinChance(before, after)) return 'same';
    return `${after > before ? 'more' : 'less'}${Math.ceil(Math.sqrt(strength) * CHANGE_LEVELS)}`;
  }

  ofBox(box) {
    return this.ofShares(...box.tree.sides.map(({whole}, side) => box.weightOn(side) / whole));
  }

  legend() {
    const levels = Array.from({length: CHANGE_LEVELS}, (_, i) => i + 1);
    const scale = (name) => levels.map((level) => swatch(`${name}${level}`));
    return [
      element('span', 'entry scale', ...scale('less').reverse(), ' smaller share'),
      legendEntry('same', 'no clear change'),
      element('span', 'entry scale', ...scale('more'), ' larger share'),
    ];
  }
}
