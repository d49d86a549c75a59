// Does a mix of ordinary work, some calls deep, until it is killed.
"use strict";

const zlib = require("zlib");

function makeRecords(count) {
  return Array.from({ length: count }, (_, at) => ({ at, word: (at * 2654435761).toString(36) }));
}

function index(records) {
  const byLetter = new Map();
  for (const record of records.sort((a, b) => a.word.localeCompare(b.word))) {
    const letter = record.word.match(/[a-z]/)?.[0] ?? "";
    byLetter.set(letter, [...(byLetter.get(letter) ?? []).slice(-20), record]);
  }
  return byLetter;
}

function handleRequest() {
  const packed = zlib.deflateSync(JSON.stringify(makeRecords(2000)));
  index(JSON.parse(zlib.inflateSync(packed)));
  setImmediate(handleRequest);
}

handleRequest();
