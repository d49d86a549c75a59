// node run_wasi.js MODULE [ARGUMENT]...: runs a WASI command. It knows nothing of unspool.
'use strict';

const { readFileSync } = require('node:fs');
const { WASI } = require('node:wasi');

const args = process.argv.slice(2);
const wasi = new WASI({ version: 'preview1', args, returnOnExit: true });
const guest = new WebAssembly.Module(readFileSync(args[0]));
const imports = { wasi_snapshot_preview1: wasi.wasiImport };
process.exitCode = wasi.start(new WebAssembly.Instance(guest, imports));
