"""The share of whole stacks in real Python programs, profiled by an ordinary user with no flags."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, Bench

SECONDS = 10
NOBODY = 65534
PROGRAMS = {"numpy with a thread pool": "numpy_pool.py", "A prefork server": "prefork_server.py"}


def record(bench: Bench, script: str) -> dict[str, int]:
    """Returns the weight of each folded stack. The user may be unable to reach this checkout."""
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(ROOT / "bench" / "workloads" / script, folder)
        command = [shutil.copy(bench.unspool, folder), "record", "-o", "out.folded", "--",
                   "/usr/bin/python3", script, str(SECONDS)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, **user)
        rows = (line.rsplit(" ", 1) for line in Path(folder, "out.folded").read_text().splitlines())
        return {stack: int(count) for stack, count in rows}


def run(bench: Bench) -> None:
    for name, script in PROGRAMS.items():
        stacks = record(bench, script)
        total = sum(stacks.values())
        whole = sum(count for stack, count in stacks.items() if ";[incomplete" not in stack)
        mixed = sum(count for stack, count in stacks.items() if ".py)" in stack)
        bench.at_least(f"{name}: % of stacks that are whole", 100 * whole / total, 95)
        bench.note(f"{name}: {mixed / total:.1%} of the time is under a Python frame")
