// Allocates known amounts outside the JavaScript heap.
"use strict";

function make(size) {
  return new ArrayBuffer(size).byteLength;
}

function often() {
  return make(3000000) + 1;
}

function seldom() {
  return make(1000000) + 1;
}

for (let round = 0; round < 100; round++) {
  often();
  seldom();
}
