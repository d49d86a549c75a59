"""The crash handler's dump of 100 threads, against gcore's core of the same program."""

import json
import os
import resource
import subprocess
import time
from pathlib import Path

from harness import Bench

RUNS = 3


def start(bench: Bench, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [bench.program("waiting_threads")], env={**os.environ, **variables},
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    assert process.stdout and process.stdout.readline() == b"ready\n"
    return process


def time_handler(bench: Bench, folder: Path) -> float:
    """From the crash to the process's end, so the printed report with its names counts too."""
    library = (bench.build / "libunspool-crash.so").resolve(strict=True)
    process = start(bench, {"LD_PRELOAD": str(library), "UNSPOOL_CRASH_DIR": str(folder)})
    started = time.perf_counter()
    process.communicate()
    return time.perf_counter() - started


def time_gcore(bench: Bench) -> tuple[float, int]:
    """Returns the core's size too."""
    process = start(bench, {})
    started = time.perf_counter()
    subprocess.run(["gcore", "-o", bench.scratch / "core", str(process.pid)], check=True,
                   capture_output=True)
    seconds = time.perf_counter() - started
    process.communicate()
    core = bench.scratch / f"core.{process.pid}"
    size = core.stat().st_size
    core.unlink()
    return seconds, size


def run(bench: Bench) -> None:
    folder = bench.scratch / "dumps"
    ours = min(time_handler(bench, folder) for _ in range(RUNS))
    theirs, core_size = min(time_gcore(bench) for _ in range(RUNS))
    dump = next(folder.iterdir())
    size = dump.stat().st_size
    walked = subprocess.check_output([bench.unspool, "stack", "--json", dump])
    threads = json.loads(walked)["threads"]
    bench.note(f"The handler: {ours * 1e3:.0f} ms, {size / 1e6:.2f} MB; "
               f"gcore: {theirs * 1e3:.0f} ms, {core_size / 1e6:.0f} MB")
    bench.at_least("A dump of 100 threads, stacks that reach their root",
                   sum(thread["end"] == "root reached" for thread in threads), 100)
    bench.at_least("A dump of 100 threads, times as fast as gcore", theirs / ours, 1)
    bench.at_least("A dump of 100 threads, times as small as gcore's core", core_size / size, 100)
