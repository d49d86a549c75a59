"""Runs programs under the Linux crash handler, and reads its printed reports."""

import os
import re
import resource
import shutil

import pytest
from support.hosts import IS_SANITIZED, handler_folder, library_flags
from support.run import run
from support.stacks import build


def program(source, cpu="x86_64"):
    return build(source, cpu, "-D_GNU_SOURCE", "-pthread")


def linked_program(source):
    if IS_SANITIZED:
        pytest.skip("AddressSanitizer has handlers and system calls of its own")
    return build(source, "x86_64", "-D_GNU_SOURCE", "-DLINKED", *library_flags("glibc"))


def environment(is_preloaded=True, **variables):
    """A keyword such as DIR sets UNSPOOL_CRASH_DIR. Naming is slow, so by default nothing names."""
    result = {**os.environ, "UNSPOOL_PROGRAM": str(variables.pop("namer", shutil.which("true")))}
    result.update({f"UNSPOOL_CRASH_{name}": str(value) for name, value in variables.items()})
    if is_preloaded:
        result["LD_PRELOAD"] = str(handler_folder("glibc") / "libunspool-crash.so")
    return result


def limited(**limits):
    """A preexec_fn that forbids cores, and sets limits such as NOFILE."""

    def apply():
        for name, value in {"CORE": 0, **limits}.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    return apply


def crash(*command, status=None, limits=None, cwd=None, **variables):
    return run(*command, status=status, env=environment(**variables), cwd=cwd,
               preexec_fn=limited(**limits or {}))


def addresses_of(report):
    """Those of the first crash in the report."""
    block = report.partition("\n  end ")[0]
    lines = re.findall(r"^  (?:at|returns) +\d+:(.*)$", block, re.M)
    return [int(word, 16) for line in lines for word in line.split()]
