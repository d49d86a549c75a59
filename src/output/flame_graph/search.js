// Finds the functions that a query matches, and where they are in the stacks.
/* global NONE */
/* exported Search, Matches, FAR */
'use strict';

const PATIENCE_MS = 2000;
const FAR = 0x3fffffff;

/** The whole program of the worker. It says when it starts to search, and then what matches. */
function matchInWorker() {
  globalThis.onmessage = ({data: {pattern, names}}) => {
    globalThis.postMessage(null);
    globalThis.postMessage(Uint8Array.from(names, (name) => pattern.test(name)));
  };
}

// A regular expression can take for ever, and only a worker can be stopped while it runs one.
class Search {
  constructor(functions) {
    this.names = functions.map((func) => func.name);
  }

  /**
   * A query is text in any case, or a regular expression between slashes. `report` gets `{flags}`,
   * with one for each function, or `{error}`; before that it may get `{isPending}`.
   */
  run(query, report) {
    this.stop();
    const [, source, options] = /^\/(.+)\/(i?)$/.exec(query) || [];
    if (!source) {
      const text = query.toLowerCase();
      report({flags: Uint8Array.from(this.names, (name) => name.toLowerCase().includes(text))});
      return;
    }
    try {
      this.startWorker(new RegExp(source, options), report);
      report({isPending: true});
    } catch (error) {
      report({error: error.message});
    }
  }

  startWorker(pattern, report) {
    this.program ??= URL.createObjectURL(
      new Blob([`(${matchInWorker})()`], {type: 'text/javascript'}),
    );
    const finish = (result) => {
      this.stop();
      report(result);
    };
    const giveUp = () =>
      finish({error: 'This regular expression takes too long. Avoid nested repeats.'});
    this.worker = new Worker(this.program);
    this.worker.onerror = (event) => {
      event.preventDefault();
      const cause = event.message || 'workers are forbidden here';
      finish({error: `The regular expression cannot be run: ${cause}`});
    };
    this.worker.onmessage = ({data: flags}) => {
      if (flags) finish({flags});
      else this.timer = window.setTimeout(giveUp, PATIENCE_MS);
    };
    this.worker.postMessage({pattern, names: this.names});
  }

  stop() {
    window.clearTimeout(this.timer);
    this.worker?.terminate();
    this.worker = null;
  }
}

class Matches {
  constructor(flags, weights) {
    const {count, parent, funcOf, stackEnds} = weights.profile;
    Object.assign(this, {flags, weights});
    // For each node, how many steps up its stack the nearest match is; FAR or more if there is
    // none.
    const stepsUp = (this.stepsUp = new Int32Array(count));
    for (let node = 0; node < count; node++) {
      if (!flags[funcOf[node]]) {
        stepsUp[node] = parent[node] === NONE ? FAR : stepsUp[parent[node]] + 1;
      }
    }
    this.weight = stackEnds.reduce((sum, end) => sum + this.isInStack(end) * weights.self[end], 0);
  }

  has(func) {
    return this.flags[func.index] === 1;
  }

  isInStack(node) {
    return this.stepsUp[node] < FAR;
  }

  get stepsDown() {
    if (!this.knownStepsDown) {
      const {
        total,
        profile: {count, parent, funcOf},
      } = this.weights;
      const steps = (this.knownStepsDown = new Int32Array(count).fill(FAR));
      for (let node = count - 1; node >= 0; node--) {
        if (!total[node]) continue;
        if (this.flags[funcOf[node]]) steps[node] = 0;
        if (parent[node] !== NONE) {
          steps[parent[node]] = Math.min(steps[parent[node]], steps[node] + 1);
        }
      }
    }
    return this.knownStepsDown;
  }

  /** How many rows below a box its nearest match is, without working out the boxes in between. */
  rowsBelow(box) {
    const {goesUp, amounts, shown} = box.tree;
    const steps = goesUp ? this.stepsUp : this.stepsDown;
    return box.nodes.reduce(
      (least, node, i) => (amounts[shown][box.origins[i]] ? Math.min(least, steps[node]) : least),
      FAR,
    );
  }

  nearestBelow(start) {
    let box = start;
    for (let rows = this.rowsBelow(box); rows > 0; rows--) {
      box = box.children.find((child) => this.rowsBelow(child) < rows);
    }
    return box;
  }
}
