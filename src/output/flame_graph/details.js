// What the page says in words: the totals in its heading, and the facts of a box.
/* global byId, element, describeWeight, percent, counted, duration, amountWithUnit, shortPlace,
   joined */
/* exported describeTotals, describeBox, Tooltip */
'use strict';

const TOOLTIP_DISTANCE = 14;

function describeComparison({
  data: {
    comparison: {names, sampleCounts},
    noun,
  },
}) {
  const [before, after] = names.map((name, side) =>
    sampleCounts[side] ? `${name} (${counted(sampleCounts[side], `${noun}s`)})` : name,
  );
  return `${before} → ${after}`;
}

function describeTotals({profile, column, whole}, filter) {
  const {data, countsSamples} = profile;
  if (data.comparison) return describeComparison(profile);
  const counts = {all: 0, complete: 0};
  profile.visitValues(countsSamples ? 0 : filter.column, filter, (node, value) => {
    counts.all += value;
    if (!profile.isIncomplete[node]) counts.complete += value;
  });
  const isEstimate = data.isEstimate || (filter.range && profile.times.isEstimate);
  return joined([
    `${isEstimate ? 'about ' : ''}${amountWithUnit(column, whole)}`,
    countsSamples && filter.column > 0 && counted(counts.all, 'samples'),
    // The share is rounded down, so that 100% means all.
    counts.all &&
      !data.hasUnmarkedStacks &&
      `${(Math.floor((1000 * counts.complete) / counts.all) / 10).toFixed(1)}% complete`,
    data.durationNs &&
      duration(filter.range ? 1000 * (filter.range.to - filter.range.from) : data.durationNs),
    data.event !== column.type && data.event,
    data.isFiltered && 'filtered when it was written',
    data.lost && `${counted(data.lost, 'samples')} lost`,
  ]);
}

/** The elements that give a box's name and its facts. */
function describeBox(box) {
  const {
    func,
    tree: {profile, sides},
  } = box;
  const share = (weight) => percent(weight, box.weight);
  const [inlined] = box.weightsBy((node) => profile.frameOf(node).isInlined);
  const [hottest] = box.weightsBy((node) => profile.frameOf(node).place);
  const states =
    profile.states.size > 1 ? box.weightsBy((node) => profile.threadFrameOf(node).state) : [];
  const facts = joined([
    describeWeight(
      sides.map((_, side) => box.weightIn(side)),
      sides,
    ),
    func?.module,
    inlined && (box.isInlined ? 'inlined' : `${share(inlined[1])} inlined`),
    ...states.map(([state, weight]) => (states.length > 1 ? `${share(weight)} ${state}` : state)),
    hottest && `hottest line ${shortPlace(hottest[0])} (${share(hottest[1])})`,
  ]);
  return [element('div', 'title', func ? func.name : 'all'), element('div', 'faint', facts)];
}

class Tooltip {
  constructor() {
    this.element = byId('tooltip');
  }

  /** Without a box, the tooltip is hidden. */
  show(box, event) {
    const tip = this.element;
    tip.hidden = !box;
    if (box && box !== this.box) tip.replaceChildren(...describeBox(box));
    this.box = box;
    if (!box) return;
    const {clientWidth, clientHeight} = document.documentElement;
    const below = event.clientY + TOOLTIP_DISTANCE;
    const top =
      below + tip.offsetHeight > clientHeight
        ? event.clientY - TOOLTIP_DISTANCE - tip.offsetHeight
        : below;
    const left = Math.min(event.clientX + TOOLTIP_DISTANCE, clientWidth - tip.offsetWidth);
    tip.style.transform = `translate(${Math.max(0, left)}px, ${Math.max(0, top)}px)`;
  }
}
