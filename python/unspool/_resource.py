"""What the package's classes share: closing, and the names of CPUs and systems."""

from __future__ import annotations

import os
from typing import Iterable, Sequence, TypeVar, Union

from unspool import _native

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Paths = Union[Path, Iterable[Path]]

# In the order of usp_cpu and usp_os.
CPUS = (None, "x86_64", "x86", "aarch64", "arm", "wasm32")
SYSTEMS = (None, "linux", "android", "macos", "windows")

Self = TypeVar("Self", bound="Resource")


def number_of(name: str | None, names: Sequence[str | None]) -> int:
    name = "aarch64" if name == "arm64" else name
    if name not in names:
        raise ValueError(f"{name!r} is none of {', '.join(filter(None, names))}")
    return names.index(name)


def encode_paths(paths: Paths) -> tuple[bytes, ...]:
    """One path stands for a list of itself, and not of its characters."""
    if isinstance(paths, (str, bytes, os.PathLike)):
        return (os.fsencode(paths),)
    return tuple(map(os.fsencode, paths))


class Resource:
    """Closing only lets go of the library's object, which lives on while others need it."""

    def __init__(self, capsule: _native.Capsule) -> None:
        self._open_capsule: _native.Capsule | None = capsule

    @property
    def _capsule(self) -> _native.Capsule:
        capsule = self._open_capsule
        if capsule is None:
            raise ValueError(f"the {type(self).__name__.lower()} is closed")
        return capsule

    def close(self) -> None:
        """Frees files and memory now rather than when the object is dropped."""
        self._open_capsule = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
