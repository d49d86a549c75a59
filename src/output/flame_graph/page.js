// Ties the controls to the graph and the table.
/* global Kind, Profile, Box, Graph, Table, element, swatch, percent, amount, shortPlace */
'use strict';

const VIEWS = ['callers', 'callees', 'functions'];
const MODULES_IN_LEGEND = 7;
// The heaviest modules get these, in order. Red and magenta are left to marks and matches.
const HUES = [32, 205, 130, 262, 55, 175, 90, 230, 15, 152];

const byId = (id) => document.getElementById(id);

/** Text, in any case; or a regular expression between slashes, once it is a valid one. */
function matcherFor(query) {
  try {
    if (/^\/.+\/$/.test(query)) {
      const pattern = new RegExp(query.slice(1, -1));
      return (name) => pattern.test(name);
    }
  } catch {
    // It is searched for as text.
  }
  const text = query.toLowerCase();
  return (name) => text !== '' && name.toLowerCase().includes(text);
}

class Page {
  constructor(profile) {
    this.profile = profile;
    this.matching = new Uint8Array(profile.functions.length);
    this.graph = new Graph(byId('graph'), byId('boxes'), this);
    this.table = new Table(byId('table'), profile, this);
    document.title = `${profile.data.title} - unspool`;
    byId('title').textContent = profile.data.title;
    this.setDark(window.matchMedia('(prefers-color-scheme: dark)').matches);
    this.listModules();
    this.listThreads();
    this.listen();
    this.showTotals();
    this.setView(VIEWS[0]);
  }

  listen() {
    for (const view of VIEWS) byId(view).addEventListener('click', () => this.setView(view));
    byId('theme').addEventListener('click', () => this.setDark(!this.isDark));
    byId('reset').addEventListener('click', () => this.graph.zoom(this.graph.top));
    byId('search').addEventListener('input', () => this.search());
    byId('threads').addEventListener('change', (event) => {
      this.profile.filter(this.filters[event.target.selectedIndex]);
      this.showTotals();
      this.setView(this.view, false);
      this.search();
    });
    document.addEventListener('keydown', (event) => this.onKey(event));
  }

