"""`record` names samples while the command runs. The profile must still be that of the files as
they are at the end."""

import shutil

import pytest
from support.profiles import needs_perf_events, read_folded, samples_in, summarised_count
from support.run import compile_program, run, unspool

pytestmark = needs_perf_events

# What happens before the program runs and after it, and the name that its hot function then has.
CHANGES = {
    "nothing": ("cp first app.debug", "true", "heavy"),
    "the debug file comes": ("true", "cp first app.debug", "heavy"),
    "it comes in a new subfolder": ("true", "install -D first symbols/a/b/app.debug", "heavy"),
    "it goes": ("cp first app.debug", "rm app.debug", None),
    "it is overwritten": ("cp first app.debug", "cat second > app.debug", "renamed"),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A stripped program, and two debug files for it that name a function differently."""
    folder = tmp_path_factory.mktemp("files")
    program = compile_program("profiled.c", folder / "app", "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", program, folder / "first")
    run("objcopy", "--redefine-sym=heavy=renamed", folder / "first", folder / "second")
    run("strip", program)
    (folder / "symbols").mkdir()
    return folder


@pytest.mark.parametrize("change", CHANGES)
def test_the_files_at_the_end_give_the_names(files, tmp_path, change):
    before, after, name = CHANGES[change]
    folder = shutil.copytree(files, tmp_path / "files")
    done = unspool("record", "--jobs", "8", "--symbols", "symbols", "-o", "out.folded", "--",
                   "sh", "-ec", f"{before}; ./app split; {after}", cwd=folder)
    stacks = read_folded(folder / "out.folded")
    assert stacks.total() == summarised_count(done.stderr)
    assert samples_in(stacks, "app") > 0
    assert {each for each in ("heavy", "renamed") if samples_in(stacks, each)} == {name} - {None}
