"""Runs Windows programs under Wine, in a prefix that is made once and then kept."""

import ctypes
import fcntl
import os
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager

from support.profiles import read_folded
from support.run import CACHE, UNSPOOL, run

LIBRARIES = "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows"
LIBRARIES_32 = "/usr/lib/i386-linux-gnu/wine/i386-windows"
WINE_64 = "/usr/lib/wine/wine64"
ENVIRONMENT = {
    "WINEPREFIX": str(CACHE / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=",
}
ADDR_NO_RANDOMIZE = 0x40000
THREAD_ROOTS = {"RtlUserThreadStart", "LdrInitializeThunk"}
THREAD_ROOTS |= {"call_thread_func", "signal_start_thread"}  # on x86


def environment():
    return {**os.environ, **ENVIRONMENT}


def end_server():
    for option in ("-k", "-w"):
        run("wineserver", option, env=environment(), status=None)


@contextmanager
def fixed_heap_address():
    """Debian's Wine has no preloader, so it fails to start once in some thousand times: when the
    kernel has put its heap at the address of Windows' shared user data."""
    personality = ctypes.CDLL(None).personality
    before = personality(ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        personality(before)


@contextmanager
def own_prefix():
    """Keeps other runs out of the prefix, and afterwards ends all that runs in it."""
    (CACHE / "wine").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "wine.lock", "w") as lock, fixed_heap_address():
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            end_server()


def run_in_prefix(*command, status=0, cwd=None):
    """Returns its output. Wine's services would hold a pipe open, so that goes through a file."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        words = [str(word) for word in command]
        done = subprocess.run(words, env=environment(), cwd=cwd, timeout=300, **streams)
        output.seek(0)
        errors.seek(0)
        assert status in (None, done.returncode), f"status {done.returncode}: {errors.read()}"
        return output.read()


@contextmanager
def running_server():
    """For several programs, which then start quickly."""
    with own_prefix():
        run_in_prefix("wineserver", "-p")
        run_in_prefix(WINE_64, "cmd", "/c", "exit")
        yield


def run_in_wine(program, *arguments, cwd=None):
    with own_prefix():
        return run_in_prefix(WINE_64, program, *arguments, cwd=cwd)


def record(folder, *arguments, status=0):
    """The stacks of `unspool record`."""
    run_in_prefix(UNSPOOL, "record", "-o", folder / "out.folded", *arguments, status=status)
    return read_folded(folder / "out.folded")


def share(stacks, holds):
    return sum(count for stack, count in stacks.items() if holds(stack)) / stacks.total()


def is_complete(stack):
    return not stack[1].startswith("[incomplete")


def is_on_unix_side(stack):
    """Wine's start and its system calls. A stack that was cut short is not taken for one."""
    is_native = is_complete(stack) and stack[1] not in THREAD_ROOTS
    in_library = any(re.search(r"\.so[.\d]*\+0x|^__wine_\w+_dispatcher|^_dl_", f) for f in stack)
    return is_native or in_library or stack[1] == "[incomplete: Wine system call]"


def windows_side_figures(stacks, process):
    """The shares of those samples that reach a thread's root, and of their frames with names."""
    own = Counter({s: n for s, n in stacks.items() if s[0] == process and not is_on_unix_side(s)})
    assert own.total() > 100, stacks.most_common(5)
    frames = Counter()
    for stack, count in own.items():
        for frame in stack[1:]:
            frames[frame] += count
    rooted = share(own, lambda stack: stack[1] in THREAD_ROOTS)
    named = share(frames, lambda frame: "+0x" not in frame)
    print(f"{process}: {own.total()} samples, {rooted:.2%} rooted, {named:.2%} of frames named")
    return rooted, named
