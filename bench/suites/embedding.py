"""What the C++ header and the Python package cost: a traced throw against a plain one, and a script
that symbolizes against the tool."""

import subprocess
from pathlib import Path
from statistics import median

from harness import ROOT, Bench, in_turn, times_as_fast
from suites.dwarf import ADDRESS_COUNT, LIBC, PYTHON, code_addresses

PROCESSES = 9
ROUNDS = 31
READING = "import sys\naddresses = [int(word, 16) for word in sys.stdin.read().split()]"
# Prints the seconds from opening the file until every result is an object.
SCRIPT = READING + """
import time, unspool
start = time.perf_counter()
results = unspool.open_module(sys.argv[1]).symbolize(addresses)
print(time.perf_counter() - start)
assert sum(map(bool, results)) > 0.9 * len(addresses)
"""


def build_thrower(bench: Bench, name: str, *flags: str) -> Path:
    build = bench.build.resolve()
    subprocess.run(["g++", "-O2", *flags, f"-I{ROOT}/include", ROOT / "bench/throw.cpp", "-o",
                    bench.scratch / name, f"-L{build}", "-lunspool", f"-Wl,-rpath,{build}"],
                   check=True)
    return bench.scratch / name


def time_throws(program: Path, depth: int, distance: int, is_traced: bool) -> float:
    nanoseconds, frames = subprocess.check_output([program, str(depth), str(distance)]).split()
    assert (int(frames) > distance) == is_traced
    return float(nanoseconds)


def compare_throws(bench: Bench) -> None:
    plain = build_thrower(bench, "plain")
    traced = build_thrower(bench, "traced", "-DUNSPOOL_TRACE_THROWS")
    for depth, distance in ((32, 1), (32, 8), (128, 1)):
        rounds = [(time_throws(plain, depth, distance, False),
                   time_throws(traced, depth, distance, True)) for _ in range(PROCESSES)]
        ratio = median(with_trace / without for without, with_trace in rounds)
        what = f"A throw at depth {depth}, caught {distance} up"
        bench.note(f"{what}: {median(without for without, _ in rounds):.0f} ns")
        bench.at_most(f"{what}, time with tracing over that without", ratio, 1.3)


def compare_symbolizing(bench: Bench, binary: Path) -> None:
    queries = bench.scratch / "in"
    queries.write_text("\n".join(code_addresses(binary)) + "\n")
    python = ["env", f"PYTHONPATH={bench.build / 'python'}", f"PYTHONPYCACHEPREFIX={bench.scratch}",
              "PYTHONDONTWRITEBYTECODE=", "/usr/bin/python3", "-c"]
    script = [*python, SCRIPT, str(binary)]
    tool = [bench.unspool, "symbolize", "--no-cache", "-e", binary]
    whole, floor, of_tool = in_turn(script, [*python, READING], tool, rounds=ROUNDS, stdin=queries)
    ratios = [float(subprocess.check_output(script, input=queries.read_bytes()))
              / in_turn(tool, rounds=1, stdin=queries)[0].wall[0] for _ in range(ROUNDS)]
    what = f"{ADDRESS_COUNT:,} addresses in {binary.name}"
    bench.note(f"{what}: the tool {median(of_tool.wall):.3f} s; the whole script "
               f"{median(whole.wall):.3f} s, or {times_as_fast(of_tool.wall, whole.wall):.2f} "
               f"times as long; a script that only reads them {median(floor.wall):.3f} s")
    bench.at_most(f"{what}, the package's time over the tool's", median(ratios), 2)


def run(bench: Bench) -> None:
    compare_throws(bench)
    for binary in (PYTHON, LIBC):
        compare_symbolizing(bench, binary)
