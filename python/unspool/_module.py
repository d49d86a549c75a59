"""One build of a program or library, and the names at its addresses."""

from __future__ import annotations

from typing import Iterable

from unspool import _native
from unspool._native import Symbol
from unspool._resource import Resource


class Module(Resource):
    """Comes from open_module, from a Context, or from a Snapshot. Threads may share it."""

    def __init__(self, capsule: _native.Capsule, load_address: int | None = None,
                 size: int | None = None) -> None:
        super().__init__(capsule)
        path, name, code_id, debug_id = _native.module_identity(capsule)
        #: As the input records it, or as it was given.
        self.path = path
        self.name = name
        #: A build ID, a UUID, or a timestamp and size.
        self.code_id = code_id or None
        #: A GUID and an age, as symbol stores spell them.
        self.debug_id = debug_id or None
        #: Where a snapshot's process had the module; None for any other.
        self.load_address = load_address or None
        self.size = size

    def symbolize(self, addresses: Iterable[int], *, relative: bool = False,
                  demangle: bool = True) -> list[tuple[Symbol, ...]]:
        """Gives the calls at each address: the inlined ones, innermost first, then the function.

        Addresses are the file's own, as nm prints them, or with `relative` offsets from the load
        address. An address of which nothing is known has no calls.
        """
        return _native.symbolize(self._capsule, tuple(addresses), relative, demangle)

    @property
    def binary_path(self) -> str | None:
        """The binary that was found. This and the next three search for the module's files."""
        return _native.module_binary_path(self._capsule)

    @property
    def debug_path(self) -> str | None:
        """The file that has the debug data, which may be the binary."""
        return _native.module_debug_path(self._capsule)

    @property
    def link_base(self) -> int:
        """What to take off one of the file's own addresses to make it relative."""
        return _native.module_link_base(self._capsule)

    @property
    def problems(self) -> list[str]:
        """What has cost names so far, such as a file that is damaged or of another build."""
        capsule = self._capsule
        _native.module_binary_path(capsule)
        _native.module_debug_path(capsule)
        return _native.module_problems(capsule)

    def __repr__(self) -> str:
        return f"<unspool.Module {self.path!r}>"
