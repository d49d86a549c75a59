"""MSVC's python.exe under Wine: its profiles, and a minidump that it writes of itself."""

import os

import pytest

from support import wine
from support.stacks import functions, is_exact, outline, report
from test_msvc_pdb import PYTHON_X64, LineRecords, fetch

LIBFFI = "conda:win-64:libffi=3.5.2=h3d046cb_0"
ZLIB = "conda:win-64:libzlib=1.3.1=h2466b09_2"
TEXT_OFFSET = 0x1000

BUSY = """
import json, re, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
deadline = time.time() + 2
while time.time() < deadline:
    text = json.dumps([{"key": str(i), "value": i / 7} for i in range(2000)])
    sorted(json.loads(text), key=lambda item: item["key"])
    re.findall(r"\\d+\\.\\d+", text), fib(18)
"""

DUMPS_ITSELF = """
import msvcrt, os, sys, threading, time
os.add_dll_directory(sys.argv[1])
import ctypes
def dump():
    time.sleep(0.5)
    with open("python.dmp", "wb") as file:
        process, handle = map(ctypes.c_void_p, (-1, msvcrt.get_osfhandle(file.fileno())))
        write = ctypes.windll.dbghelp.MiniDumpWriteDump
        os._exit(not write(process, os.getpid(), handle, 0, None, None, None))
threading.Thread(target=dump).start()
sorted([100], key=time.sleep)
"""


def libraries_of(package):
    return f"Z:{fetch(package, 'Library/bin')}".replace(os.sep, "\\")


@pytest.fixture(scope="module")
def python():
    program = fetch(PYTHON_X64, "python.exe")
    with wine.running_server():
        yield program


def piped(folder, python, script, *arguments):
    """It runs only if its standard streams are pipes."""
    (folder / "script.py").write_text(script)
    command = [wine.WINE_64, python, "-B", folder / "script.py", *arguments]
    path = f"WINEPATH={libraries_of(ZLIB)}"
    shell = ["bash", "-o", "pipefail", "-c", ': | "$@" 2>&1 | cat >&2', "bash"]
    return ["env", path, *shell, *command]


def test_samples_reach_the_root_and_have_names(tmp_path, python):
    stacks = wine.record(tmp_path, "--", *piped(tmp_path, python, BUSY))
    assert min(wine.windows_side_figures(stacks, "python.exe")) >= 0.99
    assert wine.share(stacks, lambda stack: "_PyEval_EvalFrameDefault" in stack) > 0.5


def test_sampling_by_the_clock(tmp_path, python):
    stacks = wine.record(tmp_path, "--wall", "--", *piped(tmp_path, python, BUSY))
    for stack in [stack for stack in stacks if stack[0] != "python.exe"]:
        del stacks[stack]
    print(f"{stacks.total()} samples, {wine.share(stacks, wine.is_complete):.2%} rooted")
    assert stacks.total() > 1000 and wine.share(stacks, wine.is_complete) >= 0.99


def test_its_own_minidump(tmp_path, python):
    wine.run_in_prefix(*piped(tmp_path, python, DUMPS_ITSELF, libraries_of(LIBFFI)), cwd=tmp_path)
    threads = report("--symbols", wine.LIBRARIES, tmp_path / "python.dmp")["threads"]
    (main,) = [thread for thread in threads if "Py_RunMain" in functions(thread)]
    calls = ["time_sleep", "list_sort_impl", "builtin_sorted", "Py_RunMain", "RtlUserThreadStart"]
    assert [name for name in functions(main) if name in calls] == calls, outline(main)
    assert is_exact(main), outline(main)

    frames = [frame for frame in main["frames"] if frame["module"] == "python312.dll"]
    records = LineRecords(python.with_name("python312.pdb"))
    for frame in frames:
        positions = records.positions(int(frame["module_offset"], 16) - TEXT_OFFSET)
        assert frame["line"] in {line for _, line in positions}, frame
