"""node under an ordinary user's profiler: the share of whole stacks in the TypeScript compiler, and
how much longer the compiler takes. NODE names another node than the one on the PATH."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from harness import CACHE, Bench, Command
from overheads import is_whole, percent_of, read_folded, run_as_user, slowdowns, user_folder

TYPESCRIPT = "5.9.3"
ROUNDS = 11
RECORD = ["./unspool", "record", "-F1000", "-o"]
# The compiler checks its own JavaScript, in which it finds errors.
COMPILE = ["typescript/lib/tsc.js", "--noEmit", "--allowJs", "--checkJs", "--lib", "es2022",
           "typescript/lib/_tsc.js"]
FOUND_ERRORS = 2


def typescript() -> Path:
    prefix = CACHE / "tools" / f"typescript-{TYPESCRIPT}"
    package = prefix / "node_modules" / "typescript"
    if not package.exists():
        command: Command = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix]
        subprocess.run([*command, f"typescript@{TYPESCRIPT}"], check=True)
    return package


def compile_under(folder: Path, profiler: Command) -> float:
    """The compiler's own seconds, which leave out the writing of the profile."""
    timer = ["/usr/bin/time", "-q", "-f", "%e", "-o", "seconds"]
    run_as_user([*profiler, *timer, os.environ.get("NODE", "node"), *COMPILE], folder, FOUND_ERRORS)
    return float((folder / "seconds").read_text())


def run(bench: Bench) -> None:
    profilers = [[], [*RECORD, "mixed.folded"], [*RECORD, "native.folded", "--frames=native"]]
    with user_folder(bench.unspool) as folder:
        shutil.copytree(typescript(), folder / "typescript")
        mixed, native = slowdowns(partial(compile_under, folder), profilers, ROUNDS)
        stacks = read_folded(folder / "mixed.folded")
    bench.note(f"The TypeScript compiler ({sum(stacks.values()):,} samples) is slower by {mixed}, "
               f"and with native frames alone by {native}")
    bench.at_least("TypeScript compiler: % of stacks that are whole",
                   percent_of(stacks, is_whole), 95)
    bench.at_least("TypeScript compiler: % of stacks with its frames",
                   percent_of(stacks, lambda stack: "(_tsc.js)" in stack), 30)
    bench.at_most("TypeScript compiler: % slower at 1 kHz", mixed.usual, 5)
