"""Ordinary inputs of every format: the fuzzers' seeds, and the originals of the damaged copies.

Each module of inputs/ has `build(folder)`, which makes files there with the tests' own programs
and helpers, and yields an Input for each.
"""

import importlib
import os
import pickle
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))


@dataclass
class Input:
    path: Path
    format: str
    # The names of the fuzz targets that it is a seed of.
    targets: list[str] = field(default_factory=list)
    # Arguments of unspool that read it. In each, {} stands for the path of a damaged copy, which
    # has the same name and a folder to itself; {folder} stands for that folder.
    commands: list[list[Any]] = field(default_factory=list)


def load_area(source: Path, store: Path) -> list[Input]:
    folder = store / source.stem
    listing = folder / "inputs.pickle"
    if not listing.exists() or listing.stat().st_mtime < source.stat().st_mtime:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        module = importlib.import_module(f"inputs.{source.stem}")
        listing.write_bytes(pickle.dumps(list(module.build(folder))))
    inputs: list[Input] = pickle.loads(listing.read_bytes())
    return inputs


def store_in(build: Path) -> Path:
    return build.resolve() / "fuzz" / "inputs"


def load(build: Path) -> list[Input]:
    """Makes them once, in the build folder."""
    os.environ["UNSPOOL_BUILD"] = str(build)  # for the tests' helpers
    (store_in(build) / "empty").mkdir(parents=True, exist_ok=True)  # the targets' sysroot
    sources = sorted(HERE.glob("inputs/*.py"))
    return [item for source in sources for item in load_area(source, store_in(build))]
