"""Where files are found, and what is kept of them from one input to the next."""

from __future__ import annotations

import os
from typing import NamedTuple

from unspool import _native
from unspool._module import Module
from unspool._resource import CPUS, SYSTEMS, Path, Paths, Resource, encode_paths, number_of
from unspool._snapshot import Snapshot


class Group(NamedTuple):
    signature: str
    inputs: list[str]


class Overview(NamedTuple):
    #: The largest comes first.
    groups: list[Group]
    #: One line for each input that could not be used.
    warnings: list[str]


class Context(Resource):
    """Finds binaries and debug files. Keep one for many inputs. Threads may share it.

    `symbols` are files, folders, stores or servers' URLs. `use_environment` adds those of
    DEBUGINFOD_URLS and _NT_SYMBOL_PATH. `sysroot` prefixes the paths that inputs record.
    `read_files` reads files instead of mapping them, so that one may be cut short while in use.
    `module_budget` is the memory for builds that are no longer in use, and `disk_cache_size` the
    disk for decompressed sections and indexes, in bytes.
    """

    def __init__(self, symbols: Paths = (), *, sysroot: Path = "", use_environment: bool = False,
                 read_files: bool = False, module_budget: int = 128 << 20,
                 disk_cache_size: int = 0) -> None:
        if module_budget < 0 or disk_cache_size < 0:
            raise ValueError("a number of bytes cannot be negative")
        super().__init__(_native.create_context(
            encode_paths(symbols), os.fsencode(sysroot), use_environment, read_files, module_budget,
            disk_cache_size))

    def open_snapshot(self, path: Path, *, registers: bool = False) -> Snapshot:
        """Opens anything that `unspool stack` reads: a minidump, a core or a crash report."""
        return Snapshot(_native.open_snapshot(self._capsule, os.fsencode(path), 0), registers)

    def capture(self, pid: int, *, registers: bool = False) -> Snapshot:
        """Stops another process for a moment, and copies its stacks."""
        if pid <= 0:
            raise ValueError(f"{pid} is not a process id")
        return Snapshot(_native.open_snapshot(self._capsule, b"", pid), registers)

    def open_module(self, path: Path, *, cpu: str | None = None) -> Module:
        """Opens a binary or a debug file. `cpu` picks among the images of a fat file."""
        return Module(_native.open_module(self._capsule, os.fsencode(path), number_of(cpu, CPUS)))

    def find_module(self, path: Path, *, code_id: str | None = None, debug_id: str | None = None,
                    debug_name: str | None = None, system: str | None = None,
                    cpu: str | None = None) -> Module:
        """Declares a module by its identity. Its files are searched for when they are needed.

        `path` may be only a name. `system` tells what kind of id `code_id` is, and is needed for
        "windows" and "macos".
        """
        return Module(_native.module_from_identity(
            self._capsule, os.fsencode(path), number_of(system, SYSTEMS), number_of(cpu, CPUS),
            code_id, debug_id, debug_name))

    def triage(self, paths: Paths) -> Overview:
        """Groups the crashes in files and folders by their signatures, on all processors."""
        groups, warnings = _native.triage(self._capsule, encode_paths(paths))
        return Overview([Group(*group) for group in groups], warnings)
