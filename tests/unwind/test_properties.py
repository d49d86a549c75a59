"""However the walker is called, and whatever it has cached, it yields the same frames."""

from collections import defaultdict

import pytest

from support import scenes
from support.run import run, tool

ROUNDS = 1500


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """From a property, or a CPU, to what tests/tools/compare_walks.c says of it."""
    folder = tmp_path_factory.mktemp("scenes")
    paths = [scenes.write(scene, folder / f"{number}.scene")
             for number, scene in enumerate(scenes.build_all(folder))]
    done = run(tool("compare_walks"), 1, ROUNDS, *paths)
    rows = defaultdict(dict, walks=done.stderr[:2000])
    for line in done.stdout.splitlines():
        subject, name, value = line.split("\t")
        rows[subject][name] = int(value)
    return rows


@pytest.mark.parametrize("name", ["fast equals full", "batch equals single", "warm equals cold"])
def test_property(report, name):
    assert report[name]["compared"] >= ROUNDS
    assert report[name]["broken"] == 0, report["walks"]


@pytest.mark.parametrize("cpu", scenes.CPUS)
def test_the_walks_are_of_every_kind(report, cpu):
    methods = {"table", "analysis", "scan"} | (set() if cpu == "arm" else {"frame_pointer"})
    ends = {"root reached", "stack bytes ran out", "no module", "no binary", "bad rule",
            "register lost", "depth limit"}
    assert methods | ends <= report[cpu].keys()
