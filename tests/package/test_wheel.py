"""pip installs a wheel of this build, which then gives the command and a typed package."""

import os
import tarfile

import pytest

from support import stacks
from support.package import FLAGS
from support.python_package import python_environment
from support.run import BUILD, ROOT, run


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("/usr/bin/python3", "-m", "venv", "--without-pip", folder / "venv")
    pip = ["/usr/bin/python3", "-B", "-m", "pip", "--python", folder / "venv/bin/python",
           "--isolated", "--no-cache-dir"]
    run(*pip, "wheel", "--no-index", "--wheel-dir", folder, "--config-settings",
        f"build-dir={BUILD}", ROOT, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"})
    run(*pip, "install", "--no-index", *folder.glob("unspool-*-cp39-abi3-linux_*.whl"))
    return folder / "venv"


def test_the_command_is_the_tool_itself(venv):
    assert (venv / "bin/unspool").read_bytes().startswith(b"\x7fELF")
    version = run(venv / "bin/python", "-c", "import unspool; print(unspool.__version__)",
                  env=python_environment()).stdout
    assert run(venv / "bin/unspool", "--version").stdout == f"unspool {version}"
    assert (venv / "lib/libunspool-crash.so").exists()


def test_a_c_program_links_the_wheels_library(venv, tmp_path):
    run("gcc", *FLAGS, ROOT / "examples/own_trace.c", "-o", tmp_path / "own_trace",
        f"-I{venv}/include", f"-L{venv}/lib", "-lunspool", f"-Wl,-rpath,{venv}/lib")
    assert run(tmp_path / "own_trace").stdout.startswith("Warning from open_cache: ")


def test_the_example_summarises_a_crash(venv, tmp_path):
    core = stacks.crash(stacks.build("crashes.c"), "sort", tmp_path)
    lines = run(venv / "bin/python", ROOT / "examples/crash_summary.py", core,
                env=python_environment()).stdout.splitlines()
    assert lines[0] == f"Signature: {stacks.report(core)['signature']}"
    assert lines[2].startswith("=> fault, line ") and lines[3].startswith("   compare, line ")


def test_a_type_checker_sees_the_types(venv, tmp_path):
    (tmp_path / "user.py").write_text(
        "import unspool\nline: str = unspool.open_snapshot('core').threads[0].frames[0].line\n")
    said = run("/usr/bin/python3", "-m", "mypy", "--strict", "--python-executable",
               venv / "bin/python", "user.py", cwd=tmp_path, status=1).stdout
    assert 'expression has type "int"' in said and "Found 1 error" in said


def test_the_source_archive_can_be_configured(tmp_path):
    name = run("/usr/bin/python3", "-B", "-c",
               f"import build_backend; print(build_backend.build_sdist('{tmp_path}'))",
               cwd=ROOT / "python").stdout.strip()
    with tarfile.open(tmp_path / name) as archive:
        archive.extractall(tmp_path)
    source = tmp_path / name.removesuffix(".tar.gz")
    assert "Name: unspool\n" in (source / "PKG-INFO").read_text()
    run("cmake", "-GNinja", "-S", source, "-B", tmp_path / "build", "-DUNSPOOL_PYTHON=ON")
