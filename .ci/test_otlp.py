"""What the agent sends by OTLP, as the protocol's own classes decode it."""

import json
import re
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.agent import Receiver, labelled_stacks, profiles_in, run_watched
from support.run import compile_program, run
from support.runtimes import Runtime

CLASSES = Runtime("opentelemetry-proto-1.45", ("opentelemetry-proto=1.45",))
PYTHON = "/usr/bin/python3 -c 'sum(n * n for n in range(5000000))'"


def decode(body):
    done = subprocess.run([CLASSES.program("python"), Path(__file__).with_name("decode_otlp.py")],
                          input=body, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The folder, the requests, and the profiles in those."""
    folder = tmp_path_factory.mktemp("sent")
    compile_program("worker.c", folder / "worker", "-g")
    with Receiver().open() as receiver:
        run_watched(folder, f"./worker 600 & {PYTHON}; wait", "--otlp", receiver.url, "--label",
                    "region=north", variables={"OTEL_SERVICE_NAME": "shop"}, interval=0.3)
    requests = receiver.requests
    return folder, requests, [profile for each in requests for profile in decode(each.body)]


def test_the_stacks_and_totals_are_those_of_the_files(sent):
    folder, _, profiles = sent
    theirs, ours = Counter(), Counter()
    for sample in (sample for profile in profiles for sample in profile["samples"]):
        stack = tuple(frame["function"] for frame in reversed(sample["frames"]))
        theirs[sample["process.executable.name"], sample["thread.name"], stack] += sample["total"]
    for (labels, stack), count in labelled_stacks(*profiles_in(folder / "profiles")).items():
        ours[dict(labels)["process"], dict(labels)["thread"], stack] += count
    assert theirs == ours and ours.total() > 300


def test_requests_and_profiles_describe_themselves(sent):
    _, requests, profiles = sent
    assert {(each.path, each.headers["Content-Type"]) for each in requests} == {
        ("/v1development/profiles", "application/x-protobuf")}
    assert len({profile["id"] for profile in profiles}) == len(profiles) > 1
    for profile in profiles:
        assert profile["resource"].items() >= {"service.name": "shop", "region": "north",
                                               "host.name": socket.gethostname()}.items()
        assert (profile["type"], profile["period_type"]) == ("samples/count", "cpu/nanoseconds")
        assert profile["period"] == 10**9 // 499 and len(profile["id"]) == 32
        assert profile["time"] > 10**18 and 0 < profile["duration"] < 10**10


def test_frames_have_their_lines_kinds_and_builds(sent):
    folder, _, profiles = sent
    frames = {frame["function"]: frame for profile in profiles for sample in profile["samples"]
              for frame in sample["frames"]}
    inlined = frames["count_up"]
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", folder / "worker").stdout)[1]
    assert inlined["file"].endswith("/worker.c") and inlined["line"] > 0
    assert (inlined["module"], inlined["process.executable.build_id.gnu"]) == (
        str(folder / "worker"), build_id)
    assert inlined["profile.frame.type"] == "native"
    assert frames["<genexpr> (<string>)"]["profile.frame.type"] == "cpython"
