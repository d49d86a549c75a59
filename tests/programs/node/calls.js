// A program whose call graph is known. It keeps V8 collecting, compiling and deoptimising.
// Usage: node calls.js ADDON SECONDS, where the seconds are of CPU time.
"use strict";
const fs = require("node:fs");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const [addonPath, seconds] = isMainThread ? process.argv.slice(2) : workerData;
const addon = require(addonPath);
let sink = 0;

function mix(x) {
  return (Math.imul(x ^ (x >>> 7), 2654435761) + 1) | 0;
}

function spin(count) {
  let x = sink | 1;
  for (let i = 0; i < count; i++) x = mix(mix(x)); // the hot line
  return x;
}

function heavy() {
  sink ^= spin(2400000);
}

function light() {
  sink ^= spin(800000);
}

function calledBack() {
  addon.compute();
}

function throughAddon() {
  addon.callBack(calledBack);
}

// Young closures are on the stack while the collector moves them, and some objects grow old.
const survivors = new Array(20000).fill(null);
function allocate(round) {
  for (let i = 0; i < 40; i++) {
    const fill = (count) => {
      const first = (round * 4000 + i * count) % survivors.length;
      for (let j = 0; j < count; j++) survivors[first + j] = { j, list: [i, j] };
    };
    fill(100);
  }
}

function compare(a, b) {
  return a - b;
}

function sortNumbers() {
  const numbers = [];
  for (let i = 0; i < 1000; i++) numbers.push((i * 7919) % 1009);
  sink ^= numbers.sort(compare)[5];
}

const text = "ab ".repeat(20000);
function match() {
  sink ^= /(?:[a-c]+ )+\d/y.test(text);
}

function* produce() {
  for (let i = 0; i < 5000; i++) yield i;
}

function consume() {
  for (const item of produce()) sink ^= item;
}

function fail(depth) {
  if (depth === 0) throw sink;
  return fail(depth - 1) + 1;
}

function recover() {
  for (let i = 0; i < 20; i++) {
    try {
      fail(10);
    } catch {
      sink++;
    }
  }
}

// Each new pair of functions goes through the tiers, and is deoptimised when its types change.
// Pairs differ only in their names, and take the places of earlier ones.
let fresh = null;
function runRed(object) {
  fresh(object);
}

function runBlue(object) {
  fresh(object);
}

function compileAnew(round) {
  const isRed = round % 48 < 16;
  if (round % 16 === 0) {
    const kind = isRed ? "Red" : "Blue";
    fresh = new Function(`
      function inner${kind}(o) { return o.x + 1; }
      return function outer${kind}(o) {
        let sum = 0;
        for (let i = 0; i < 20000; i++) sum = inner${kind}(o);
        return sum;
      }; // ${round}\n//# sourceURL=calls.js`)();
  }
  (isRed ? runRed : runBlue)(round % 16 < 12 ? { x: round } : { y: 0, x: 0.5 });
}

// Its function "run" calls its import as many times as its argument says.
const wasm = new WebAssembly.Instance(
  new WebAssembly.Module(
    Buffer.from(
      "0061736d01000000" + "01080260000060017f00" + "020701016501660000" + "03020101" +
        "0707010372756e0001" + "0a12011000" + "034010002000" + "41016b22000d000b0b",
      "hex",
    ),
  ),
  { e: { f: calledByWasm } },
);

function calledByWasm() {
  sink++;
}

function throughWasm() {
  wasm.exports.run(10000);
}

function oneRound(round) {
  if (round % 8 === 7) {
    heavy();
    light();
  }
  throughAddon();
  allocate(round);
  sortNumbers();
  match();
  consume();
  recover();
  compileAnew(round);
  throughWasm();
}

// On a slow machine the seconds alone would leave a round's short parts without a sample.
const LEAST_ROUNDS = 96;

async function main() {
  for (let round = 0; round < LEAST_ROUNDS || process.cpuUsage().user < seconds * 1e6; round++) {
    oneRound(round);
    if (round === 0) fs.writeSync(1, "ready\n");
    await null;
  }
}

// The worker's calls are spread over the whole run, since a busy recorder can lose any one moment.
function inWorker() {
  const neverSet = new Int32Array(new SharedArrayBuffer(4));
  do {
    for (let i = 0; i < 20; i++) throughAddon();
    Atomics.wait(neverSet, 0, 0, 50);
  } while (process.cpuUsage().user < seconds * 1e6);
}

if (isMainThread) {
  new Worker(__filename, { workerData: [addonPath, seconds] });
  main();
} else {
  inWorker();
}
