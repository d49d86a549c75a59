"""Runs lingers.c, which waits in one of several ways."""

import contextlib
import subprocess
import time
from pathlib import Path

from support.stacks import build


def status(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[field].split()[0]


def await_state(pid, state):
    deadline = time.monotonic() + 20
    while status(pid, "State") != state:
        assert time.monotonic() < deadline, f"its state is {status(pid, 'State')}, not {state}"
        time.sleep(0.002)


@contextlib.contextmanager
def lingering(how, program=None, state="S", signal_count=0):
    """Afterwards, checks that the process still runs to its end and had all its signals."""
    command = [program or build("lingers.c"), how]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            await_state(process.pid, state)
            yield process
            assert process.communicate(timeout=20)[0] == f"{signal_count}\n"
            assert process.returncode == 0
        finally:
            process.kill()
