"""Seccomp filters, each after a call that it is asked about."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

LOAD_FROM_CALL, STORE, LOAD_X_FROM_MEMORY, ADD_X, IF_EQUAL, RETURN = 0x20, 2, 0x61, 0x0C, 0x15, 6
KILL, ALLOW = 0, 0x7FFF0000
NUMBER, FIRST_ARGUMENT = 0, 16
VERDICTS = [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, KILL)]
FILTERS = {
    "list": [(LOAD_FROM_CALL, 0, 0, NUMBER), (IF_EQUAL, 0, 1, 1), *VERDICTS],
    "sum": [(LOAD_FROM_CALL, 0, 0, NUMBER), (STORE, 0, 0, 3), (LOAD_X_FROM_MEMORY, 0, 0, 3),
            (LOAD_FROM_CALL, 0, 0, FIRST_ARGUMENT), (ADD_X, 0, 0, 0), (IF_EQUAL, 0, 1, 3),
            *VERDICTS],
}


def build(folder: Path) -> Iterator[Input]:
    call = struct.pack("<7Q", 1, 2, 0, 0, 0, 0, 0)
    for name, steps in FILTERS.items():
        path = folder / name
        path.write_bytes(call + b"".join(struct.pack("<HBBI", *step) for step in steps))
        yield Input(path, "a seccomp filter", ["seccomp_filter"])
