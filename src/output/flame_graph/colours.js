// What the colours of boxes mean, and the legend that says so. A colour is a class in style.css.
/* global Kind, element, percent */
/* exported ModuleColours, ChangeColours, swatch */
'use strict';

const MODULES_IN_LEGEND = 7;
const MODULE_COLOURS = 10;
const NAME_COLOURS = 4;
const CHANGE_LEVELS = 4;
const FIRST_VARIANCE = 3; // among the measures of a comparison
const EXACT_SAMPLES = 1e15;

function swatch(colour) {
  return element('span', `swatch ${colour}`);
}

function legendEntry(colour, ...contents) {
  return element('span', 'entry', swatch(colour), ...contents);
}

/** Each module that has weight anywhere in the stacks, with the weight that ends in it. */
function weighModules({profile, self, total}) {
  const {
    count,
    frames,
    stackEnds,
    data: {nodes},
  } = profile;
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
    return [...modules.keys()].sort(
      (a, b) => this.languages.has(b) - this.languages.has(a) || modules.get(b) - modules.get(a),
    );
  }

  ofModule(module) {
    if (!this.colours.has(module)) {
      this.colours.set(module, `module${this.colours.size % MODULE_COLOURS}`);
    }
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
    const ownShare = (weight) =>
      weight * 2000 >= weights.whole && element('small', '', ` ${percent(weight, weights.whole)}`);
    return [
      ...this.rank(modules)
        .slice(0, MODULES_IN_LEGEND)
        .map((module) => legendEntry(this.ofModule(module), module, ownShare(modules.get(module)))),
      element('span', 'gap'),
      hasInlined && legendEntry('module0 inlined', element('i', '', 'inlined')),
      hasMarks && legendEntry('incomplete', 'incomplete'),
    ].filter(Boolean);
  }
}

/** As `threshold_for` in profile/noise.c, which goes in a straight line between two halvings. */
function thresholdFor(partOfRisk) {
  const halvings = Math.max(0, Math.floor(-Math.log2(partOfRisk)));
  return 5.4 + 1.3 * (halvings + Math.max(0, 2 * (1 - partOfRisk * 2 ** halvings)));
}

class ChangeColours {
  constructor(comparison) {
    this.comparison = comparison;
  }

  /** How many equal samples would give a share near `mean` the variance that the box has. */
  equalSamples(box, side, mean) {
    const {sides, measures} = box.tree;
    const {whole} = sides[side];
    const wholeVariance = this.comparison.variances[side];
    const part = box.weightIn(side);
    const variance =
      wholeVariance &&
      (wholeVariance * box.weightIn(FIRST_VARIANCE + side)) / measures[FIRST_VARIANCE + side].whole;
    const inside = part > 0 ? variance / part : wholeVariance / whole;
    const outside =
      part < whole ? (wholeVariance - variance) / (whole - part) : wholeVariance / whole;
    return Math.min(EXACT_SAMPLES, whole / Math.max(0, (1 - mean) * inside + mean * outside));
  }

  /** The test of profile/noise.c, repeated here because the boxes change with each zoom. */
  isBeyondChance(box, before, after) {
    const [first, second] = [0, 1].map((side) =>
      this.equalSamples(box, side, (before + after) / 2),
    );
    const pooled = (before * first + after * second) / (first + second);
    const step = 1 / first + 1 / second;
    const difference = Math.abs(after - before) - step / 2;
    const variance = Math.max(
      pooled * (1 - pooled) * step,
      (before * (1 - before)) / first + (after * (1 - after)) / second,
    );
    const partOfRisk = (before + after) / 2 / (this.comparison.sumOfSharesPpm / 1e6);
    return difference > 0 && difference ** 2 > thresholdFor(partOfRisk) * variance;
  }

  /** The strength says which part of the larger share the difference is. */
  ofBox(box) {
    const [before, after] = box.tree.sides.map(({whole}, side) => box.weightIn(side) / whole);
    if (!this.isBeyondChance(box, before, after)) return 'same';
    const strength = Math.abs(after - before) / Math.max(before, after);
    return `${after > before ? 'more' : 'less'}${Math.ceil(Math.sqrt(strength) * CHANGE_LEVELS)}`;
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
