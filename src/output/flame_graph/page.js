// Ties the controls to the views. A control only changes the state in the page's address, and
// `render` makes the page show that state, so the two always agree.
/* global Profile, Weights, Tree, Search, Matches, Graph, Table, FunctionView, Strip, Address,
   Filters, ModuleColours, ChangeColours, Tooltip, Keys, functionRows, changeRows, describeTotals,
   describeBox, byId, element, percent, amountWithUnit */
'use strict';

const VIEWS = ['callers', 'callees', 'functions', 'function'];
const EVERYTHING = {keeps: () => true, range: null};

function defaultState({comparison, inlineRows, sortsByTotal}) {
  const usualSort = sortsByTotal ? 'total' : 'self';
  return {
    view: VIEWS[0],
    function: '', // the key of the function that "One function" shows
    zoom: '', // a path in the main graph
    up: '', // a path among that function's callers
    down: '', // a path among its callees
    own: '', // in "Callees first": set if a zoom keeps to the stacks that end in its function
    search: '',
    value: '',
    thread: '',
    state: '',
    range: '',
    sort: comparison ? 'printed' : usualSort,
    inlined: inlineRows ? 'rows' : '',
  };
}

class Page {
  constructor(profile) {
    const {data} = (this.profile = profile);
    const change = (changes) => this.address.change(changes);
    this.inputs = new Map();
    this.matches = null;
    this.tooltip = new Tooltip();
    this.address = new Address(defaultState(data), () => this.render());
    this.filters = new Filters(profile, change);
    this.search = new Search(profile.functions);
    this.unfiltered = Weights.of(profile, data.mainColumn, EVERYTHING);
    this.colours = data.comparison
      ? new ChangeColours(data.comparison)
      : new ModuleColours(this.unfiltered);
    this.graphs = {
      zoom: new Graph(byId('graph'), this),
      up: new Graph(byId('caller-graph'), this),
      down: new Graph(byId('callee-graph'), this),
    };
    this.table = new Table((sort) => change({sort}));
    this.functionView = new FunctionView(this);
    this.strip =
      profile.times &&
      new Strip(profile, (range) => change({range: range ? `${range.from}-${range.to}` : ''}));
    document.title = `${data.title} - unspool`;
    byId('title').textContent = data.title;
    byId('notes').append(...data.notes.map((note) => element('li', '', note)));
    byId('notes-part').hidden = !data.notes.length;
    byId('inlined-choice').hidden =
      Boolean(data.comparison) || !profile.frames.some((frame) => frame.isInlined);
    byId('change-hint').hidden = !data.comparison;
    this.keys = new Keys(this, VIEWS);
    this.listen(change);
    this.render();
  }

  get state() {
    return this.address.state;
  }

  listen(change) {
    const on = (id, type, listener) => byId(id).addEventListener(type, listener);
    for (const view of VIEWS) on(view, 'click', () => this.setView(view));
    on('inspect', 'click', () => this.setView('function'));
    on('theme', 'click', () => this.switchTheme());
    on('help-button', 'click', () => byId('help').showModal());
    on('help', 'click', ({target}) => target.matches('dialog, button') && byId('help').close());
    on('reset', 'click', () => change({zoom: '', up: '', down: '', own: ''}));
    on('own', 'change', ({target}) => change({own: target.checked ? 'yes' : ''}));
    on('inlined', 'change', ({target}) => change({inlined: target.checked ? 'rows' : ''}));
    on('search', 'input', ({target}) =>
      this.address.change({search: target.value}, Boolean(target.value && this.state.search)),
    );
  }

  switchTheme() {
    const {dataset} = document.documentElement;
    const isDark = dataset.theme
      ? dataset.theme === 'dark'
      : window.matchMedia('(prefers-color-scheme: dark)').matches;
    dataset.theme = isDark ? 'light' : 'dark';
  }

  // Changes of state

