// The profile, and what is computed from it. Nothing here touches the page.
//
// The data's arrays are flat tables, and refer to text by its index in `text`:
//   modules  name
//   languages  name of a module that stands for a language; absent in version 1
//   threads  pid, tid, name
//   frames   kind, name, thread or module (or -1), file, line
//   nodes    distance back to the parent (0 for a thread), frame, weight of the stack ending here
//   samples  for each node, the number of samples behind its weight; absent if the two are equal
// `version` is 2. Data with no version is of version 1, which has no `samples`.
/* exported Kind, Profile, Box, percent, amount */
'use strict';

const Kind = {thread: 0, mark: 1, called: 2, inlined: 3};

function percent(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

function amount(weight) {
  return weight.toLocaleString('en-US');
}

/** Gives the item that `key` has in `items`, which `create` makes from its index if it is new. */
function intern(items, indexes, key, create) {
  if (!indexes.has(key)) {
    indexes.set(key, items.length);
    items.push(create(items.length));
  }
  return items[indexes.get(key)];
}

class Profile {
  constructor(data) {
    this.data = data;
    this.weighsTime = data.unit === 'nanoseconds';
    this.languages = new Set((data.languages || []).map((name) => data.text[name]));
    this.readFrames();
    this.readNodes();
    this.filter(() => true);
  }

  // A label is what a box shows: a function as called or as inlined, a process, or a mark.
  readFrames() {
    const {text, modules, threads, frames} = this.data;
    const functionIndexes = new Map();
    const labelIndexes = new Map();
    this.functions = [];
    this.labels = [];
    this.frames = [];
    for (let at = 0; at < frames.length; at += 5) {
      const [kind, name, owner, file, line] = frames.slice(at, at + 5);
      const isCode = kind >= Kind.called;
      const module = isCode && owner >= 0 ? text[modules[owner]] : '';
      const key = `${isCode} ${name} ${module}`;
      const func = intern(this.functions, functionIndexes, key,
          (index) => ({index, name: text[name], module, isCode, frames: []}));
      const label = intern(this.labels, labelIndexes, `${kind} ${key}`,
          (index) => ({index, kind, func}));
      const frame = {label, file: text[file], line, self: 0, total: 0};
      if (kind === Kind.thread) {
        const [pid, tid, threadName] = threads.slice(3 * owner, 3 * owner + 3);
        frame.thread = {pid, tid, name: text[threadName], process: text[name]};
      }
      func.frames.push(frame);
      this.frames.push(frame);
    }
  }

  readNodes() {
    const {nodes} = this.data;
    const count = this.count = nodes.length / 3;
    this.parent = new Int32Array(count);
    this.labelOf = new Int32Array(count);
    this.firstChild = new Int32Array(count).fill(-1);
    this.nextSibling = new Int32Array(count);
    this.roots = [];
    for (let node = 0; node < count; node++) {
      const parent = this.parent[node] = nodes[3 * node] ? node - nodes[3 * node] : -1;
      this.labelOf[node] = this.frameOf(node).label.index;
      if (parent < 0) {
        this.roots.push(node);
      } else {
        this.nextSibling[node] = this.firstChild[parent];
        this.firstChild[parent] = node;
      }
    }
  }

  /** A weight without its unit, which for time is the millisecond. */
  amountOf(weight) {
    if (!this.weighsTime) return amount(weight);
    return (weight / 1e6).toLocaleString('en-US', {maximumFractionDigits: 1});
  }

  amountWithUnit(weight) {
    return `${this.amountOf(weight)} ${this.weighsTime ? 'ms' : this.data.unit}`;
  }

  frameOf(node) {
    return this.frames[this.data.nodes[3 * node + 1]];
  }

  /** Counts only the threads that `keeps` accepts. A parent always comes before its children. */
  filter(keeps) {
    const {count, parent} = this;
    const isKept = new Uint8Array(count);
    this.self = new Float64Array(count);
    this.sampleCount = 0; // stays 0 if the weights are samples
    for (let node = 0; node < count; node++) {
      isKept[node] = parent[node] < 0 ? keeps(this.frameOf(node).thread) : isKept[parent[node]];
      this.self[node] = isKept[node] * this.data.nodes[3 * node + 2];
      this.sampleCount += isKept[node] * (this.data.samples?.[node] ?? 0);
    }
    this.total = this.self.slice();
    this.whole = 0;
    for (let node = count - 1; node >= 0; node--) {
      if (parent[node] < 0) this.whole += this.total[node];
      else this.total[parent[node]] += this.total[node];
    }
    this.hasFunctionWeights = false;
  }

  /** The weight of the stacks that hold a label which `accepts` takes; each counts once. */
  weightHolding(accepts) {
    const isAccepted = Uint8Array.from(this.labels, accepts);
    const holds = new Uint8Array(this.count);
    let weight = 0;
    for (let node = 0; node < this.count; node++) {
      const parent = this.parent[node];
      holds[node] = isAccepted[this.labelOf[node]] | (parent < 0 ? 0 : holds[parent]);
      weight += holds[node] * this.self[node];
    }
    return weight;
  }

  /** Gives each function and frame its `self` and `total`. Recursion counts once in a total. */
  weighFunctions() {
    if (this.hasFunctionWeights) return;
    this.hasFunctionWeights = true;
    for (const item of [...this.functions, ...this.frames]) item.self = item.total = item.depth = 0;
    const pending = [...this.roots]; // a complement stands for leaving that node
    while (pending.length) {
      const entry = pending.pop();
      const frame = this.frameOf(entry < 0 ? ~entry : entry);
      for (const item of [frame, frame.label.func]) {
        if (entry < 0) {
          item.depth--;
        } else {
          item.self += this.self[entry];
          item.total += item.depth++ ? 0 : this.total[entry];
        }
      }
      if (entry < 0) continue;
      pending.push(~entry);
      for (let child = this.firstChild[entry]; child >= 0; child = this.nextSibling[child]) {
        pending.push(child);
      }
    }
  }

  /** A function's lines by their own weight, or by that of their calls where it has none. */
  hottestLines(func) {
    const key = func.self ? 'self' : 'total';
    const lines = [];
    const indexes = new Map();
    for (const frame of func.frames.filter((each) => each.line && each[key])) {
      const {file, line} = frame;
      intern(lines, indexes, `${line} ${file}`, () => ({file, line, weight: 0})).weight +=
          frame[key];
    }
    return lines.sort((a, b) => b.weight - a.weight);
  }
}

// One box of a graph: the nodes that show the same labels from the top down to it. Its children
// are worked out only when they are wide enough to be drawn.
class Box {
  constructor(profile, isInverted, parent, label) {
    Object.assign(this, {profile, isInverted, parent, label, weight: 0, nodes: [], weights: []});
    this.depth = parent ? parent.depth + 1 : 0;
    this.knownChildren = null;
  }

  static top(profile, isInverted) {
    const box = new Box(profile, isInverted, null, null);
    box.weight = profile.whole;
    return box;
  }

  /** The heaviest first, then by name. */
  get children() {
    if (!this.knownChildren) {
      const byLabel = new Map();
      this.visitNext((node, weight) => {
        const label = this.profile.labelOf[node];
        let child = byLabel.get(label);
        if (!child) {
          child = new Box(this.profile, this.isInverted, this, this.profile.labels[label]);
          byLabel.set(label, child);
        }
        child.nodes.push(node);
        if (this.isInverted) child.weights.push(weight);
        child.weight += weight;
      });
      this.knownChildren = [...byLabel.values()].sort(
          (a, b) => b.weight - a.weight || (a.label.func.name < b.label.func.name ? -1 : 1));
    }
    return this.knownChildren;
  }

  visitNext(visit) {
    const {parent, firstChild, nextSibling, self, total, roots} = this.profile;
    const visitWhole = (node) => total[node] && visit(node, total[node]);
    if (this.isInverted && !this.parent) {
      self.forEach((weight, node) => weight && visit(node, weight));
    } else if (this.isInverted) {
      this.nodes.forEach((node, i) => parent[node] >= 0 && visit(parent[node], this.weights[i]));
    } else if (!this.parent) {
      roots.forEach(visitWhole);
    } else {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child >= 0; child = nextSibling[child]) {
          visitWhole(child);
        }
      }
    }
  }
}
