"""The Firefox Profiler's own reader agrees with the folded output."""

import json
import os
import time
from collections import Counter

import pytest
from support.made_recording import CPU_CLOCK, PAGE_FAULTS, write_recording
from support.profiles import read_folded
from support.run import CACHE, compile_program, run, unspool


@pytest.fixture
def reader(tmp_path_factory):
    node, package = CACHE / "tools" / "nodejs", CACHE / "tools" / "profiler-cli"
    environment = {
        **os.environ,
        "PATH": f"{node}/bin:{os.environ['PATH']}",
        "PROFILER_CLI_SESSION_DIR": str(tmp_path_factory.mktemp("s")),
    }
    if not (node / "bin" / "node").exists():
        run("micromamba", "create", "-qy", "-p", node, "-c", "conda-forge", "nodejs=24",
            timeout=600)
    program = package / "node_modules" / ".bin" / "profiler-cli"
    if not program.exists():
        run("npm", "install", "--prefix", package, "@firefox-devtools/profiler-cli@0.10.0",
            env=environment, timeout=600)
    yield lambda *arguments, **options: run(program, *arguments, env=environment, **options)
    run(program, "stop", "--all", env=environment)


def load(reader, path):
    """Returns the threads. `load` waits only half a second for its daemon, which then starts all
    the same."""
    reader("load", path, status=None)
    for _ in range(60):
        if (listing := reader("thread", "list", "--json", status=None)).returncode == 0:
            break
        time.sleep(0.5)
    return json.loads(listing.stdout)["threads"]


@pytest.mark.parametrize("event, periods, weights, cpu_ms", [
    (PAGE_FAULTS, [100, 100, 200, 3600], {"often": 400, "seldom": 3600}, 0),
    (CPU_CLOCK, [250_000] * 3 + [1_000_000], {"often": 0.75, "seldom": 1}, 1.5),
])
def test_uneven_weights_and_cpu_time(tmp_path, reader, event, periods, weights, cpu_ms):
    """The reader leaves out the CPU time before a thread's first sample."""
    samples = [(7, 7, (0,))] * 3 + [(7, 7, (1,))]
    arguments = write_recording(tmp_path, [b"often", b"seldom"], {(7, 7): b"game"}, samples,
                                event, periods)
    unspool("report", "-o", tmp_path / "out.json", *arguments)
    (thread,) = load(reader, tmp_path / "out.json")
    query = ["thread", "functions", "--thread", thread["threadHandle"], "--json"]
    functions = json.loads(reader(*query).stdout)["functions"]
    assert {row["name"]: row["selfSamples"] for row in functions if row["selfSamples"]} == weights
    assert thread["cpuMs"] == pytest.approx(cpu_ms), thread


def test_counts_and_hottest_function_of_each_thread(tmp_path, reader):
    program = compile_program("profiled.c", tmp_path / "profiled", "-g")
    outputs = ["-o", tmp_path / "out.folded", "-o", tmp_path / "out.json.gz"]
    unspool("record", *outputs, "--", program, "family", program)
    folded = Counter()
    for stack, count in read_folded(tmp_path / "out.folded").items():
        folded[stack[-1]] += count

    threads = load(reader, tmp_path / "out.json.gz")
    assert {thread["name"] for thread in threads} == {"profiled", "worker"}
    theirs = Counter()
    for thread in threads:
        query = ["thread", "functions", "--thread", thread["threadHandle"], "--limit", "10000"]
        for function in json.loads(reader(*query, "--json").stdout)["functions"]:
            theirs[function["name"]] += function["selfSamples"]
    assert +theirs == folded
    assert theirs.most_common(1)[0][0] == "spin"


def test_samples_can_be_kept_by_their_state(tmp_path, reader):
    program = compile_program("sensitive.c", tmp_path / "sensitive", "-g", "-pthread")
    unspool("record", "--wall", "-o", tmp_path / "out.json", "--", program)
    (thread,) = load(reader, tmp_path / "out.json")

    def samples_during(state):
        chosen = ["--thread", thread["threadHandle"]]
        reader("filter", "push", *chosen, "--during-marker", "--search", state)
        functions = json.loads(reader("thread", "functions", *chosen, "--json").stdout)
        reader("filter", "clear", *chosen)
        return Counter({row["name"]: row["totalSamples"] for row in functions["functions"]})

    running, waiting = samples_during("running"), samples_during("waiting")
    assert running["compute"] > 10 * waiting["compute"] and waiting["rest"] > 10 * running["rest"]
