"""What the benchmark suites share: measuring commands, and reporting ratios against targets."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool-dev"
DISK_CACHE = CACHE / "disk-cache"  # unspool's own, which the suites empty for each cold run
os.environ["UNSPOOL_CACHE_DIR"] = str(DISK_CACHE)
RELEASE = "0d0f31a"

Command = Sequence[str | Path]


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, user and system
    peak_mb: float


class Times(NamedTuple):
    """The seconds that one command took in each of some rounds."""

    wall: Sequence[float]
    cpu: Sequence[float]


def empty_disk_cache() -> None:
    shutil.rmtree(DISK_CACHE, ignore_errors=True)


def _spawn(command: Command, stdin: Path | None, stdout: Path | None,
           is_warm: bool = False) -> tuple[float, float]:
    if not is_warm:
        empty_disk_cache()
    with (
        open(stdin or os.devnull, "rb") as source,
        open(stdout or os.devnull, "wb") as sink,
        tempfile.TemporaryFile() as errors,
    ):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=source, stdout=sink, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()[-2000:].decode(errors='replace')}")
    return wall, usage.ru_utime + usage.ru_stime


def measure(command: Command, runs: int = 3, stdin: Path | None = None,
            stdout: Path | None = None, is_warm: bool = False) -> Cost:
    """The best of some runs, after one that fills the page cache and gives the peak memory."""
    # A child of Python would inherit Python's peak, so GNU time starts that run.
    with tempfile.NamedTemporaryFile("r") as report:
        _spawn(["/usr/bin/time", "-f", "%M", "-o", report.name, *command], stdin, stdout, is_warm)
        peak_mb = int(report.read()) * 1024 / 1e6
    walls, cpus = zip(*(_spawn(command, stdin, stdout, is_warm) for _ in range(runs)))
    return Cost(min(walls), min(cpus), peak_mb)


def in_turn(*commands: Command, rounds: int, stdin: Path | None = None,
            is_warm: bool = False) -> list[Times]:
    """Runs the commands in turn, so that a machine's slow spells fall on all of a round. A first
    round, which does not count, fills the page cache, and for warm runs the disk cache."""
    empty_disk_cache()
    taken = [[_spawn(command, stdin, None, is_warm) for command in commands]
             for _ in range(1 + rounds)]
    return [Times(*zip(*runs)) for runs in zip(*taken[1:])]


def times_as_fast(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The median of the rounds' ratios."""
    return median(their / our for our, their in zip(ours, theirs, strict=True))


def least_walls(*commands: Command, runs: int) -> list[float]:
    """The best time of each."""
    return [min(times.wall) for times in in_turn(*commands, rounds=runs)]


def build_release() -> Path:
    """The build folder of the last release, which is built from its commit."""
    source = CACHE / f"release-{RELEASE}"
    if not (source / "build" / "build.ninja").exists():
        source.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-xC", source], input=archive, check=True)
        subprocess.run(["cmake", "-S", source, "-B", source / "build", "-GNinja",
                        "-DUNSPOOL_BENCHMARKS=ON"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "-C", source / "build", "unspool", "bench_unwind"], check=True,
                   stdout=subprocess.DEVNULL)
    return source / "build"


def conda_file(package: str, path: str) -> Path:
    """A file of a package of conda-forge, which is installed if need be."""
    prefix = CACHE / "tools" / package
    if not (prefix / path).exists():
        if not shutil.which("micromamba"):
            sys.exit(f"Install micromamba, so that {path} can be fetched from {package}.")
        print(f"Installing {package} from conda-forge into {prefix}", flush=True)
        command: Command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*command, package], check=True)
    return prefix / path


def conda_program(package: str, program: str) -> Path:
    """A peer that Debian lacks: from the PATH, or else installed from conda-forge."""
    found = shutil.which(program)
    return Path(found) if found else conda_file(package, f"bin/{program}")


@dataclass
class Bench:
    build: Path
    scratch: Path  # removed after the suite
    missed: list[str] = field(default_factory=list)

    @property
    def unspool(self) -> Path:
        return self.build / "unspool"

    def program(self, name: str) -> Path:
        return self.build / "bench" / f"bench_{name}"

    def note(self, text: str) -> None:
        print(f"  {text}", flush=True)

    def at_least(self, what: str, value: float, target: float) -> None:
        self._judge(what, value, f"at least {target:g}", value >= target)

    def at_most(self, what: str, value: float, target: float) -> None:
        self._judge(what, value, f"at most {target:g}", value <= target)

    def _judge(self, what: str, value: float, target: str, is_met: bool) -> None:
        self.note(f"{what:68} {value:8.2f}  ({target}){'' if is_met else '  MISSED'}")
        if not is_met:
            self.missed.append(what)
