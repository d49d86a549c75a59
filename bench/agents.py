"""What the suites share that watch an agent from outside, through /proc."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Command


def status_mb(pid: int, key: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) * 1024 / 1e6


def descriptor_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def cpu_seconds(pid: int) -> float:
    """Of all its threads, by the scheduler's own count, which is finer than that in `stat`."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


@contextmanager
def group_running(command: Command, folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """A command with a process group of its own, all of which is killed afterwards."""
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def agent_running(command: Command, log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with open(log, "wb") as errors, subprocess.Popen(command, stderr=errors) as agent:
        try:
            yield agent
        finally:
            agent.terminate()
    if agent.returncode != 0:
        sys.exit(f"{command} failed:\n{log.read_text()}")
