// Makes functions that differ only in their names, and collects each pair before it makes the next,
// so that V8 uses the same addresses again and again. Needs --expose-gc.
"use strict";

function make(kind, serial) {
  return new Function(`
    function inner${kind}(count) {
      let sum = 0;
      for (let i = 0; i < count; i++) sum = (sum * 31 + i) | 0;
      return sum;
    }
    return function outer${kind}() {
      let sum = 0;
      for (let i = 0; i < 300; i++) sum += inner${kind}(300);
      return sum;
    }; // ${serial}`)();
}

const runners = [
  function run0(made) { return made(); },
  function run1(made) { return made(); },
  function run2(made) { return made(); },
];

for (let round = 0; process.cpuUsage().user < 1e6; round++) {
  const made = make(round % 3, round);
  for (let i = 0; i <= (round % 5) * 8; i++) runners[round % 3](made);
  gc();
}
