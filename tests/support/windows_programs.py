"""Builds programs for both Windows hosts, and runs them under a Wine server that is running."""

import subprocess
import tempfile
from typing import NamedTuple

from support import wine
from support.run import compile_program

CPUS = {"windows-x64": "x86_64", "windows-x86": "i686"}
LOADERS = {"windows-x64": wine.WINE_64, "windows-x86": "/usr/lib/wine/wine"}
FILTER_STATUS, ABORT_STATUS = 42, 3


class Built(NamedTuple):
    host: str
    folder: object

    def run(self, program, *arguments, status=0, variables=None):
        """Returns standard output and standard error."""
        command = [LOADERS[self.host], self.folder / program, *map(str, arguments)]
        environment = {**wine.environment(), "LC_ALL": "C.UTF-8", **(variables or {})}
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            done = subprocess.run(command, env=environment, cwd=self.folder, timeout=20,
                                  stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
            output.seek(0)
            errors.seek(0)
            texts = output.read().decode(), errors.read().decode()
        assert done.returncode == status, texts
        return texts


def compile_with_pdb(source, output, host, *flags):
    cpu = CPUS[host]
    return compile_program(source, output, f"--target={cpu}-w64-mingw32", "-g", "-gcodeview",
                           "-fuse-ld=lld", f"-L/usr/lib/gcc/{cpu}-w64-mingw32/12-win32",
                           f"-Wl,--pdb={output.with_suffix('.pdb')}", *flags, compiler="clang-19")
