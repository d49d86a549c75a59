"""What the suites share that measure how much a profiler slows an ordinary user's program."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

from harness import Command

NOBODY = 65534
ROUNDS_A_TURN = 3


@contextmanager
def user_folder(*files: Path) -> Iterator[Path]:
    """A folder with copies of the files, since the user may be unable to reach this checkout."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for path in files:
            shutil.copy(path, name)
        yield Path(name)


def as_user() -> dict[str, Any]:
    """The arguments for `subprocess` with which root runs a command as nobody."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def run_as_user(command: Command, folder: Path, status: int | None = 0) -> tuple[str, str]:
    """Returns the command's output and its errors."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **as_user())
    if status not in (None, done.returncode):
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return done.stdout, done.stderr


def read_folded(path: Path) -> dict[str, int]:
    rows = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return {stack: int(count) for stack, count in rows}


def percent_of(stacks: dict[str, int], holds: Callable[[str], bool]) -> float:
    return 100 * sum(n for stack, n in stacks.items() if holds(stack)) / sum(stacks.values())


def is_whole(stack: str) -> bool:
    return ";[incomplete" not in stack


class Slowdown(NamedTuple):
    """In per cent: the median of the rounds, and their quartiles."""

    usual: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.usual:.1f}% (half of the rounds: {self.low:.1f} to {self.high:.1f})"


def slowdowns_of(rounds: Sequence[Sequence[float]]) -> list[Slowdown]:
    """For each time of a round but the first, against the first. A host's speed drifts, so each
    round is judged by itself."""
    percents = [[100 * (time / first - 1) for time in others] for first, *others in rounds]
    return [Slowdown(median(each), *quantiles(each)[::2]) for each in zip(*percents)]


def slowdowns(time_under: Callable[[Command], float], profilers: Sequence[Command],
              rounds: int) -> list[Slowdown]:
    """Runs the profilers one after another, backwards in every other round. OVERHEAD_ROUNDS
    overrides `rounds`."""
    times = []
    for index in range(int(os.environ.get("OVERHEAD_ROUNDS", rounds))):
        direction = -1 if index % 2 else 1
        times.append([time_under(profiler) for profiler in profilers[::direction]][::direction])
    return slowdowns_of(times)


def take_turn(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    print(ROUNDS_A_TURN, file=process.stdin, flush=True)
    for line in process.stdout:
        if line.startswith("seconds "):
            return float(line.split()[1])
    raise SystemExit(f"{process.args!r} failed")


def seconds_in_turn(start: Callable[[Command], "subprocess.Popen[str]"], commands: list[Command],
                    turns: int) -> list[float]:
    """The time that each command spent on its work. They run at once, and take turns at a few
    milliseconds of it, so that changes in the host's speed cancel."""
    seconds = [0.0] * len(commands)
    with ExitStack() as running:
        processes = [running.enter_context(start(command)) for command in commands]
        for turn in range(turns):
            for index in range(len(commands))[::-1 if turn % 2 else 1]:
                seconds[index] += take_turn(processes[index])
        for process in processes:
            process.communicate()
    return seconds
