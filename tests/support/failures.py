"""Builds tests/programs/failures.cpp, has it fail, and reads what `unspool triage` says."""

import functools
import json
import os
import re
import resource
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.hosts import handler_folder
from support.run import PROGRAMS, run, unspool

SOURCE = PROGRAMS / "failures.cpp"
STACK_SIZE = 256 << 10


class Way(NamedTuple):
    signature: str
    cause: str  # a pattern


SIX_WAYS = {
    "null": Way("bad access in shop::basket::add", "null pointer write"),
    "assert": Way("abort in shop::weigh", "grams > 0"),
    "throw": Way("abort in shop::load", "uncaught exception.* bad_record"),
    "overflow": Way("stack overflow in parse_list, parse_value", "stack overflow"),
    "free": Way("abort in release_twice", "double free"),
    "divide": Way("arithmetic error in shop::share", "division by zero"),
}
SIGNATURES = {
    **{name: way.signature for name, way in SIX_WAYS.items()},
    "abort": "abort in give_up",
    "overflow-in-leaf": SIX_WAYS["overflow"].signature,
    "overflow-shifted": SIX_WAYS["overflow"].signature,
    "name": "bad access in copy_name",
    "address": "bad access in copy_address",
    "config": "abort in die from open_config",
    "log": "abort in die from open_log",
    "lambda": "bad access in visit_all",
}

_built = tempfile.TemporaryDirectory()


@functools.cache
def build(compiler, *flags):
    """Returns a stripped program. Beside its folder, symbols/ holds it as it was built."""
    folder = Path(tempfile.mkdtemp(dir=_built.name))
    for name in "symbols", "shipped":
        (folder / name).mkdir()
    run(compiler, "-g", SOURCE, "-o", folder / "symbols/app", "-Wl,--build-id", *flags)
    run("strip", "-o", folder / "shipped/app", folder / "symbols/app")
    return folder / "shipped/app"


def symbols_of(program):
    return program.parents[1] / "symbols"


def _limit_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_SIZE, STACK_SIZE))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def crash(program, way, folder, **variables):
    """Has the handler write a dump into the folder. Returns the finished process."""
    handler = handler_folder("glibc") / "libunspool-crash.so"
    environment = {**os.environ, "LD_PRELOAD": str(handler), "UNSPOOL_CRASH_DIR": str(folder),
                   **variables}
    done = run(program, way, status=None, env=environment, preexec_fn=_limit_stack)
    assert done.returncode < 0, done.stderr
    return done


def groups(*arguments, **options):
    lines = unspool("triage", "--json", *arguments, **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def signatures_by_folder(found):
    """For the name of each folder that holds inputs, the set of their signatures."""
    result = {}
    for group in found:
        for path in group["inputs"]:
            result.setdefault(Path(path).parent.name, set()).add(group["signature"])
    return result


def check_six_groups(found, ways, versions):
    """The dumps of each way are in folders of its name, ten from each of two versions."""
    assert signatures_by_folder(found) == {name: {way.signature} for name, way in ways.items()}
    assert [group["count"] for group in found] == [20] * 6
    source = SOURCE.read_text().splitlines()
    for group in found:
        name = Path(group["inputs"][0]).parent.name
        assert len(set(group["inputs"])) == 20
        assert group["versions"] == dict.fromkeys(versions, 10)
        assert all(re.search(ways[name].cause, cause) for cause in group["causes"]), group["causes"]
        assert sum(group["causes"].values()) == 20
        blamed = group["example"]["blamed"]
        assert blamed["file"].endswith(SOURCE.name)
        # The stack may run out anywhere in a function of the cycle.
        lines = source[blamed["line"] - 1:][:6 if name == "overflow" else 1]
        assert any(line.endswith(f"// {name}") for line in lines), (name, blamed)
