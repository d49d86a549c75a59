"""WebAssembly guests that Debian cannot build or run: wasmer, current Go, and Pyodide."""

import shutil

import pytest

from support import golang, wasm
from support.run import CACHE, run, tool, unspool

GO_VERSIONS = ["1.21", "1.26"]
PYODIDES = ["0.25.1", "0.29.0", "314.0.8"]  # Python 3.11, 3.13 and 3.14


def conda(prefix, package, program):
    if not (prefix / "bin" / program).exists():
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", package,
            timeout=900)
    return prefix / "bin" / program


def engine(name, *options):
    if name == "node":
        return wasm.NODE
    return [conda(CACHE / "tools" / "wasmer", "wasmer", "wasmer"), "run", *options, "{}", "--"]


@pytest.fixture(scope="module")
def c_guest(tmp_path_factory):
    return wasm.build_c(tmp_path_factory.mktemp("c") / "guest.wasm")


@pytest.fixture(scope="module", params=GO_VERSIONS)
def go_guest(request, tmp_path_factory):
    go = conda(CACHE / f"go-{request.param}", f"go-nocgo={request.param}", "go")
    folder = tmp_path_factory.mktemp("go")
    golang.go(go, "build", "-ldflags=-s", "-o", "guest.wasm", wasm.SOURCES / "guest.go",
              target="wasip1/wasm", cwd=folder)
    return folder / "guest.wasm"


@pytest.fixture(scope="module", params=PYODIDES)
def pyodide(request, tmp_path_factory):
    """The original module, and a command that runs Python in an instrumented copy."""
    original = CACHE / "tools" / f"pyodide-{request.param}"
    if not (original / "python_stdlib.zip").exists():
        original.mkdir(parents=True, exist_ok=True)
        archive = run("npm", "pack", "--silent", f"pyodide@{request.param}", cwd=original).stdout
        run("tar", "xzf", archive.strip(), "--strip-components=1", cwd=original)
    copy = shutil.copytree(original, tmp_path_factory.mktemp("python") / "pyodide")
    module = original / "pyodide.asm.wasm"
    assert unspool("wasm", "instrument", module, "-o", copy / module.name).stderr == ""
    return module, ["node", wasm.SOURCES / "pyodide.js", copy]


def test_c_on_wasmer(c_guest, tmp_path):
    wasmer = engine("wasmer", "--cranelift")
    wasm.check_same_behaviour(wasmer, c_guest, tmp_path, "allocate", "100")
    samples, _ = wasm.record(tmp_path, c_guest, [*wasmer, *wasm.C_SPLIT])
    assert wasm.check_split(samples, "guest.c").names[-4:] == ["main", "split", "heavy", "churn"]
    samples, _ = wasm.record(tmp_path, c_guest, [*wasmer, "allocate", "50"], "--alloc",
                             "--alloc-interval=1")
    wasm.check_c_allocations(samples, 50)


@pytest.mark.parametrize("name", ["node", "wasmer"])
def test_go_time(go_guest, tmp_path, name):
    words = [*engine(name, "--singlepass"), "split", "300"]
    samples, _ = wasm.record(tmp_path, go_guest, words)
    heavy = wasm.check_split(samples, "guest.go", "main.")
    assert heavy.names[0] == "runtime.goexit"
    assert heavy.names[-4:] == ["main.split", "main.heavy", "main.work", "main.churn"]


def test_trap_on_wasmer(c_guest, tmp_path):
    trap = wasm.trap_of(engine("wasmer", "--cranelift"), c_guest, tmp_path)
    assert wasm.stack_of(c_guest, trap)[1][:3] == wasm.trap_calls("guest.c")


def test_go_trap(go_guest, tmp_path):
    _, calls = wasm.stack_of(go_guest, wasm.trap_of(wasm.NODE, go_guest, tmp_path))
    _, crash, main = wasm.trap_calls("guest.go", "main.")
    assert calls[1] == main
    # Go's table places only calls; the load gets the last line of its stretch, here the brace.
    assert calls[0][:2] == crash[:2] and crash[2] <= calls[0][2] <= crash[2] + 1


