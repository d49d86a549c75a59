"""Makes recordings with perf and with unspool, and reads the results."""

import os
import re
import signal
import struct
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.run import PERF_RECORD, run, unspool

PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
MAY_SAMPLE = os.geteuid() == 0 or PARANOIA <= 2 or "CI" in os.environ
needs_perf_events = pytest.mark.skipif(
    not MAY_SAMPLE,
    reason="perf events are forbidden: run as root, or set kernel.perf_event_paranoid to 2",
)

FINISHED_ROUND, SAMPLE, MMAP2 = 68, 9, 10


def read_folded(path):
    """Sample counts by stack, each a tuple that starts with the process."""
    stacks = Counter()
    for line in Path(path).read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        assert tuple(stack.split(";")) not in stacks
        stacks[tuple(stack.split(";"))] = int(count)
    return stacks


def through(stacks, function):
    """The distinct stacks that hold a function, each cut off after it. There must be some."""
    found = {stack[: stack.index(function) + 1] for stack in stacks if function in stack}
    assert found, f"no stack holds {function}: {stacks.most_common(5)}"
    return found


def own_part(stacks, function, first="main"):
    """The one way from `first` to a function. All its stacks must be complete."""
    found = through(stacks, function)
    assert not [stack for stack in found if stack[1].startswith("[incomplete")]
    (part,) = {stack[stack.index(first, 1):] for stack in found}
    return list(part)


def samples_in(stacks, function):
    return sum(count for stack, count in stacks.items() if function in stack)


def summarised_count(summary):
    return int(re.search(r"^([\d,]+) samples?\b", summary, re.MULTILINE)[1].replace(",", ""))


def perf_record(output, *command, options=("--call-graph=dwarf,16384",), event="cpu-clock:u"):
    """An `output` of "-" makes a piped recording, which is the result's stdout."""
    flags = ["-q", "--no-buildid-cache", "--no-bpf-event", "-F2000", "-e", event, *options]
    return run(*PERF_RECORD, *flags, "-o", output, "--", *command, text=output != "-")


def report(recording, *options, **run_options):
    """Returns the stacks and the finished process."""
    folded = Path(recording).with_suffix(".folded")
    done = unspool("report", *options, "-o", folded, recording, **run_options)
    stacks = read_folded(folded)
    if "differ in weight" not in done.stdout:
        assert sum(stacks.values()) == summarised_count(done.stdout)
    return stacks, done


def weights(recording, *options):
    """The same for samples that differ in weight, so that their stacks do not sum to their number.
    """
    folded = Path(recording).with_suffix(".folded")
    done = unspool("report", *options, "-o", folded, recording)
    return read_folded(folded), done


def split_records(piped):
    """The records of a piped recording, as (type, bytes)."""
    records, at = [], 16
    while at < len(piped):
        kind, _, size = struct.unpack_from("<IHH", piped, at)
        records.append((kind, piped[at: at + size]))
        at += size
    return records


def join_records(records):
    return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(data for _, data in records)


@contextmanager
def started(*command, **options):
    """A process that has printed 'ready'. Its whole group is killed afterwards."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        start_new_session=True, **options
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
