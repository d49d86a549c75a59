"""Runs scripts with the built Python package, in an interpreter of their own."""

import json
import os
import textwrap

from support.package import SANITIZERS
from support.run import BUILD, run


def python_environment():
    """The sanitizer's runtime must come first, and the interpreter leaks by design."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    if SANITIZERS:
        environment.update(LD_PRELOAD=run("gcc", "-print-file-name=libasan.so").stdout.strip(),
                           ASAN_OPTIONS="detect_leaks=0", PYTHONMALLOC="malloc")
    return environment


def evaluate(script, *arguments):
    """Returns the script's `result`, by way of JSON. It finds the arguments in `paths`."""
    whole = ("import json, sys, unspool\npaths = sys.argv[1:]\n" + textwrap.dedent(script)
             + "\nprint(json.dumps(result))")
    return json.loads(run("/usr/bin/python3", "-X", "dev", "-c", whole, *arguments,
                          env={**python_environment(), "PYTHONPATH": str(BUILD / "python")}).stdout)
