"""What `record` costs a JVM at 1 kHz, and the share of javac's stacks that are whole, both for an
ordinary user with no flags. The JVM is the one on the PATH, which must be JDK 17."""

import subprocess
import zipfile
from pathlib import Path

from harness import ROOT, Bench, Command, conda_file
from overheads import is_whole, percent_of, read_folded, run_as_user, slowdowns, user_folder

ROUNDS = 21
RECORD = ["./unspool", "record", "-F1000", "-o", "out.folded"]
STEADY_WORK = ["java", "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "SteadyWork", "1"]
MODULES = ["java.xml", "jdk.compiler"]


def measure_slowdown(bench: Bench, folder: Path) -> None:
    def time_under(profiler: Command) -> float:
        return float(run_as_user([*profiler, *STEADY_WORK], folder)[0])

    subprocess.run(["javac", "-d", folder, ROOT / "bench" / "workloads" / "SteadyWork.java"],
                   check=True)
    mixed, native = slowdowns(time_under, [[], RECORD, [*RECORD, "--frames=native"]], ROUNDS)
    bench.note(f"The JVM is slower by {mixed}, and with native frames alone by {native}")
    bench.at_most("slowdown of the JVM at 1 kHz, in per cent", mixed.usual, 5)


def measure_javac(bench: Bench, folder: Path) -> None:
    with zipfile.ZipFile(conda_file("openjdk=17", "lib/jvm/lib/src.zip")) as archive:
        sources = [name for name in archive.namelist() if name.split("/")[0] in MODULES
                   and name.endswith(".java") and not name.endswith("module-info.java")]
        archive.extractall(folder, sources)
    (folder / "sources").write_text("\n".join(sources))
    patches = [f"--patch-module={module}={module}" for module in MODULES]
    run_as_user([*RECORD, "javac", "-nowarn", "-d", "classes", "--module-source-path", "none",
                 *patches, "@sources"], folder)
    stacks = read_folded(folder / "out.folded")
    in_java = percent_of(stacks, lambda stack: ";com.sun.tools.javac.Main" in stack)
    bench.note(f"javac on {len(sources):,} files: {sum(stacks.values()):,} samples, "
               f"{in_java:.0f}% of them in Java")
    bench.at_least("javac: % of stacks that are whole", percent_of(stacks, is_whole), 95)


def run(bench: Bench) -> None:
    with user_folder(bench.unspool) as folder:
        measure_slowdown(bench, folder)
        measure_javac(bench, folder)
