"""What `record` costs a JVM at 1 kHz, and the share of javac's stacks that are whole, both for an
ordinary user with no flags. The JVM is the one on the PATH, which must be JDK 17.

A host's speed drifts, so profiled and plain runs take turns, and lower quartiles are compared."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from harness import ROOT, Bench, Command, conda_file

NOBODY = 65534
ROUNDS = 12
SECONDS = "2"
MODULES = ["java.xml", "jdk.compiler"]


def run_as_user(command: Command, folder: str) -> str:
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True,
                          **user).stdout


def measure_slowdown(bench: Bench, record: Command, folder: str) -> None:
    subprocess.run(["javac", "-d", folder, ROOT / "bench" / "workloads" / "SteadyWork.java"],
                   check=True)
    java = ["java", "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "SteadyWork", SECONDS]
    rounds = [[int(run_as_user([*profiler, *java], folder)) for profiler in ([], record)]
              for _ in range(ROUNDS)]
    alone, profiled = (sorted(times)[ROUNDS // 4] for times in zip(*rounds))
    bench.at_most("slowdown of the JVM at 1 kHz, in per cent", 100 * (profiled / alone - 1), 5)


def measure_javac(bench: Bench, record: Command, folder: str) -> None:
    with zipfile.ZipFile(conda_file("openjdk=17", "lib/jvm/lib/src.zip")) as archive:
        sources = [name for name in archive.namelist() if name.split("/")[0] in MODULES
                   and name.endswith(".java") and not name.endswith("module-info.java")]
        archive.extractall(folder, sources)
    Path(folder, "sources").write_text("\n".join(sources))
    patches = [f"--patch-module={module}={module}" for module in MODULES]
    run_as_user([*record, "javac", "-nowarn", "-d", "classes", "--module-source-path", "none",
                 *patches, "@sources"], folder)
    rows = (line.rsplit(" ", 1) for line in Path(folder, "out.folded").read_text().splitlines())
    stacks = {stack: int(count) for stack, count in rows}
    total = sum(stacks.values())
    whole = sum(count for stack, count in stacks.items() if ";[incomplete" not in stack)
    in_java = sum(count for stack, count in stacks.items() if ";com.sun.tools.javac.Main" in stack)
    bench.note(f"javac on {len(sources):,} files: {total:,} samples, {in_java:,} of them in Java")
    bench.at_least("javac: % of stacks that are whole", 100 * whole / total, 95)


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:  # the user may be unable to reach this checkout
        os.chmod(folder, 0o777)
        unspool = shutil.copy(bench.unspool, folder)
        record: Command = [unspool, "record", "-F", "1000", "-o", "out.folded", "--"]
        measure_slowdown(bench, record, folder)
        measure_javac(bench, record, folder)
