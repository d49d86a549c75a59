"""The versions of Python, Java and node that the tests run, and the checks that all three share.

UNSPOOL_RUNTIMES picks the versions: "system" (the default) takes Debian's, "ends" the oldest and
newest of conda-forge's, and "all" every one. micromamba fetches those into the cache.
"""

import functools
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from support.profiles import read_folded
from support.run import CACHE, run, unspool

# Which functions make the summary's first rows depends on the CPU.
ALL_ROWS = ("--top", "10000")
needs_bpf = pytest.mark.skipif(os.geteuid() != 0, reason="BPF needs root")


class Runtime(NamedTuple):
    name: str
    packages: tuple = ()  # of conda-forge; none for the system's own

    @property
    def prefix(self):
        if not self.packages:
            return Path("/usr")
        prefix = CACHE / self.name
        if not (prefix / "conda-meta" / "complete").exists():
            run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                "--override-channels", *self.packages, timeout=900)
            (prefix / "conda-meta" / "complete").touch()
        return prefix

    def program(self, name):
        return self.prefix / "bin" / name


def _python(version):
    has_two_builds = int(version.split(".")[1].rstrip("t")) >= 13
    build = "python-freethreading" if version.endswith("t") else "python-gil"
    packages = (f"python={version.rstrip('t')}", *[build] * has_two_builds)
    return Runtime(f"python-{version}", packages)


# Each list starts with the oldest and ends with the newest.
FROM_CONDA = {
    "python": [_python(v) for v in "3.9 3.10 3.11 3.12 3.13 3.13t 3.14t 3.14".split()],
    "java": [Runtime(f"java-{v}", (f"openjdk={v}",)) for v in (11, 17, *range(20, 26))],
    "node": [Runtime(f"node-{v}", (f"nodejs={v}",)) for v in (20, 22, 24, 25, 26)],
}


def versions(language):
    system, others = Runtime(f"{language}-system"), FROM_CONDA[language]
    choices = {"system": [system], "ends": [others[0], others[-1]], "all": [system, *others]}
    return choices[os.environ.get("UNSPOOL_RUNTIMES", "system")]


@functools.cache
def needs_readable_node():
    version = run("/usr/bin/node", "--version").stdout.strip()
    return pytest.mark.skipif(
        int(version[1:].partition(".")[0]) < 20,
        reason=f"unspool reads no JavaScript frames of node {version}; see `make test-runtimes`")


def for_each_version(language):
    """Gives a test, or a fixture's user, the parameter `runtime`."""
    runtimes = [pytest.param(each, marks=needs_readable_node()) if each.name == "node-system"
                else each for each in versions(language)]
    return pytest.mark.parametrize("runtime", runtimes, ids=lambda each: each.name, scope="module")


def record(folder, *command, options=(), **run_options):
    """Returns the stacks and the finished process."""
    folded = Path(folder) / "profile.folded"
    done = unspool("record", *options, "-o", folded, "--", *command, **run_options)
    return read_folded(folded), done


def is_whole(stack):
    return not any(frame.startswith("[incomplete") for frame in stack)


def whole_share(stacks):
    return sum(count for stack, count in stacks.items() if is_whole(stack)) / stacks.total()


def impossible_calls(stacks, callees):
    """The samples in which one of a program's functions is called by one that never calls it.
    `callees` maps each function to those of them that it calls, with any other frames between.
    A mark of missing frames excuses the call across it."""
    found = Counter()
    for stack, count in stacks.items():
        known = [frame for frame in stack if frame in callees or frame.startswith("[incomplete")]
        for caller, callee in zip(known, known[1:]):
            if caller in callees and callee in callees and callee not in callees[caller]:
                found[caller, callee] += count
                break
    return found
