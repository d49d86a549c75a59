"""With ten times the debug info, CPU time and peak memory grow no faster than the input."""

import random
import subprocess
from pathlib import Path

from harness import Bench, Command, Cost, measure

TIME_ALLOWANCE = 1.3  # for noise, and for indexes that outgrow the CPU's caches
LOOKUPS_PER_FUNCTION = 4
# Units, and functions in each: the usual size, and ten times that.
SHAPES = {"more units": [(16, 400), (160, 400)], "a larger unit": [(1, 3000), (1, 30_000)]}

PRELUDE = """
static volatile int sink;
#define INLINE static inline __attribute__((always_inline))
INLINE int leaf(int value) { return sink = value; }
INLINE int middle(int value) { return leaf(value) + leaf(sink); }
"""
FUNCTION = """
__attribute__((used)) static int function_{0}(int value) {{
    return middle(value + {0});
}}
"""


def build(folder: Path, units: int, functions: int) -> dict[str, Path]:
    """The functions are static, so one object can stand for every unit."""
    folder.mkdir()
    (folder / "unit.c").write_text(PRELUDE + "".join(map(FUNCTION.format, range(functions))))
    objects = [f"unit{number}.o" for number in range(units)]
    for target, link in [
        ("x86_64-linux-gnu", ["ld.lld-19", "-shared", "--build-id", "-o", "a.so"]),
        ("x86_64-pc-windows-msvc", ["lld-link-19", "/dll", "/noentry", "/debug", "/out:a.dll"]),
    ]:
        subprocess.run(["clang-19", f"--target={target}", "-g", "-fPIC" if "linux" in target
                        else "-gcodeview", "-c", "unit.c", "-o", "unit.o"], cwd=folder, check=True)
        for name in objects:
            (folder / name).write_bytes((folder / "unit.o").read_bytes())
        subprocess.run([*link, *objects], cwd=folder, check=True)
    return {"DWARF": folder / "a.so", "PDB": folder / "a.pdb"}


def write_queries(sym: Path) -> Path:
    """Addresses throughout its functions, in no order."""
    rows = [line.split() for line in sym.read_text().splitlines() if line.startswith("FUNC ")]
    chance = random.Random(1)
    addresses = [int(row[1], 16) + chance.randrange(int(row[2], 16))
                 for row in rows * LOOKUPS_PER_FUNCTION]
    chance.shuffle(addresses)
    queries = sym.with_suffix(".txt")
    queries.write_text("".join(f"{address:x}\n" for address in addresses))
    return queries


def measure_jobs(bench: Bench, files: dict[str, Path]) -> dict[str, tuple[int, Cost]]:
    """The size of each job's input, and its cost."""
    symbolize: Command = [bench.unspool, "symbolize", "--relative", "-e"]
    jobs = {}
    for name, file in files.items():
        size, sym = file.stat().st_size, file.parent / f"{name}.sym"
        jobs[f"dump-syms, {name}"] = size, measure([bench.unspool, "dump-syms", file], stdout=sym)
        queries = write_queries(sym)
        jobs[f"symbolize, {name}"] = size, measure([*symbolize, file], stdin=queries)
    jobs["symbolize, .sym"] = sym.stat().st_size, measure([*symbolize, sym], stdin=queries)
    return jobs


def run(bench: Bench) -> None:
    for shape, sizes in SHAPES.items():
        usual, large = (measure_jobs(bench, build(bench.scratch / str(size), *size))
                        for size in sizes)
        for job, (size, cost) in usual.items():
            large_size, large_cost = large[job]
            growth = large_size / size
            bench.note(f"{job}, {shape}: {size / 1e6:.1f} to {large_size / 1e6:.1f} MB of input, "
                       f"{cost.cpu:.3f} to {large_cost.cpu:.3f} s, "
                       f"{cost.peak_mb:.0f} to {large_cost.peak_mb:.0f} MB")
            bench.at_most("  growth of CPU time, over that of the input",
                          large_cost.cpu / cost.cpu / growth, TIME_ALLOWANCE)
            bench.at_most("  growth of peak RSS, over that of the input",
                          large_cost.peak_mb / cost.peak_mb / growth, 1)
