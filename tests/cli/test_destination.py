"""-o, on the commands that otherwise write to standard output."""

import pytest

from support.run import unspool
from support.stacks import build, crash


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Each ends with its input."""
    program = build("crashes.c")
    core = crash(program, "", tmp_path_factory.mktemp("core"))
    return {"stack": ["stack", core], "json": ["stack", "--json", core],
            "symbolize": ["symbolize", "0x1200", "-e", program], "inspect": ["inspect", program]}


@pytest.mark.parametrize("name", ["stack", "json", "symbolize", "inspect"])
def test_a_file_appears_whole_or_not_at_all(name, commands, tmp_path):
    command, path = commands[name], tmp_path / "results"
    unspool(*command[:-1], tmp_path / "absent", "-o", path, status=1)
    assert not list(tmp_path.iterdir())
    assert unspool(*command, "-o", path).stdout == ""
    assert path.read_text() == unspool(*command).stdout != ""
    assert "/dev/full" in unspool(*command, "-o", "/dev/full", status=1).stderr
    assert "cannot be written" in unspool(*command, "-o", path / "below", status=1).stderr