  setView(view) {
    const func =
      this.view === 'functions' ? this.table.focusedFunction : this.activeGraph?.selected?.func;
    if (view === 'function' && func?.isCode) this.showFunction(func);
    else if (view !== this.view) this.address.change({view, zoom: '', own: ''});
  }

  showFunction(func) {
    this.address.change({
      view: 'function',
      function: func.key,
      zoom: '',
      own: '',
      up: '',
      down: '',
    });
  }

  // Rendering

  /** Runs `update` unless `name` was last updated for these very inputs. */
  when(name, inputs, update) {
    if (this.inputs.get(name)?.every((input, i) => input === inputs[i])) return;
    this.inputs.set(name, inputs);
    update();
  }

  render() {
    const {view, value, thread, state, range, inlined, search} = this.state;
    this.view = VIEWS.includes(view) ? view : VIEWS[0];
    this.when('filter', [value, thread, state, range], () => this.applyFilter());
    this.when('rows', [inlined], () => {
      this.hasRow = ({func, isInlined}) =>
        func.isCode && (!isInlined || inlined !== '' || this.profile.languages.has(func.module));
    });
    this.when('search', [search], () => this.startSearch());
    this.when('matches', [this.found, this.weights], () => this.showMatches());
    this.when('strip', [this.filter, this.matches], () =>
      this.strip?.show(this.filter.column, this.filter, this.matches),
    );
    this.when('view', [this.view], () => this.switchView());
    if (this.view === 'functions') this.showTable();
    else if (this.view === 'function') this.showOneFunction();
    else this.showMainGraph();
    byId('reset').disabled = Object.values(this.graphs).every(
      ({top, zoomed}) => !top || zoomed === top,
    );
  }

  applyFilter() {
    const {profile} = this;
    const filter = (this.filter = this.filters.resolve(this.state));
    const weigh = (column) =>
      filter.isAll && column === profile.data.mainColumn
        ? this.unfiltered
        : Weights.of(profile, column, filter);
    if (profile.data.comparison) {
      const sides = [weigh(0), weigh(1)];
      const measures = [...sides, Weights.meanOf(...sides), weigh(2), weigh(3)];
      this.weighing = {sides, measures, shown: filter.column};
    } else {
      const sides = [weigh(filter.column)];
      this.weighing = {sides, measures: sides, shown: 0};
    }
    this.weights = this.weighing.measures[this.weighing.shown];
    this.filters.show(filter);
    byId('totals').textContent = describeTotals(this.weights, filter);
    byId('legend').replaceChildren(...this.colours.legend(this.weights));
    byId('empty').hidden = this.weights.whole > 0;
  }

  startSearch() {
    const {search} = this.state;
    if (byId('search').value !== search) byId('search').value = search;
    this.found = {};
    if (!search) {
      this.search.stop();
      return;
    }
    this.search.run(search, (found) => {
      const isLate = this.found.isPending;
      this.found = found;
      if (isLate) this.render();
    });
  }

  showMatches() {
    const {flags, error, isPending} = this.found;
    this.matches = flags ? new Matches(flags, this.weights) : null;
    let text = error || (isPending ? 'Searching…' : '');
    if (this.matches) {
      const {weight} = this.matches;
      const share = percent(weight, this.weights.whole);
      text = weight ? `${share === '0.0%' ? '<0.1%' : share} matched` : 'No match';
    }
    byId('matched').textContent = text;
    byId('matched').className = error ? 'error' : '';
    byId('search').setAttribute('aria-invalid', Boolean(error));
  }

  switchView() {
    const {view} = this;
    for (const each of VIEWS) byId(each).setAttribute('aria-pressed', each === view);
    byId('graph').hidden = view !== 'callers' && view !== 'callees';
    byId('table').hidden = view !== 'functions';
    byId('one-function').hidden = view !== 'function';
    byId('reset').hidden = byId('selection').hidden = view === 'functions';
    for (const graph of Object.values(this.graphs)) graph.forget();
    byId('own-choice').hidden = true;
    this.activeGraph = null;
    this.tooltip.show(null);
  }

