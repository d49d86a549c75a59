"""The Firefox Profiler's own reader agrees with the folded output."""

import json
import os
import time
from collections import Counter

import pytest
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


def test_counts_and_hottest_function_of_each_thread(tmp_path, reader):
    program = compile_program("profiled.c", tmp_path / "profiled", "-g")
    outputs = ["-o", tmp_path / "out.folded", "-o", tmp_path / "out.json.gz"]
    unspool("record", *outputs, "--", program, "family", program)
    folded = Counter()
    for stack, count in read_folded(tmp_path / "out.folded").items():
        folded[stack[-1]] += count

    # `load` waits only half a second for its daemon, which then starts all the same.
    reader("load", tmp_path / "out.json.gz", status=None)
    for _ in range(60):
        if (listing := reader("thread", "list", "--json", status=None)).returncode == 0:
            break
        time.sleep(0.5)
    threads = json.loads(listing.stdout)["threads"]
    assert {thread["name"] for thread in threads} == {"profiled", "worker"}
    theirs = Counter()
    for thread in threads:
        query = ["thread", "functions", "--thread", thread["threadHandle"], "--limit", "10000"]
        for function in json.loads(reader(*query, "--json").stdout)["functions"]:
            theirs[function["name"]] += function["selfSamples"]
    assert +theirs == folded
    assert theirs.most_common(1)[0][0] == "spin"
