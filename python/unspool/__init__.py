"""Exact, named stack traces from dumps, cores and processes, and the names at addresses.

    with unspool.open_snapshot("crash.dmp", symbols="build") as dump:
        for thread in dump.threads:
            for frame in thread.frames:
                print(frame.function, frame.file, frame.line)
"""

from __future__ import annotations

from unspool import _native
from unspool._context import Context, Group, Overview
from unspool._error import Error
from unspool._module import Module
from unspool._native import Symbol
from unspool._resource import Path as _Path
from unspool._resource import Paths as _Paths
from unspool._snapshot import Crash, Frame, Snapshot, Thread

__all__ = ["Context", "Crash", "Error", "Frame", "Group", "Module", "Overview", "Snapshot",
           "Symbol", "Thread", "capture", "open_module", "open_snapshot"]
__version__ = _native.VERSION


def open_snapshot(path: _Path, symbols: _Paths = (), *, registers: bool = False) -> Snapshot:
    """Opens a minidump, a core or a crash report, with a Context of its own."""
    return Context(symbols).open_snapshot(path, registers=registers)


def capture(pid: int, symbols: _Paths = (), *, registers: bool = False) -> Snapshot:
    """Copies the stacks of another process, with a Context of its own."""
    return Context(symbols).capture(pid, registers=registers)


def open_module(path: _Path, symbols: _Paths = (), *, cpu: str | None = None) -> Module:
    """Opens a binary or a debug file, with a Context of its own."""
    return Context(symbols).open_module(path, cpu=cpu)
