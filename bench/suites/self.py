"""A program's own stack, against libunwind and glibc; and the cost of preloading the handler."""

import os
import statistics
import subprocess
import time

from harness import Bench

PROCESSES = 9
STARTS = 400


def start_ms(environment: dict[str, str]) -> float:
    started = time.perf_counter()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], environment), 0)
    return (time.perf_counter() - started) * 1e3


def run(bench: Bench) -> None:
    # Each process has its code and stack at other addresses, which moves the times.
    runs = [[float(word) for word in subprocess.check_output([bench.program("self")]).split()]
            for _ in range(PROCESSES)]
    ours, libunwind, glibc, depth, _ = sorted(runs, key=lambda r: r[1] / r[0])[PROCESSES // 2]
    is_same = all(r[-1] for r in runs)
    what = f"usp_backtrace at depth {depth:.0f}"
    bench.note(f"{what}: {ours:.0f} ns; unw_backtrace {libunwind:.0f} ns; glibc {glibc:.0f} ns")
    bench.at_least(f"{what}, the same frames as glibc's backtrace", is_same, 1)
    bench.at_least(f"{what}, times as fast as unw_backtrace", libunwind / ours, 2)
    bench.at_least(f"{what}, times as fast as glibc's backtrace", glibc / ours, 20)

    preload = {"LD_PRELOAD": str((bench.build / "libunspool-crash.so").resolve(strict=True))}
    added = statistics.median(start_ms(preload) - start_ms({}) for _ in range(STARTS))
    bench.at_most("Preloading libunspool-crash.so, ms added to a start", added, 1)
