// The profile, as docs/reference/page-data.md describes it. Nothing here touches the page.
//
// A profile can have millions of nodes, so what is known of each is kept in typed arrays. A parent
// always comes before its children.
/* exported Kind, NONE, Profile */
'use strict';

const Kind = {thread: 0, mark: 1, called: 2, inlined: 3};
const NONE = -1;

/** Gives the item that `key` has in `known`, which `create` makes from its index if it is new. */
function intern(known, key, create) {
  let item = known.get(key);
  if (!item) known.set(key, (item = create(known.size)));
  return item;
}

function runningSums(steps) {
  let sum = 0;
  return Float64Array.from(steps, (step) => (sum += step));
}

/** What a box stands for: one name in one module, whether called or inlined; a process; a mark. */
class Func {
  constructor(index, name, module, kind) {
    this.index = index;
    this.name = name;
    this.module = module;
    this.kind = kind;
    this.isCode = kind === Kind.called;
    this.knownHash = null;
  }

  /** FNV-1a of kind, name and module. URLs hold it, so they still fit a page that is rewritten. */
  get hash() {
    if (this.knownHash === null) {
      const text = `${this.kind} ${this.name} ${this.module}`;
      let hash = 0x811c9dc5;
      for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
      this.knownHash = hash >>> 0;
    }
    return this.knownHash;
  }

  get key() {
    return this.hash.toString(36);
  }
}

class Profile {
  constructor(data) {
    this.data = data;
    this.columns = data.columns;
    this.languages = new Set(data.languages.map((name) => data.text[name]));
    this.readFrames();
    this.readNodes();
    this.readLabels();
    this.readStacks();
    this.readTimes();
  }

  readFrames() {
    const {text, modules, threads, frames} = this.data;
    const functions = (this.functionsByName = new Map());
    const places = new Map();
    this.frames = [];
    for (let at = 0; at < frames.length; at += 5) {
      const [kind, name, owner, file, line] = frames.slice(at, at + 5);
      const module = kind >= Kind.called && owner !== NONE ? modules[owner] : 0;
      const funcKind = Math.min(kind, Kind.called);
      const func = intern(
        functions,
        `${funcKind} ${name} ${module}`,
        (index) => new Func(index, text[name], text[module], funcKind),
      );
      const place = line
        ? intern(places, `${func.index} ${file} ${line}`, (index) => ({
            index,
            func,
            file: text[file],
            line,
          }))
        : null;
      const frame = {func, place, isInlined: kind === Kind.inlined, thread: null, state: ''};
      if (kind === Kind.thread) {
        const [pid, tid, own] =
          owner === NONE ? [0, 0, name] : threads.slice(3 * owner, 3 * owner + 3);
        frame.thread = {pid, tid, name: text[own]};
      }
      this.frames.push(frame);
    }
    this.functions = [...functions.values()];
    this.places = [...places.values()];
  }

  readLabels() {
    const {text, labels} = this.data;
    for (let at = 0; at < labels.length; at += 3) {
      if (text[labels[at + 1]] === 'state') this.frames[labels[at]].state = text[labels[at + 2]];
    }
    this.states = new Set(this.threadFrames.map(({state}) => state).filter(Boolean));
  }

