// The controls that choose a column, a thread and a state, and the filter that they make together.
/* global byId, element, button, percent */
/* exported Filters */
'use strict';

const COLUMN_NAMES = new Map([
  ['alloc_space', 'Allocated'],
  ['inuse_space', 'In use'],
  ['peak_space', 'Peak'],
  ['alloc_objects', 'Objects allocated'],
  ['inuse_objects', 'Objects in use'],
  ['peak_objects', 'Objects at the peak'],
]);

function option(value, text) {
  const made = element('option', '', text);
  made.value = value;
  return made;
}

const processKey = ({func, thread}) => `${func.name}/${thread.pid}`;
const threadKey = (frame) => `${processKey(frame)}/${frame.thread.tid}`;

class Filters {
  /** `change` takes changes of the page's state. */
  constructor(profile, change) {
    this.profile = profile;
    this.listColumns();
    this.groupThreads();
    const states = profile.states.size > 1 ? ['', ...[...profile.states].sort()] : [];
    this.stateButtons = new Map(
      states.map((state) => [state, button('', '', () => change({state}))]),
    );
    byId('states').append(...this.stateButtons.values());
    byId('states').hidden = !states.length;
    byId('column').addEventListener('change', ({target}) => change({value: target.value}));
    byId('threads').addEventListener('change', ({target}) => change({thread: target.value}));
  }

  /** A column that is only a multiple of the main one would draw the same graph. */
  isWorthChoosing(column) {
    const {profile} = this;
    const main = profile.data.mainColumn;
    if (column === main || profile.columns.length > 2) return true;
    return profile.stackEnds.some(
      (_, i) =>
        profile.valueOf(i, column) * profile.valueOf(0, main) !==
        profile.valueOf(i, main) * profile.valueOf(0, column),
    );
  }

  listColumns() {
    const {columns, data} = this.profile;
    if (data.comparison) {
      this.columnKeys = ['before', 'after', 'mean'];
      this.mainColumn = 2;
      byId('column').append(
        option('mean', 'Widths: mean of both'),
        option('before', 'Widths: before'),
        option('after', 'Widths: after'),
      );
      return;
    }
    this.mainColumn = data.mainColumn;
    this.columnKeys = columns.map(({type}) => type);
    const offered = this.columnKeys.filter((_, column) => this.isWorthChoosing(column));
    const ordered = new Set([
      ...[...COLUMN_NAMES.keys()].filter((key) => offered.includes(key)),
      ...offered,
    ]);
    byId('column').append(...[...ordered].map((key) => option(key, COLUMN_NAMES.get(key) || key)));
    byId('column').hidden = offered.length < 2;
  }

  groupThreads() {
    this.processes = new Map();
    for (const frame of this.profile.threadFrames) {
      const {
        func,
        thread: {pid, tid, name},
      } = frame;
      const key = processKey(frame);
      if (!this.processes.has(key)) {
        this.processes.set(key, {
          text: pid ? `${func.name} (${pid})` : func.name,
          threads: new Map(),
        });
      }
      this.processes.get(key).threads.set(threadKey(frame), `\u2003${name} (${tid})`);
    }
  }

  /** Takes the page's state as anyone may have typed it: what the profile lacks is ignored. */
  resolve(wanted) {
    const {profile} = this;
    const index = this.columnKeys.indexOf(wanted.value);
    const column = index < 0 ? this.mainColumn : index;
    const isKnown =
      this.processes.has(wanted.thread) ||
      [...this.processes.values()].some(({threads}) => threads.has(wanted.thread));
    const thread = isKnown && !profile.data.comparison ? wanted.thread : '';
    const state = this.stateButtons.has(wanted.state) ? wanted.state : '';
    const [from, to] = wanted.range.split('-').map(Number);
    const hasRange = from < to && profile.timedValues(column) && from < profile.times.end;
    const range = hasRange ? {from, to: Math.min(to, profile.times.end)} : null;
    return {column, ...this.filterOf(thread, state, range)};
  }

  filterOf(thread, state, range) {
    const kept = new Set(
      this.profile.threadFrames.filter(
        (frame) =>
          (!state || frame.state === state) &&
          ['', processKey(frame), threadKey(frame)].includes(thread),
      ),
    );
    return {
      thread,
      state,
      range,
      keeps: (frame) => kept.has(frame),
      isAll: !thread && !state && !range,
    };
  }

  /** The weight under each of the keys that `keysOf` gives for a thread's frame, and under ''. */
  weighChoices(column, filter, keysOf) {
    const {threadFrames, rootOf} = this.profile;
    const byRoot = new Float64Array(threadFrames.length);
    this.profile.visitValues(column, filter, (node, value) => (byRoot[rootOf[node]] += value));
    const weights = new Map();
    threadFrames.forEach((frame, root) => {
      for (const key of new Set(['', ...keysOf(frame)])) {
        weights.set(key, (weights.get(key) || 0) + byRoot[root]);
      }
    });
    return (key) => weights.get(key) || 0;
  }

  /** Each choice shows the share that it would keep, given the other controls. */
  show({column, thread, state, range}) {
    byId('column').value = this.columnKeys[column];
    this.showThreads(
      this.weighChoices(column, this.filterOf('', state, range), (frame) => [
        processKey(frame),
        threadKey(frame),
      ]),
    );
    byId('threads').value = thread;
    if (!this.stateButtons.size) return;
    const weightOf = this.weighChoices(column, this.filterOf(thread, '', range), (frame) => [
      frame.state,
    ]);
    for (const [key, control] of this.stateButtons) {
      control.textContent = key ? `${key} ${percent(weightOf(key), weightOf(''))}` : 'all';
      control.setAttribute('aria-pressed', key === state);
    }
  }

  showThreads(weightOf) {
    const choice = (key, text) => option(key, `${text}: ${percent(weightOf(key), weightOf(''))}`);
    const heaviestFirst = (map) => [...map].sort(([a], [b]) => weightOf(b) - weightOf(a));
    const options = document.createDocumentFragment();
    options.append(option('', 'All processes and threads'));
    for (const [key, {text, threads}] of heaviestFirst(this.processes)) {
      options.append(choice(key, text));
      for (const each of threads.size > 1 ? heaviestFirst(threads) : []) {
        options.append(choice(...each));
      }
    }
    byId('threads').replaceChildren(options);
    byId('threads').hidden = Boolean(this.profile.data.comparison) || byId('threads').length <= 2;
  }
}