def test_go_acts_the_same(go_guest, tmp_path):
    wasm.check_same_behaviour(wasm.NODE, go_guest, tmp_path, "grow", "3")


def test_go_system_stack(go_guest, tmp_path):
    samples, _ = wasm.record(tmp_path, go_guest, [*wasm.NODE, "grow", "150"])
    whole = sum(s.values["samples"] for s in samples if "incomplete" not in s.names[0])
    assert whole >= 0.98 * sum(sample.values["samples"] for sample in samples)
    assert any({"main.grow", "runtime.morestack", "runtime.copystack"} <= set(s.names)
               for s in samples)
    assert any({"runtime.goexit", "runtime.systemstack"} <= set(s.names) for s in samples)


def test_go_allocations(go_guest, tmp_path):
    exactly = ["--alloc", "--alloc-interval=1"]
    samples, _ = wasm.record(tmp_path, go_guest, [*wasm.NODE, "allocate", "100"], *exactly)
    assert [wasm.total(samples, c, "main.large") for c in wasm.COLUMNS[:2]] == [100, 300000]
    assert "inuse_space" not in samples[0].values
    assert wasm.total(samples, "alloc_objects", "runtime.schedinit")

    samples, _ = wasm.record(tmp_path, go_guest, [*wasm.NODE, "climb", "300"], *exactly)
    assert wasm.total(samples, "alloc_space", "main.small") == 30000

    samples, _ = wasm.record(tmp_path, go_guest, [*wasm.NODE, "allocate", "10000"], "--alloc")
    assert wasm.total(samples, "alloc_space", "main.large") == pytest.approx(3e7, rel=0.1)


def test_unknown_go_falls_back_to_functions(go_guest, tmp_path):
    module = tmp_path / "future.wasm"
    module.write_bytes(go_guest.read_bytes().replace(b"go1.2", b"go1.9"))
    samples, done = wasm.record(tmp_path, module, [*wasm.NODE, "split", "10"])
    assert "Go 1.9" in done.stderr and wasm.total(samples, "samples", "main.heavy")


def test_go_memory_is_not_trusted(go_guest):
    assert int(run(tool("damage_guest"), go_guest, 5000).stdout) > 4000


def test_python_time(pyodide, tmp_path):
    module, host = pyodide
    words = [*host, "import guest; guest.Größe().split(400)"]
    samples, _ = wasm.record(tmp_path, module, words, status=0)
    assert wasm.check_split(samples, "guest.py").names[-3:] == ["<module>", "Größe.split", "heavy"]


def test_python_allocations(pyodide, tmp_path):
    module, host = pyodide
    samples, _ = wasm.record(tmp_path, module, [*host, "import guest; kept = guest.allocate(200)"],
                             "--alloc", "--alloc-interval=50000", status=0)
    for label, allocated, in_use in (("keeps", 2e7, 2e7), ("drops", 6e7, 0)):
        place = ("allocate", "guest.py", wasm.line_of("guest.py", label))
        found = [sum(sample.values[column] for sample in samples if sample.frames[-1] == place)
                 for column in ("alloc_space", "inuse_space")]
        assert found == pytest.approx([allocated, in_use], rel=0.01)


def test_python_memory_is_not_trusted(pyodide):
    assert int(run(tool("damage_guest"), pyodide[0], 20000).stdout) > 0


def test_unknown_python_falls_back_to_functions(tmp_path):
    module = wasm.build_c(tmp_path / "guest.wasm", "-Dheavy=_PyEval_EvalFrameDefault")
    samples, done = wasm.record(tmp_path, module, [*wasm.NODE, "split", "15"])
    assert "Python of no stated version" in done.stderr
    assert wasm.total(samples, "samples", "_PyEval_EvalFrameDefault")
