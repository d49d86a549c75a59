"""Runs the suites in bench/suites/. Each compares unspool with its peers in one run."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from harness import CACHE, Bench

SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("*.py"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")

    CACHE.mkdir(parents=True, exist_ok=True)
    missed: list[str] = []
    for name in options.suites or SUITES:
        suite = importlib.import_module(f"suites.{name}")
        if not options.suites and not getattr(suite, "IS_RUN_BY_DEFAULT", True):
            print(f"{name}: left out, since it was not named", flush=True)
            continue
        print(f"{name}:", flush=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            bench = Bench(options.build.resolve(), Path(scratch), missed)
            suite.run(bench)
    print(f"{len(missed)} targets missed" if missed else "All targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