  onKey(event) {
    const search = byId('search');
    if (event.target === search) {
      if (event.key === 'Escape') this.setQuery('');
      if (event.key === 'Escape' || event.key === 'Enter') byId('graph').focus();
      return;
    }
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId('threads')) return;
    const actions = {
      '/': () => search.select(),
      'Escape': () => this.graph.zoom(this.graph.top),
      't': () => this.setDark(!this.isDark),
    };
    VIEWS.forEach((view, i) => actions[i + 1] = () => this.setView(view));
    if (actions[event.key]) {
      event.preventDefault();
      if (event.key === '/') search.focus();
      actions[event.key]();
    }
  }

  setDark(isDark) {
    this.isDark = isDark;
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  }

  listModules() {
    const {profile} = this;
    const byLabel = new Float64Array(profile.labels.length);
    profile.self.forEach((weight, node) => byLabel[profile.labelOf[node]] += weight);
    const weights = new Map();
    for (const {index, func} of profile.labels.filter((label) => label.func.module)) {
      weights.set(func.module, (weights.get(func.module) || 0) + byLabel[index]);
    }
    // Languages come first, so that the legend always names them.
    const modules = [...weights.keys()].sort((a, b) =>
      profile.languages.has(b) - profile.languages.has(a) || weights.get(b) - weights.get(a));
    this.hues = new Map(modules.map((module, rank) => [module, HUES[rank % HUES.length]]));
    byId('legend').append(
        ...modules.slice(0, MODULES_IN_LEGEND).map(
            (module) => element('span', '', swatch(this.hueOf(module)), module)),
        element('span', 'gap'),
        element('i', '', swatch(HUES[0], 'inlined'), 'inlined'),
        element('span', '', swatch(0, 'incomplete'), 'incomplete'));
  }

  listThreads() {
    const {profile} = this;
    const processes = new Map();
    for (const root of profile.roots) {
      const {thread} = profile.frameOf(root);
      const name = `${thread.process} (${thread.pid})`;
      if (!processes.has(name)) processes.set(name, {name, weight: 0, threads: []});
      processes.get(name).weight += thread.weight = profile.total[root];
      processes.get(name).threads.push(thread);
    }
    this.filters = [];
    const add = (text, weight, keeps) => {
      byId('threads').append(element('option', '', `${text}: ${percent(weight, profile.whole)}`));
      this.filters.push(keeps);
    };
    const heaviestFirst = (a, b) => b.weight - a.weight;
    add('All processes and threads', profile.whole, () => true);
    for (const {name, weight, threads} of [...processes.values()].sort(heaviestFirst)) {
      const members = new Set(threads);
      add(name, weight, (thread) => members.has(thread));
      for (const one of threads.length > 1 ? threads.sort(heaviestFirst) : []) {
        add(`\u2003${one.name} (${one.tid})`, one.weight, (thread) => thread === one);
      }
    }
  }

  showTotals() {
    const {whole, sampleCount, data} = this.profile;
    const incomplete = this.profile.weightHolding((label) => label.kind === Kind.mark);
    const complete = Math.floor(1000 * (whole - incomplete) / whole) / 10;
    byId('totals').textContent = [
      this.profile.amountWithUnit(whole),
      sampleCount && `${amount(sampleCount)} samples`,
      whole && `${complete.toFixed(1)}% complete`,
      data.durationMs && `${(data.durationMs / 1000).toFixed(1)} s`,
      data.event !== data.unit && data.event,
      data.lost && `${amount(data.lost)} lost`,
    ].filter(Boolean).join(' · ');
  }

  setView(view, takesFocus = true) {
    this.view = view;
    const isTable = view === 'functions';
    for (const each of VIEWS) byId(each).setAttribute('aria-pressed', each === view);
    byId('graph').hidden = byId('reset').hidden = isTable;
    byId('table').hidden = !isTable;
    if (isTable) {
      this.table.show();
      byId('details').replaceChildren('Click a function to see who calls it.');
    } else {
      this.graph.show(Box.top(this.profile, view === 'callees'));
      if (takesFocus) byId('graph').focus();
    }
  }

  setQuery(query) {
    byId('search').value = query;
    this.search();
  }

  search() {
    const {profile} = this;
    const matches = matcherFor(byId('search').value);
    this.matching = Uint8Array.from(profile.functions, (func) => matches(func.name));
    const weight = profile.weightHolding((label) => this.matches(label.func));
    byId('matched').textContent =
        this.isSearching() ? `${percent(weight, profile.whole)} matched` : '';
    if (this.view === 'functions') this.table.show();
    else this.graph.draw();
  }

  // The rest is what the graph and the table ask of their host.

  isSearching() {
    return byId('search').value !== '';
  }

  matches(func) {
    return this.matching[func.index];
  }

  hueOf(module) {
    return this.hues.get(module) || 0;
  }

  onZoom() {
    byId('reset').disabled = this.graph.zoomed === this.graph.top;
  }

  // One that is never innermost has no box at the top of that view, so it is searched for.
  showCallersOf(func) {
    this.setView(func.self ? 'callees' : 'callers');
    if (func.self) this.graph.zoom(this.graph.top.children.find((box) => box.label.func === func));
    else this.setQuery(func.name);
  }

  describe(box) {
    const {profile} = this;
    const func = box.label?.func;
    const facts = [
      `${profile.amountWithUnit(box.weight)}, ${percent(box.weight, profile.whole)}`,
      func?.module,
      box.label?.kind === Kind.inlined && 'inlined',
    ];
    if (func?.isCode) {
      const weightAt = (i) => (box.isInverted ? box.weights[i] : profile.total[box.nodes[i]]);
      const heaviest = box.nodes.reduce((best, _, i) => weightAt(i) > weightAt(best) ? i : best, 0);
      const frame = profile.frameOf(box.nodes[heaviest]);
      facts.push(frame.line && shortPlace(frame));
    }
    byId('details').replaceChildren(
        element('div', '', element('b', '', func ? func.name : 'all')),
        element('div', 'faint', facts.filter(Boolean).join(' · ')));
  }
}

new Page(new Profile(JSON.parse(byId('profile').textContent)));