  readNodes() {
    const {nodes, branches} = this.data;
    const count = (this.count = nodes.length);
    this.parent = new Int32Array(count);
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count).fill(NONE);
    this.roots = [];
    const rootCount = branches.reduce((sum, cell, at) => sum + (at % 2 === 1 && cell === 0), 0);
    this.rootOf = new (rootCount > 256 ? Int32Array : Uint8Array)(count); // an index of `roots`
    this.isIncomplete = new Uint8Array(count); // there is a mark at the node or above it
    const isMark = Uint8Array.from(this.frames, (frame) => frame.func.kind === Kind.mark);
    for (let at = 0, first = 0; at < branches.length; at += 2) {
      const end = at + 2 < branches.length ? first + branches[at + 2] : count;
      this.readBranch(branches[at + 1] ? first - branches[at + 1] : NONE, first, end, isMark);
      first = end;
    }
    this.threadFrames = this.roots.map((root) => this.frameOf(root));
  }

  /** The node `first` is a child of `above`, and each further one is a child of the one before. */
  readBranch(above, first, end, isMark) {
    const {parent, firstChild, nextSibling, roots, rootOf, isIncomplete} = this;
    const {nodes} = this.data;
    const root = above === NONE ? roots.push(first) - 1 : rootOf[above];
    let hasMark = above === NONE ? 0 : isIncomplete[above];
    for (let node = first; node < end; node++) {
      parent[node] = node - 1;
      firstChild[node] = node + 1;
      rootOf[node] = root;
      hasMark |= isMark[nodes[node]];
      isIncomplete[node] = hasMark;
    }
    parent[first] = above;
    firstChild[end - 1] = NONE;
    if (above !== NONE) {
      nextSibling[first] = firstChild[above];
      firstChild[above] = first;
    }
  }

  /** For each node, the index of its function. The first graph does not need it. */
  get funcOf() {
    if (!this.knownFuncOf) {
      const indexes = Int32Array.from(this.frames, (frame) => frame.func.index);
      const funcOf = (this.knownFuncOf = new Int32Array(this.data.nodes));
      for (let node = 0; node < funcOf.length; node++) funcOf[node] = indexes[funcOf[node]];
    }
    return this.knownFuncOf;
  }

  readStacks() {
    const {stacks} = this.data;
    const width = this.columns.length + 1;
    this.stackEnds = new Int32Array(stacks.length / width);
    for (let i = 0, node = 0; i < this.stackEnds.length; i++) {
      this.stackEnds[i] = node += stacks[i * width];
    }
    this.countsSamples = this.columns[0].type === 'samples' && !this.data.comparison;
  }

  /** All times in the page are microseconds since the start. */
  readTimes() {
    const {times, durationNs, intervalNs} = this.data;
    this.times = null;
    if (!times) return;
    const starts = runningSums(times.starts);
    // The samples of a run are spread evenly over a length of time, which is 0 for a lone sample.
    const lengths = starts.map((_, i) =>
      times.spans?.[i] ? times.spans[i] + intervalNs / 1000 : 0,
    );
    const last = starts.reduce((latest, start, i) => Math.max(latest, start + lengths[i]), 0);
    this.times = {...times, starts, lengths, end: Math.ceil(Math.max(last + 1, durationNs / 1000))};
  }

  frameOf(node) {
    return this.frames[this.data.nodes[node]];
  }

  threadFrameOf(node) {
    return this.threadFrames[this.rootOf[node]];
  }

  /** Both arguments are indexes into the data's text. */
  codeNamed(name, module) {
    return this.functionsByName.get(`${Kind.called} ${name} ${module}`);
  }

  findFunction(key) {
    const hash = parseInt(key, 36);
    return this.functions.find((func) => func.hash === hash);
  }

  valueOf(stack, column) {
    return this.data.stacks[stack * (this.columns.length + 1) + 1 + column];
  }

  /** A function from an entry of `times` to its value in the column; null if that is not known. */
  timedValues(column) {
    const {times, columns} = this;
    if (!times) return null;
    if (times.weights && column === times.column) return (i) => times.weights[i];
    const count = (i) => times.counts?.[i] ?? 1;
    if (column === 0 && this.countsSamples) return count;
    if (times.weights || column !== 1 || columns.length !== 2) return null;
    // Without weights, each sample has the mean of its stack's.
    this.means ??= new Map(
      Array.from(this.stackEnds, (node, i) => [
        node,
        this.valueOf(i, 1) / (this.valueOf(i, 0) || 1),
      ]),
    );
    return (i) => count(i) * (this.means.get(times.nodes[i]) ?? 0);
  }

  /**
   * Calls `visit(node, value)` for all that the filter keeps. A filter has `keeps(threadFrame)`,
   * and may have a `range` of time, which needs a column that has timed values.
   */
  visitValues(column, {keeps, range}, visit) {
    if (!range) {
      this.stackEnds.forEach((node, i) => {
        if (keeps(this.threadFrameOf(node))) visit(node, this.valueOf(i, column));
      });
      return;
    }
    const {starts, lengths, nodes} = this.times;
    const valueOf = this.timedValues(column);
    for (let i = 0; i < starts.length && starts[i] < range.to; i++) {
      const overlap = Math.min(range.to, starts[i] + lengths[i]) - Math.max(range.from, starts[i]);
      const share = lengths[i] ? overlap / lengths[i] : Number(starts[i] >= range.from);
      const value = Math.round(share * valueOf(i));
      if (value > 0 && keeps(this.threadFrameOf(nodes[i]))) visit(nodes[i], value);
    }
  }
}
