// Comes to rest below frames of every tier, after printing V8's own account of them as JSON.
// Usage: node --allow-natives-syntax rests.js ADDON, with V8's intrinsics to choose the tiers.
"use strict";
const fs = require("node:fs");
const addon = require(process.argv[2]);

const intrinsic = (name) => new Function("f", `return %${name}(f)`);
const prepare = intrinsic("PrepareFunctionForOptimization");
const neverOptimise = intrinsic("NeverOptimizeFunction");
let isTimeToRest = false;

function account() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites;
  const calls = new Error().stack
    .slice(1)
    .filter((site) => site.getLineNumber() && !site.isAsync())
    .map((site) => [site.getFunctionName() ?? "<anonymous>", site.getFileName(), site.getLineNumber()]);
  fs.writeSync(1, JSON.stringify(calls) + "\n");
}

function rest() {
  if (!isTimeToRest) return 1;
  intrinsic("DeoptimizeFunction")(discarded);
  return account(), addon.wait();
}

function größe() {
  return rest() + 1;
}

function inlinedTwice(x) {
  if (x < 0) return 0;
  return größe() + x;
}

function inlinedOnce(x) {
  const y = x + 1;
  return inlinedTwice(y) * 2;
}

function turbofan(x) {
  const first = inlinedOnce(-5);
  const second = inlinedOnce(x);
  return first + second;
}

function interpreted(callee, x) {
  return callee(x);
}

function inlinedByMaglev(x) {
  return interpreted(turbofan, x) + 1;
}

function maglev(x) {
  const y = x + 2;
  return inlinedByMaglev(y) + 1;
}

function inlinedAndDiscarded(x) {
  return interpreted(maglev, x) + 1;
}

function discarded(x) {
  const y = x + 3;
  return inlinedAndDiscarded(y) + 1;
}

function baseline(x) {
  const wide = x + 100000;
  const result = discarded(wide - 100000);
  return result + 1;
}

class Shape {
  constructor() {
    this.size = addon.callBack(function calledBack() {
      return baseline(1);
    });
  }
}

function* generate() {
  yield new Shape();
}

async function start() {
  await null;
  isTimeToRest = true;
  [1].map(() => generate().next());
}

const optimised = [turbofan, maglev, discarded];
[rest, interpreted, baseline].forEach(neverOptimise);
const inlined = [größe, inlinedTwice, inlinedOnce, inlinedByMaglev, inlinedAndDiscarded];
[...inlined, ...optimised].forEach(prepare);
for (let i = 0; i < 3; i++) baseline(i);
intrinsic("CompileBaseline")(baseline);
intrinsic("OptimizeFunctionOnNextCall")(discarded);
intrinsic("OptimizeFunctionOnNextCall")(turbofan);
const hasMaglev = parseInt(process.versions.node) >= 24;
intrinsic(hasMaglev ? "OptimizeMaglevOnNextCall" : "OptimizeFunctionOnNextCall")(maglev);
baseline(1);
start();