  /** In "Callees first", a zoom to a top function brings in the stacks that go on from it. */
  showMainGraph() {
    const {
      weighing,
      view,
      state: {zoom, own},
    } = this;
    const func = view === 'callees' && zoom ? this.profile.findFunction(zoom.split('.')[0]) : null;
    const isWidened = Boolean(func?.isCode && !own);
    this.when('tree', [weighing, view], () => {
      this.tree = view === 'callers' ? Tree.callersFirst(weighing) : Tree.calleesFirst(weighing);
    });
    if (isWidened) {
      this.when('widened', [weighing, func], () => (this.widened = Tree.callersOf(weighing, func)));
    }
    if (!func?.isCode) {
      byId('own-choice').hidden = true;
    } else {
      const ending = this.tree.top.children.find((box) => box.func === func)?.weight ?? 0;
      byId('own-choice').hidden = isWidened && ending === this.widened.top.children[0]?.weight;
      byId('own').checked = !isWidened;
      byId('own-text').textContent = this.profile.data.comparison
        ? 'Leave out its callees'
        : `Leave out its callees, and keep its own ${amountWithUnit(this.weights.column, ending)}`;
    }
    this.graphs.zoom.show((isWidened ? this.widened : this.tree).top, zoom);
  }

  showTable() {
    const {sort, inlined} = this.state;
    const {comparison, amounts, sortsByTotal} = this.profile.data;
    const isByTotal = sort.endsWith('total') || (sortsByTotal && !sort.endsWith('self'));
    const side = isByTotal && amounts.length ? 'total' : 'self';
    byId('inlined').checked = inlined !== '';
    this.when('table rows', [this.weighing, this.hasRow, side], () => {
      this.tableRows = comparison ? changeRows(this) : functionRows(this, side);
    });
    this.when('table', [this.tableRows, sort, this.matches], () =>
      this.table.show(this.tableRows, sort, this.matches),
    );
  }

  hottestFunction() {
    const {self} = this.weights.functionSums(this.hasRow);
    return this.profile.functions
      .filter(({isCode}) => isCode)
      .reduce((best, func) => (best && self[best.index] >= self[func.index] ? best : func), null);
  }

  showOneFunction() {
    const {weighing} = this;
    const func = this.profile.findFunction(this.state.function) || this.hottestFunction();
    byId('one-function').hidden = !func;
    if (!func) return;
    this.when('function graphs', [func], () => {
      this.graphs.up.forget();
      this.graphs.down.forget();
      byId('one-function').scrollTop = 0;
    });
    this.when('function', [func, weighing, this.hasRow], () => {
      this.functionView.show(func);
      this.neighbourTrees = {
        up: Tree.callersOf(weighing, func),
        down: Tree.calleesOf(weighing, func),
      };
    });
    const active = this.activeGraph || this.graphs.up;
    for (const [name, {top}] of Object.entries(this.neighbourTrees)) {
      this.graphs[name].canvas.hidden = !top.children.length;
      this.graphs[name].show(top.children[0] || top, this.state[name]);
    }
    this.onSelect(active);
  }

  // The rest is what a graph asks of its host.

  colourOf(box) {
    return this.colours.ofBox(box);
  }

  onZoom(graph, box) {
    const name = Object.keys(this.graphs).find((each) => this.graphs[each] === graph);
    const changes = {[name]: box.pathFrom(graph.top)};
    // A caller that is picked in the whole graph keeps the weight that it has there.
    if (this.view === 'callees' && (graph.zoomed === graph.top || box === graph.top)) {
      changes.own = box.depth > 1 ? 'yes' : '';
    }
    this.activeGraph = graph;
    this.address.changeQuickly(changes);
  }

  onSelect(graph) {
    const {selected} = (this.activeGraph = graph);
    byId('details').replaceChildren(...describeBox(selected));
    byId('inspect').hidden = !selected.func?.isCode || selected === graph.top;
  }

  onPoint(box, event) {
    this.tooltip.show(box, event);
  }
}

new Page(new Profile(JSON.parse(byId('profile').textContent)));
