"""What `unspool stack` leaves out: repeated frames and stacks, and the middle of a deep stack."""

import re
import sys

import pytest

from support.run import UNSPOOL, run, unspool
from support.stacks import build, crash, report

FRAME = re.compile(r" *(\d+)  0x([0-9a-f]+) ")
REPEAT = re.compile(r" +\[the (\d*) ?frames? above repeats? ([\d,]+) more times\]")
GAP = re.compile(r" +\[([\d,]+) frames are left out")


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    program = build("repeats.c", "x86_64", "-O0")
    shapes = ("mutual", "nested", "irregular")
    return {shape: crash(program, shape, tmp_path_factory.mktemp(shape)) for shape in shapes}


def unfolded(lines):
    """The address of each frame that the lines stand for, or None where it is left out."""
    addresses = []
    for line in lines:
        if frame := FRAME.match(line):
            assert int(frame[1]) == len(addresses), line
            addresses.append(int(frame[2], 16))
        elif repeat := REPEAT.match(line):
            addresses += addresses[-int(repeat[1] or 1):] * int(repeat[2].replace(",", ""))
        elif gap := GAP.match(line):
            addresses += [None] * int(gap[1].replace(",", ""))
    return addresses


def addresses_of(thread):
    return [int(frame["offset"], 16) + (frame["frame"] > 0) for frame in thread["frames"]]


def paragraphs(*arguments):
    parts = unspool("stack", *arguments).stdout.split("\n\n")
    return [part.splitlines() for part in parts if part.startswith("Thread ")]


@pytest.mark.parametrize("shape", ["mutual", "nested"])
def test_a_folded_recursion_unfolds_to_the_whole_stack(cores, shape):
    lines = paragraphs(cores[shape])[0]
    assert len(lines) < 20
    assert unfolded(lines) == addresses_of(report(cores[shape])["crashing_thread"])


def test_a_deep_stack_that_does_not_repeat_shows_its_ends(cores):
    shown = unfolded(paragraphs(cores["irregular"])[0])
    whole = addresses_of(report(cores["irregular"])["crashing_thread"])
    assert shown == whole[:128] + [None] * (len(whole) - 256) + whole[-128:]
    assert unfolded(paragraphs("--max-frames", 1000, cores["irregular"])[0]) == whole


@pytest.mark.parametrize("limit, inner, outer", [(1, 1, 0), (7, 4, 3), (100, 50, 50)])
def test_max_frames_keeps_both_ends_and_counts_the_rest(cores, limit, inner, outer):
    whole = report(cores["mutual"])["crashing_thread"]
    count = whole["frame_count"]
    result = report("--max-frames", limit, cores["mutual"])
    cut = result["crashing_thread"]
    assert cut["frames"] == whole["frames"][:inner] + whole["frames"][count - outer:]
    assert (cut["frame_count"], cut["omitted_frames"]) == (limit, count - limit)
    assert all(len(thread["frames"]) <= limit for thread in result["threads"])
    assert "omitted_frames" not in whole

    shown = unfolded(paragraphs("--max-frames", limit, cores["mutual"])[0])
    addresses = addresses_of(whole)
    assert shown == addresses[:inner] + [None] * (count - limit) + addresses[count - outer:]


@pytest.mark.parametrize("limit", ["0", "-1", "many", "99999999999"])
def test_max_frames_takes_a_positive_number(limit):
    assert "--max-frames takes" in unspool("stack", "--max-frames", limit, "core", status=2).stderr


def test_threads_with_one_stack_are_printed_once(cores):
    threads = report(cores["mutual"])["threads"]
    ids_by_stack = {}
    for thread in threads:
        ids_by_stack.setdefault(tuple(addresses_of(thread)), []).append(thread["thread_id"])
    assert len(ids_by_stack) < len(threads)

    printed = {}
    for lines in paragraphs(cores["mutual"]):
        headings = " ".join(line for line in lines if line.startswith(("Thread", "  also")))
        ids = re.findall(r"(?:Thread|also|,) (\d+)", headings)
        printed[tuple(unfolded(lines))] = list(map(int, ids))
        assert (f"and {len(ids) - 1} more with the same stack" in lines[0]) == (len(ids) > 1)
    assert printed == ids_by_stack


PYTHON_THREADS = """
import os, subprocess, sys, threading
lock = threading.Lock()
lock.acquire()
def descend(depth):
    if depth:
        return descend(depth - 1)
    ready.release()
    lock.acquire()
def other():
    ready.release()
    lock.acquire()
ready = threading.Semaphore(0)
for target, arguments in (descend, [200]), (other, []):
    threading.Thread(target=target, args=arguments, daemon=True).start()
    ready.acquire()
subprocess.run([sys.argv[1], "stack", "--pid", str(os.getpid())])
"""


def test_python_calls_are_folded_and_keep_their_threads_apart():
    text = run(sys.executable, "-c", PYTHON_THREADS, UNSPOOL).stdout
    assert "[the call above repeats 199 more times]" in text
    assert " other at " in text and "the same stack" not in text
