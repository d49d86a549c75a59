"""Runs the built tool and other programs. A program that is missing fails its test."""

import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UNSPOOL_BUILD", ROOT / "build")).resolve()
UNSPOOL = BUILD / "unspool"
PROGRAMS = ROOT / "tests" / "programs"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool-dev"
# perf 6.1 asks for the kernel's call chains even with an event of user code, which only root may.
PERF_RECORD = ("perf", "record", *["--user-callchains"] * (os.geteuid() != 0))


def run(*command, status=0, timeout=120, text=True, **options):
    """Returns the finished process. `status` is the exit status it must have, or None for any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if text:
        options.update(encoding="utf-8", errors="surrogateescape")
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, timeout=timeout, **options
    )
    assert status is None or done.returncode == status, (
        f"{done.args} ended with {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
    )
    return done


def unspool(*arguments, **options):
    return run(UNSPOOL, *arguments, **options)


def wait_for(condition, seconds=60):
    """Returns the condition's first value that is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def tool(name):
    """A program built from tests/tools/."""
    return BUILD / "tests" / name


def compile_program(source, output, *flags, compiler="gcc"):
    """Builds a file of tests/programs/, optimised and with no frame pointers."""
    run(compiler, "-O2", "-fomit-frame-pointer", PROGRAMS / source, "-o", output, *flags)
    return output


def build_id_of(binary):
    """As readelf prints it, or None if the file has none."""
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)
    return found and found[1]


def peak_mb(*arguments, **options):
    """Of a run of unspool; returns the finished process too."""
    done = run("/usr/bin/time", "-f", "%M", UNSPOOL, *arguments, **options)
    return int(done.stderr.split()[-1]) * 1024 / 1e6, done
