// The trees that graphs show. Nothing here touches the page.
/* global NONE */
/* exported Tree */
'use strict';

// One box of a graph: the nodes that show the same functions from the top down to it. Its children
// are worked out only when they are wide enough to be drawn.
class Box {
  constructor(tree, parent, func) {
    this.tree = tree;
    this.parent = parent;
    this.func = func;
    this.depth = parent ? parent.depth + 1 : 0;
    this.weight = 0;
    this.isInlined = Boolean(func); // in all its stacks
    this.nodes = [];
    // For each of `nodes`, the node whose amount it carries: going up, that is where it set out.
    this.origins = tree.goesUp ? [] : this.nodes;
    this.knownChildren = null;
  }

  /** The boxes under this one: the heaviest first, then by name. */
  get children() {
    if (!this.knownChildren) {
      const {profile, goesUp, amounts, shown} = this.tree;
      const byFunc = new Map();
      this.visitNext((node, origin) => {
        if (!this.tree.hasAmount(origin)) return;
        const {func, isInlined} = profile.frameOf(node);
        let child = byFunc.get(func);
        if (!child) byFunc.set(func, (child = new Box(this.tree, this, func)));
        child.nodes.push(node);
        if (goesUp) child.origins.push(origin);
        child.weight += amounts[shown][origin];
        child.isInlined &&= isInlined;
      });
      this.knownChildren = [...byFunc.values()]
        .filter((child) => child.weight)
        .sort((a, b) => b.weight - a.weight || (a.func.name < b.func.name ? -1 : 1));
    }
    return this.knownChildren;
  }

  visitNext(visit) {
    const {parent, firstChild, nextSibling} = this.tree.profile;
    if (!this.parent) {
      for (const node of this.tree.starts) visit(node, node);
    } else if (this.tree.goesUp) {
      this.nodes.forEach(
        (node, i) => parent[node] !== NONE && visit(parent[node], this.origins[i]),
      );
    } else {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child !== NONE; child = nextSibling[child]) {
          visit(child, child);
        }
      }
    }
  }

  weightIn(measure) {
    const {amounts, measures} = this.tree;
    if (!this.parent) return measures[measure].whole;
    return this.origins.reduce((sum, origin) => sum + amounts[measure][origin], 0);
  }

  /** Pairs of what `groupOf(node)` gives and its weight, the heaviest first. */
  weightsBy(groupOf) {
    const amounts = this.tree.amounts[this.tree.shown];
    const sums = new Map();
    this.nodes.forEach((node, i) => {
      const group = groupOf(node);
      if (group) sums.set(group, (sums.get(group) || 0) + amounts[this.origins[i]]);
    });
    return [...sums].sort((a, b) => b[1] - a[1]);
  }

  /** The keys of the functions that lead here from `top`, as an address holds them. */
  pathFrom(top) {
    const keys = [];
    for (let box = this; box !== top; box = box.parent) keys.push(box.func.key);
    return keys.reverse().join('.');
  }

  /** The deepest box that exists along a path from `pathFrom`. */
  follow(path) {
    let box = this;
    for (const key of path ? path.split('.') : []) {
      const hash = parseInt(key, 36);
      const child = box.children.find(({func}) => func.hash === hash);
      if (!child) break;
      box = child;
    }
    return box;
  }

  isWithin(ancestor) {
    let box = this;
    while (box.depth > ancestor.depth) box = box.parent;
    return box === ancestor;
  }
}

// A tree is made from a weighing, whose `sides` are the Weights of one profile or of the two that
// are compared. Its `measures` are those, and for a comparison then their mean and their variances.
// The measure `shown` gives the widths. `amounts` has, for each measure, what a node adds to its
// box.
class Tree {
  constructor({sides, measures, shown}, goesUp, amounts, starts) {
    Object.assign(this, {
      profile: sides[0].profile,
      sides,
      measures,
      shown,
      goesUp,
      amounts,
      starts,
    });
    this.top = new Box(this, null, null);
    this.top.weight = measures[shown].whole;
  }

  hasAmount(node) {
    return this.amounts[0][node] > 0 || this.amounts[this.sides.length - 1][node] > 0;
  }

  static callersFirst(weighing) {
    const {measures} = weighing;
    return new Tree(
      weighing,
      false,
      measures.map((each) => each.total),
      measures[0].profile.roots,
    );
  }

  static calleesFirst(weighing) {
    const {measures} = weighing;
    return new Tree(
      weighing,
      true,
      measures.map((each) => each.self),
      measures[0].profile.stackEnds,
    );
  }

  /**
   * Starts at the innermost call of `func` in each stack, so that all its callers are on the way.
   */
  static callersOf(weighing, func) {
    const {measures} = weighing;
    const starts = [];
    measures[0].profile.funcOf.forEach((index, node) => index === func.index && starts.push(node));
    return new Tree(
      weighing,
      true,
      measures.map((each) => each.innermostOf(func)),
      starts,
    );
  }

  /** Starts at the outermost call of `func` in each stack, so that all its callees are below. */
  static calleesOf(weighing, func) {
    const {measures} = weighing;
    const {count, parent, funcOf} = measures[0].profile;
    const isInside = new Uint8Array(count);
    const starts = [];
    for (let node = 0; node < count; node++) {
      const wasInside = parent[node] !== NONE && isInside[parent[node]];
      isInside[node] = wasInside || funcOf[node] === func.index;
      if (isInside[node] && !wasInside) starts.push(node);
    }
    return new Tree(
      weighing,
      false,
      measures.map((each) => each.total),
      starts,
    );
  }
}
