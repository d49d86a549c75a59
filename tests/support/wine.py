"""Runs a Windows program under Wine, in a prefix that is made once and then kept."""

import fcntl
import os
import subprocess
import tempfile

from support.run import CACHE, run

LIBRARIES = "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows"


def run_in_wine(program, *arguments, cwd=None):
    """Returns its output. Wine's services would hold a pipe open, so that goes through a file."""
    prefix = CACHE / "wine"
    prefix.mkdir(parents=True, exist_ok=True)
    settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all"}
    environment = {**os.environ, **settings, "WINEDLLOVERRIDES": "mscoree,mshtml="}
    command = ["/usr/lib/wine/wine64", program, *arguments]
    with open(CACHE / "wine.lock", "w") as lock, tempfile.TemporaryFile("w+") as output:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run(
                command, env=environment, cwd=cwd, stdout=output, timeout=300, check=True, **quiet
            )
        finally:
            run("wineserver", "-k", env=environment, status=None)
        output.seek(0)
        return output.read()
