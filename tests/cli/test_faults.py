"""A full disk, a closed pipe, a file that shrinks and a kill: an error, and no partial file."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from support import wasm
from support.run import PERF_RECORD, UNSPOOL, compile_program, run, unspool
from support.stacks import build, crash


@pytest.fixture(scope="module")
def program():
    return build("crashes.c")


@pytest.fixture(scope="module")
def commands(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    busy = compile_program("inlined_spin.c", folder / "busy", "-g")
    run(*PERF_RECORD, "-q", "-e", "cpu-clock", "--call-graph=dwarf", "--no-buildid-cache",
        "-o", folder / "perf.data", "timeout", "0.1", busy, status=None)
    return {
        "stack": ["stack", crash(program, "", folder)],
        "symbolize": ["symbolize", "-e", program, *["0x1200"] * 20],
        "inspect": ["inspect", program],
        "dump-syms": ["dump-syms", program],
        "report": ["report", folder / "perf.data"],
        "wasm": ["wasm", "instrument", wasm.build_c(folder / "guest.wasm")],
    }


@pytest.mark.parametrize("name, output", [
    ("stack", "out"), ("symbolize", "out"), ("inspect", "out"), ("dump-syms", "out"),
    ("wasm", "out"), ("report", "p.html"), ("report", "p.folded"), ("report", "p.pb.gz"),
    ("report", "p.json"), ("report", "p.json.gz"),
])
def test_a_full_disk_keeps_the_earlier_file(commands, tmp_path, name, output):
    path = tmp_path / output
    path.write_text("earlier")
    done = run("prlimit", "--fsize=20", UNSPOOL, *commands[name], "-o", path, status=1)
    assert str(path) in done.stderr and "File too large" in done.stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


@pytest.mark.parametrize("name", ["stack", "symbolize", "inspect", "dump-syms", "report"])
def test_a_closed_pipe(commands, name):
    """The signal ends it quietly, as it does other filters. Where it is ignored, an error does."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        killed, failed = (
            subprocess.run([UNSPOOL, *commands[name]], stdout=pipe, stderr=subprocess.PIPE,
                           restore_signals=restores, timeout=60) for restores in (True, False))
    assert killed.returncode == -signal.SIGPIPE
    assert failed.returncode == 1 and b"standard output cannot be written" in failed.stderr


@contextlib.contextmanager
def symbolizer_at_work(program, output):
    """It has mapped the program and opened its output once it has drained a large input."""
    with subprocess.Popen([UNSPOOL, "symbolize", "-e", program, "-o", output], bufsize=0,
                          stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdin.write(b"0x0\n" * 100_000)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_nothing(program, tmp_path, ending):
    with symbolizer_at_work(program, tmp_path / "out") as process:
        process.send_signal(ending)
        assert process.wait(60) == -ending
    assert not list(tmp_path.iterdir())


def test_a_file_that_shrinks_while_it_is_mapped(program, tmp_path):
    copy = shutil.copy(program, tmp_path / "shrinks")
    main = next(line.split()[0] for line in run("nm", copy).stdout.splitlines()
                if line.endswith(" main"))
    assert "main" in unspool("symbolize", "-e", copy, main).stdout
    with symbolizer_at_work(copy, tmp_path / "out") as process:
        os.truncate(copy, 0)
        said = process.communicate(f"0x{main}\n".encode(), timeout=60)[1].decode()
    assert process.returncode == 1 and f"{copy}: the file was cut short" in said
    assert list(tmp_path.iterdir()) == [copy]
