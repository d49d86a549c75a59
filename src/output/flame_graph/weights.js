// One column of a profile after filtering, and the sums that are taken over it.
/* global NONE */
/* exported Weights */
'use strict';

class Weights {
  /** `visitValues(visit)` calls `visit(node, value)` for each stack. */
  constructor(profile, column, visitValues) {
    const {count, parent} = profile;
    this.profile = profile;
    this.column = column;
    this.whole = 0;
    // For each node: the weight of the stack that ends there, and of all that pass through it.
    const self = (this.self = new Float64Array(count));
    const total = (this.total = new Float64Array(count));
    visitValues((node, value) => {
      total[node] = self[node] += value;
      this.whole += value;
    });
    for (let node = count - 1; node > 0; node--) {
      if (parent[node] !== NONE) total[parent[node]] += total[node];
    }
  }

  static of(profile, column, filter) {
    return new Weights(profile, profile.columns[column], (visit) =>
      profile.visitValues(column, filter, visit),
    );
  }

  /**
   * Each stack gets the mean of its two shares, so that neither new nor vanished code is hidden.
   */
  static meanOf(before, after) {
    const {profile, column} = after;
    return new Weights(profile, column, (visit) =>
      profile.stackEnds.forEach((node) =>
        visit(node, ((before.self[node] * after.whole) / before.whole + after.self[node]) / 2),
      ),
    );
  }

  /**
   * For each key below `keyCount`, the weight of the stacks that have a node with that key. A stack
   * counts once, however often it recurs. `keyOf(node)` may give NONE.
   */
  totalsBy(keyCount, keyOf) {
    const {parent, firstChild, nextSibling, roots} = this.profile;
    const {total} = this;
    const totals = new Float64Array(keyCount);
    const isOpen = new Uint8Array(keyCount);
    const opened = []; // for each node of the current stack, the key that it was the first to have
    for (let node of roots) {
      while (node !== NONE) {
        const key = total[node] ? keyOf(node) : NONE;
        const isFirst = key !== NONE && !isOpen[key];
        opened.push(isFirst ? key : NONE);
        if (isFirst) {
          isOpen[key] = 1;
          totals[key] += total[node];
        }
        let next = total[node] ? firstChild[node] : NONE;
        for (; next === NONE && node !== NONE; node = parent[node]) {
          const closed = opened.pop();
          if (closed !== NONE) isOpen[closed] = 0;
          next = nextSibling[node];
        }
        node = next;
      }
    }
    return totals;
  }

  /** Calls `visit(frame, weight)` for each stack's innermost frame that `hasRow` accepts. */
  visitHolders(hasRow, visit) {
    const {profile} = this;
    for (const end of profile.stackEnds) {
      if (!this.self[end] || !profile.frameOf(end).func.isCode) continue;
      let node = end;
      while (node !== NONE && !hasRow(profile.frameOf(node))) node = profile.parent[node];
      if (node !== NONE) visit(profile.frameOf(node), this.self[end]);
    }
  }

  /** `self` and `total` for each of `items`, to which `itemOf(frame)` leads where it has a row. */
  sumsBy(items, hasRow, itemOf) {
    const {
      frames,
      data: {nodes},
    } = this.profile;
    const keys = Int32Array.from(frames, (frame) =>
      hasRow(frame) && itemOf(frame) ? itemOf(frame).index : NONE,
    );
    const self = new Float64Array(items.length);
    this.visitHolders(hasRow, (frame, weight) => {
      if (itemOf(frame)) self[itemOf(frame).index] += weight;
    });
    return {self, total: this.totalsBy(items.length, (node) => keys[nodes[node]])};
  }

  functionSums(hasRow) {
    return this.sumsBy(this.profile.functions, hasRow, (frame) => frame.func);
  }

  placeSums(hasRow) {
    return this.sumsBy(this.profile.places, hasRow, (frame) => frame.place);
  }

  /** For each node of `func`, the weight of the stacks in which no later node is of `func` too. */
  innermostOf(func) {
    const {count, parent, funcOf, stackEnds} = this.profile;
    const nearest = new Int32Array(count);
    for (let node = 0; node < count; node++) {
      if (funcOf[node] === func.index) nearest[node] = node;
      else nearest[node] = parent[node] === NONE ? NONE : nearest[parent[node]];
    }
    const weights = new Float64Array(count);
    for (const end of stackEnds) {
      if (nearest[end] !== NONE) weights[nearest[end]] += this.self[end];
    }
    return weights;
  }
}
