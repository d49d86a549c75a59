"""The CPython walker with 64-bit words, against a native interpreter's account of its own stack."""

import pytest

from support.run import BUILD, CACHE, ROOT, compile_program, run

SCRIPT = """
import ctypes, sys

library = ctypes.PyDLL(sys.argv[1])
library.print_frames.restype = ctypes.c_bool
runtime = ctypes.byref(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))

def print_own_account(frame):
    while frame:
        code = frame.f_code
        print(f"{code.co_qualname} {code.co_filename}:{frame.f_lineno}", file=sys.stderr)
        frame = frame.f_back

def \u03bb():
    assert library.print_frames(sys.hexversion, runtime); print_own_account(sys._getframe())
    yield

class Caf\xe9:
    def __init__(self):
        sorted([1], key=lambda _: list(\u03bb()))

Caf\xe9()
"""


@pytest.mark.parametrize("version", ["3.13", "3.14"])
def test_frames_equal_the_interpreters_own(version, tmp_path):
    prefix = CACHE / f"python-{version}"
    if not (prefix / "bin" / "python").exists():
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
            f"python={version}", "python-gil", timeout=900)
    library = compile_program("python_frames.c", tmp_path / "frames.so", "-shared", "-fPIC",
                              f"-I{ROOT}/include", f"-I{ROOT}/src", BUILD / "libunspool.a")
    script = tmp_path / "script.py"
    script.write_text(SCRIPT, encoding="utf-8")
    done = run(prefix / "bin" / "python", "-X", "utf8", script, library)
    assert len(done.stderr.splitlines()) == 4
    assert done.stdout == done.stderr
