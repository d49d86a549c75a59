"""Builds WebAssembly guests, runs them under `unspool wasm record`, and checks their profiles."""

import contextlib
import functools
import json
import os
import re
import subprocess
from collections import Counter
from typing import NamedTuple

from support import golang
from support.run import PROGRAMS, run, unspool

SOURCES = PROGRAMS / "wasm"
NODE = ["node", "--no-warnings", SOURCES / "run.js", "{}"]
GUEST_STATUS = 7
C_SPLIT = ["split", "150", "3000000"]  # enough samples for check_split


def build_c(output, *flags, source="guest.c", compiler="clang-19"):
    """Compiles and links apart, since clang would run any wasm-opt that it finds."""
    code = output.with_suffix(".o")
    linking = [flag for flag in flags if flag.startswith("-Wl,")]
    run(compiler, "--target=wasm32-wasi", "-O2", "-g", "-c", SOURCES / source, "-o", code,
        *[flag for flag in flags if flag not in linking])
    run(compiler, "--target=wasm32-wasi", code, "-o", output, *linking)
    return output


def build_old_go(output, stated_release):
    """Debian's Go, which is older than any whose stacks are read, passing for another release."""
    source = output.with_suffix(".go")
    source.write_text("package main\nfunc main() { println(1) }\n")
    golang.go("go", "build", "-o", output, source, target="js/wasm", cwd=output.parent)
    version = golang.go("go", "env", "GOVERSION").strip()
    stated = f"go{stated_release}{version[len('go1.19'):]}"
    output.write_bytes(output.read_bytes().replace(version.encode(), stated.encode()))
    return output


def line_of(source, label):
    lines = (SOURCES / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if re.search(f"line: {label}( [ *]|$)", line))


def command(engine, module, *arguments):
    return [module if word == "{}" else word for word in engine] + list(arguments)


class Sample(NamedTuple):
    values: dict  # by pprof's names for them
    frames: list  # (function, file's name, line), outermost first

    @property
    def names(self):
        return [frame[0] for frame in self.frames]


def read_pprof(place):
    """A file or URL, as `go tool pprof` understands it."""
    text = golang.go("go", "tool", "pprof", "-raw", "-symbolize=none", place)
    samples, locations = text.split("\nSamples:\n")[1].split("\nMappings")[0].split("\nLocations")
    frames = {}
    for number, body in re.findall(r"^ *(\d+): 0x\w+ (?:M=\d+ )?(.*(?:\n {8,}\D.*)*)", locations,
                                   re.M):
        calls = re.findall(r"^\s*(.*?) (\S*):(\d+)(?::\d+)? s=\d+", body, re.M)
        frames[number] = [(name, os.path.basename(file), int(line)) for name, file, line in calls]
    columns = [word.split("/")[0] for word in samples.splitlines()[0].split()]
    return [
        Sample(dict(zip(columns, map(int, values.split()))),
               [frame for number in numbers.split() for frame in frames[number]][::-1])
        for values, numbers in re.findall(r"^([ \d]+): ([ \d]+)$", samples, re.M)
    ]


def record(folder, module, words, *options, status=GUEST_STATUS):
    output = folder / "profile.pb.gz"
    done = unspool("wasm", "record", "-o", output, *options, module, "--", *words, status=status)
    return read_pprof(output), done


def total(samples, column, function):
    return sum(sample.values[column] for sample in samples if function in sample.names)


@contextlib.contextmanager
def busy_machine():
    """Keeps two processes that want a CPU on each of the CPUs that we may use."""
    with contextlib.ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            rival = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(rival.kill)
        yield


def check_split(samples, source, prefix=""):
    """Time goes 3:1 to heavy and light, each called from its line. Returns heavy's stacks."""
    at = functools.partial(line_of, source)
    weights = {}
    for name in ("heavy", "light"):
        chosen = [sample for sample in samples if prefix + name in sample.names]
        weights[name] = total(chosen, "samples", prefix + name)
        lines = Counter()
        for sample in chosen:
            depth = sample.names.index(prefix + name)
            assert sample.frames[depth - 1][1:] == (source, at(f"calls {name}"))
            assert not any("incomplete" in frame for frame in sample.names)
            lines[sample.frames[depth][1:]] += sample.values["samples"]
        assert lines[source, at(name)] >= 0.9 * weights[name], lines
    assert weights["light"] >= 30, weights
    assert 2.7 * weights["light"] <= weights["heavy"] <= 3.3 * weights["light"], weights
    return max((sample for sample in samples if prefix + "heavy" in sample.names),
               key=lambda sample: sample.values["samples"])


# For each round of guest.c's allocate(): objects and bytes allocated, then those still in use.
C_ALLOCATIONS = {
    "keep_small": (1, 100, 1, 100),
    "drop_large": (1, 3000, 0, 0),
    "regrow": (2, 510, 1, 500),
    "align": (2, 328, 1, 128),
}
COLUMNS = ("alloc_objects", "alloc_space", "inuse_objects", "inuse_space")


def check_c_allocations(samples, rounds, tolerance=0.0):
    for function, expected in C_ALLOCATIONS.items():
        found = [total(samples, column, function) for column in COLUMNS]
        assert all(abs(ours - rounds * each) <= tolerance * rounds * each
                   for ours, each in zip(found, expected)), (function, found)


def stack_of(module, crash):
    """The crashed thread's end, and its (function, file's name, line), innermost first."""
    report = json.loads(unspool("stack", "--json", "--symbols", module, crash).stdout)
    thread = report["crashing_thread"]
    calls = [call for frame in thread["frames"] for call in (frame["inlines"] or []) + [frame]]
    return thread["end"], [(call["function"], os.path.basename(call["file"] or ""), call["line"])
                           for call in calls]


def trap_of(engine, module, folder):
    (folder / "trap.txt").write_text(run(*command(engine, module, "crash", "1"),
                                         status=None).stderr)
    return folder / "trap.txt"


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def sized(data):
    return number(len(data)) + data


def coredump(guest, trap, has_instances):
    """node's frames in the tool conventions' format, which no engine at hand writes."""
    listing = run("wasm-objdump", "-d", guest).stdout
    starts = {index: int(start, 16) for start,
              index in re.findall(r"^(\w+) func\[(\d+)\]", listing, re.M)}
    values = b"\3\x7f\x80\x01\x01\x7c" + bytes(8) + b"\0"
    frames = [b"\0" * (1 + has_instances) + number(int(index))
              + number(int(offset, 16) - starts[index]) + values
              for index, offset in re.findall(r"\[(\d+)\]:0x(\w+)", trap.read_text())]
    sections = [sized(b"core") + b"\0" + sized(b"guest.wasm"),
                sized(b"corestack") + b"\0" + sized(b"main")
                + number(len(frames)) + b"".join(frames)]
    return b"\0asm\1\0\0\0" + b"".join(b"\0" + sized(section) for section in sections)


def trap_calls(source, prefix=""):
    places = (("check", "trap"), ("crash", "calls check"), ("main", "calls crash"))
    return [(prefix + function, source, line_of(source, label)) for function, label in places]


def check_same_behaviour(engine, module, folder, *arguments):
    """The instrumented module validates, and acts as the original does with no profiler."""
    copy = folder / "instrumented.wasm"
    unspool("wasm", "instrument", module, "-o", copy)
    run("wasm-validate", "--enable-all", copy)
    before, after = (run(*command(engine, path, *arguments), status=None)
                     for path in (module, copy))
    assert (after.stdout, after.returncode) == (before.stdout, before.returncode)
    return before
