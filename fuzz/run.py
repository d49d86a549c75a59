"""Runs the libFuzzer targets from their seeds. `make fuzz` builds them and calls this."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import catalogue

LIMITS = ["-timeout=10", "-rss_limit_mb=1536", "-malloc_limit_mb=512"]


def fuzz(target: str, seeds: list[Path], options: argparse.Namespace) -> bool:
    if not seeds:
        print(f"{target}: FAILED: no input in fuzz/inputs/ is a seed of it", flush=True)
        return False
    folder = options.fuzzers / "fuzz" / "runs" / target
    if options.seed:  # what earlier runs found would make this one differ
        shutil.rmtree(folder, ignore_errors=True)
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        shutil.copyfile(seed, corpus / f"seed-{number}-{seed.name}")
    command = [
        options.fuzzers / "fuzz" / f"{target}_fuzzer", corpus, *LIMITS, f"-seed={options.seed}",
        f"-max_total_time={options.seconds}", f"-runs={options.runs}",
        f"-artifact_prefix={folder}/",
    ]
    with open(folder / "log", "w+", errors="replace") as log:
        fuzzer = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        log.seek(0)
        text = log.read()
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", text, re.M)
    if fuzzer.returncode == 0 and done:
        print(f"{target}: {int(done[1]):,} runs, {int(done[2]):,} edges", flush=True)
        return True
    print(f"{text[-8000:]}\n{target}: FAILED: see {folder}", flush=True)
    return False


def reports_in(folder: Path) -> list[str]:
    """The lines of a target's log that say what was found."""
    log = folder / "log"
    text = log.read_text(errors="replace") if log.exists() else ""
    return re.findall(r"^SUMMARY: .*", text, re.M)


def main() -> int:
    known = sorted(path.name.removesuffix("_fuzzer.c")
                   for path in catalogue.HERE.glob("*_fuzzer.c"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all: {' '.join(known)}")
    parser.add_argument("--build", type=Path, default=Path("build"), help="of the tool")
    parser.add_argument("--fuzzers", type=Path, default=Path("build-fuzz"), help="their build")
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    parser.add_argument("--runs", type=int, default=-1, help="for each target, at most")
    parser.add_argument("--seed", type=int, default=0, help="by default a random one")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.targets) - set(known):
        parser.error(f"no such target: {' '.join(unknown)}")

    inputs = catalogue.load(options.build)
    os.environ["UNSPOOL_FUZZ_INPUTS"] = str(catalogue.store_in(options.build))
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {
            name: pool.submit(fuzz, name, [item.path for item in inputs if name in item.targets],
                              options)
            for name in options.targets or known
        }
    failed = [name for name, run in runs.items() if not run.result()]
    for name in failed:
        print(f"FAILED: {name}", *reports_in(options.fuzzers / "fuzz" / "runs" / name), sep="\n  ")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
