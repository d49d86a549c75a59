// node run.js MODULE [ARGUMENT]...: runs a WASI command, and prints the stack of a trap.
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

if (parseInt(process.versions.node) < 20) {
  require("node:v8").setFlagsFromString("--experimental-wasm-return_call");
}

const [path, ...rest] = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args: ["guest", ...rest], returnOnExit: true });
const compiled = new WebAssembly.Module(readFileSync(path));
const imports = { wasi_snapshot_preview1: wasi.wasiImport };
process.exitCode = wasi.start(new WebAssembly.Instance(compiled, imports));
