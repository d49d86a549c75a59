"""Builds and starts the programs of tests/programs/java/."""

import functools
import re
import tempfile
from pathlib import Path

from support.run import PROGRAMS, compile_program, run

SOURCES = PROGRAMS / "java"
# These keep a core small, and leave no file behind.
SMALL = ["-Xmx32m", "-XX:CompressedClassSpaceSize=16m", "-XX:-UsePerfData"]
# Unloads.java loads two such classes.
UNLOADED = """public class %s implements java.util.function.LongUnaryOperator {
    public long applyAsLong(long x) {
        for (int i = 0; i < 3000; i++) x = spin(x);
        return x;
    }
    long spin(long x) {
        for (long i = 0; i < 1000; i++) x = x * 31 + x / (i | 1);
        return x;
    }
}"""

_built = tempfile.TemporaryDirectory()


class Jdk:
    """One installation. Take it from `installed`, which builds the programs only once."""

    def __init__(self, runtime):
        self.home = runtime.program("javac").resolve().parents[1]
        self.release = int(re.search(r"\d+", run(self.tool("java"), "--full-version").stdout)[0])
        self.classes = Path(tempfile.mkdtemp(dir=_built.name))
        self.unloaded = self.classes / "unloaded"
        self.library = compile_program("java/calls.c", self.classes / "libcalls.so", "-shared",
                                       "-fPIC", f"-I{self.home}/include",
                                       f"-I{self.home}/include/linux")
        sources = [each for each in SOURCES.glob("*.java")
                   if each.stem != "Virtual" or self.has_virtual_threads]
        for name in ("First", "Other"):
            sources.append(self.classes / f"{name}.java")
            sources[-1].write_text(UNLOADED % name)
        run(self.tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", self.classes, *sources)
        self.unloaded.mkdir()
        for name in ("First.class", "Other.class"):
            (self.classes / name).rename(self.unloaded / name)

    @property
    def has_virtual_threads(self):
        return self.release >= 21

    def tool(self, name):
        return self.home / "bin" / name

    def command(self, *words, collector="G1"):
        """The words are options, and then a class and its arguments."""
        choice = ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC"]
        return [self.tool("java"), *SMALL, *choice, "-cp", self.classes, *words]


installed = functools.cache(Jdk)
