"""Builds what the tests of CPython's frames run: an extension, and variants of an interpreter."""

import functools
import json
import os
import tempfile
from pathlib import Path

from support.run import PROGRAMS, build_id_of, compile_program, run

SCRIPTS = PROGRAMS / "python"
SETTINGS = """import json, sys, sysconfig
print(json.dumps({**sysconfig.get_config_vars(), "minor": sys.version_info[1]}))"""

_built = tempfile.TemporaryDirectory()


class Python:
    """One installation. Take it from `installed`, which builds each part only once."""

    def __init__(self, runtime):
        self.program = runtime.program("python3").resolve()
        self.settings = json.loads(run(self.program, "-c", SETTINGS).stdout)
        self.folder = Path(tempfile.mkdtemp(dir=_built.name))
        self.environment = {**os.environ, "PYTHONPATH": str(self.folder),
                            "PYTHONHOME": str(runtime.prefix), "PYTHONDONTWRITEBYTECODE": "1"}
        self.compile("bridge.so", "-shared", "-fPIC")

    def compile(self, name, *flags):
        include = f"-I{self.settings['INCLUDEPY']}"
        return compile_program("python/bridge.c", self.folder / name, include, "-pthread", *flags)

    def name(self, qualified, file):
        """What profiles call a function."""
        function = qualified if self.settings["minor"] >= 11 else qualified.split(".")[-1]
        return f"{function} ({file})"

    @functools.cached_property
    def stripped(self):
        """A copy of the interpreter with no symbol table, for which no debug file can be found."""
        copy = self.folder / "python-stripped"
        run("strip", "-o", copy, self.program)
        contents = copy.read_bytes()
        if found := build_id_of(copy):
            build_id = bytes.fromhex(found)
            copy.write_bytes(contents.replace(build_id, build_id[::-1]))
        return copy

    @functools.cached_property
    def with_library(self):
        """A program that embeds libpython."""
        folder = self.settings["LIBDIR"]
        return self.compile("shared-host", "-DEMBEDDING", f"-L{folder}", f"-Wl,-rpath,{folder}",
                            f"-lpython{self.settings['LDVERSION']}")

    def linked_statically(self, *flags):
        """A program that has the interpreter linked in. Only Debian's has the archive for that."""
        archive = Path(self.settings["LIBPL"]) / self.settings["LIBRARY"]
        return self.compile(f"static-host{len(flags)}", "-DEMBEDDING", "-no-pie", *flags, archive,
                            "-lm", "-lz", "-lexpat")


installed = functools.cache(Python)
