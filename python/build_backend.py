"""Builds the wheel for pip (PEP 517). CMake lays out its files (cmake/python.cmake), and this adds
the metadata. It needs no other Python package, so it works offline and without isolation.

It can also be run as `build_backend.py FOLDER [SETTING=VALUE]...`. The settings, which pip takes
with --config-settings, are:
    build-dir  a finished build with -DUNSPOOL_PYTHON=ON, which is packed instead of a new one
    platform   the wheel's platform tag, if it is more general than this machine's
    licences   a folder with the licences of what is linked in
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Mapping

ROOT = Path(__file__).resolve().parents[1]
VERSION = re.findall(r'USP_VERSION "(.+)"', (ROOT / "include/unspool/base.h").read_text())[0]
NAME = f"unspool-{VERSION}"
SOURCES = ("CMakeLists.txt", "CONTRIBUTING.md", "LICENSE", "README.md", "pyproject.toml", "cmake",
           "docs", "examples", "include", "python", "share", "src")
METADATA = f"""\
Metadata-Version: 2.1
Name: unspool
Version: {VERSION}
Summary: Exact, named stack traces for any platform's binaries
License: MIT
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text(encoding="utf-8")}"""

Settings = Mapping[str, str]


def _cmake(*arguments: str | Path) -> None:
    subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr)


def _build(folder: Path) -> None:
    if not sys.platform.startswith("linux"):
        raise SystemExit("The Python package of unspool builds only on Linux.")
    if not shutil.which("cmake"):
        raise SystemExit("Building unspool needs CMake and a C compiler. "
                         "On Debian: apt-get install cmake make gcc python3-dev")
    _cmake("-S", ROOT, "-B", folder, *["-GNinja"] * bool(shutil.which("ninja")),
           "-DUNSPOOL_PYTHON=ON", "-DUNSPOOL_SELF_CONTAINED=ON", "-DCMAKE_INSTALL_LIBDIR=lib",
           "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -DNDEBUG", f"-DPython3_EXECUTABLE={sys.executable}")
    _cmake("--build", folder, "--parallel", str(len(os.sched_getaffinity(0))), "--target",
           "unspool", "unspool_shared", "unspool_python")


def _replace_links(stage: Path) -> None:
    """A wheel cannot hold links, so a library takes the name that programs load it by, and a
    script for the linker takes the name that -l looks for."""
    for link in [path for path in stage.rglob("*") if path.is_symlink()]:
        link.resolve().replace(link)
        link.with_suffix("").write_text(f"/* GNU ld script */\nINPUT({link.name})\n")


def _add_metadata(stage: Path, tag: str, licences: str | None) -> None:
    folder = stage / f"{NAME}.dist-info"
    (folder / "licenses").mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder / "licenses")
    if licences:
        shutil.copytree(licences, folder / "licenses" / "third-party")
    (folder / "METADATA").write_text(METADATA, encoding="utf-8")
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: unspool\nRoot-Is-Purelib: false\nTag: {tag}\n")


def _pack(stage: Path, wheel: Path) -> None:
    record_name = f"{NAME}.dist-info/RECORD"
    record = ""
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(path for path in stage.rglob("*") if path.is_file()):
            name, contents = path.relative_to(stage).as_posix(), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            record += f"{name},sha256={digest.decode()},{len(contents)}\n"
            archive.write(path, name)
        archive.writestr(record_name, f"{record}{record_name},,\n")


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    return [] if shutil.which("cmake") else ["cmake"]


def build_wheel(wheel_directory: str, config_settings: Settings | None = None,
                metadata_directory: str | None = None) -> str:
    settings = config_settings or {}
    platform = settings.get("platform", re.sub("[-.]", "_", sysconfig.get_platform()))
    tag = f"cp39-abi3-{platform}"
    wheel = Path(wheel_directory, f"{NAME}-{tag}.whl")
    with tempfile.TemporaryDirectory() as scratch:
        build, stage = Path(settings.get("build-dir", f"{scratch}/build")), Path(scratch, "stage")
        if "build-dir" not in settings:
            _build(build)
        _cmake("--install", build, "--component", "wheel", "--prefix", stage, "--strip")
        _replace_links(stage)
        _add_metadata(stage, tag, settings.get("licences"))
        _pack(stage, wheel)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Settings | None = None) -> str:
    def without_caches(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if entry.name.endswith("__pycache__") else entry

    path = Path(sdist_directory, f"{NAME}.tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        for name in SOURCES:
            archive.add(ROOT / name, f"{NAME}/{name}", filter=without_caches)
        metadata = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        metadata.size = len(METADATA.encode())
        archive.addfile(metadata, io.BytesIO(METADATA.encode()))
    return path.name


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1], dict(
        setting.split("=", 1) for setting in sys.argv[2:]))))
