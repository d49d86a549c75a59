"""node under an ordinary user's profiler: the share of whole stacks in the TypeScript compiler, and
how much longer the compiler takes. NODE names another node than the one on the PATH."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import CACHE, Bench, Command

TYPESCRIPT = "5.9.3"
NOBODY = 65534
ROUNDS = 7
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


def compile_under(profiler: Command, folder: Path) -> float:
    """The compiler's own seconds, which leave out the writing of the profile."""
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    timer = ["/usr/bin/time", "-q", "-f", "%e", "-o", "seconds"]
    done = subprocess.run([*profiler, *timer, os.environ.get("NODE", "node"), *COMPILE], cwd=folder,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **user)
    if done.returncode != FOUND_ERRORS:
        raise SystemExit(f"{done.args} failed:\n{done.stderr}")
    return float((folder / "seconds").read_text())


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:  # the user may be unable to reach this checkout
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copytree(typescript(), folder / "typescript")
        record = [shutil.copy(bench.unspool, folder), "record", "-F1000", "-o", "out.folded", "--"]
        rounds = [(compile_under([], folder), compile_under(record, folder)) for _ in range(ROUNDS)]
        rows = [line.rsplit(" ", 1) for line in (folder / "out.folded").read_text().splitlines()]
    total = sum(int(count) for _, count in rows)
    whole = sum(int(count) for stack, count in rows if ";[incomplete" not in stack)
    mixed = sum(int(count) for stack, count in rows if "(_tsc.js)" in stack)
    alone, profiled = map(min, zip(*rounds))
    bench.note(f"TypeScript compiler: {total:,} samples; {alone:.2f} s, profiled {profiled:.2f} s")
    bench.at_least("TypeScript compiler: % of stacks that are whole", 100 * whole / total, 95)
    bench.at_least("TypeScript compiler: % of stacks with its frames", 100 * mixed / total, 30)
    bench.at_most("TypeScript compiler: % slower at 1 kHz", 100 * (profiled / alone - 1), 5)
