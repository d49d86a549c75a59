"""--help, the man page and bash's completion agree on the commands and their options."""

import re
import shlex

import pytest

from support.run import run


@pytest.fixture(scope="module")
def tool(prefix):
    return prefix / "bin" / "unspool"


@pytest.fixture(scope="module")
def helps(tool):
    commands = re.findall(r"^  ([a-z-]+)  +\w", run(tool, "--help").stdout, re.MULTILINE)
    assert {"record", "report"} <= set(commands)
    return {command: run(tool, command, "--help").stdout for command in commands}


def options_in(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.MULTILINE))


def test_every_command_has_help_with_examples(tool, helps):
    for command, text in helps.items():
        assert "Examples:\n" in text
        assert "--help" in run(tool, command, "--no-such-option", status=2).stderr
    run(tool, status=2)


def test_the_man_page_has_every_option(prefix, helps):
    page = run("mandoc", "-Wwarning", "-Tascii", prefix / "share/man/man1/unspool.1").stdout
    page = re.sub(".\b", "", page)
    sections = dict(re.findall(r"^ {0,3}(\S+)\n((?: {4}.*\n|\n)*)", page, re.MULTILINE))
    for command, text in helps.items():
        described = set(re.findall(r"--[a-z-]+", sections[command] + sections["OPTIONS"]))
        assert options_in(text) <= described, command


def complete(prefix, line):
    words = [str(prefix / "bin" / "unspool"), *line.split(" ")]
    script = f"""source {prefix}/share/bash-completion/completions/unspool
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _unspool {shlex.join([words[0], words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}" """
    return set(run("bash", "-c", script).stdout.split())


def test_completion(prefix, helps):
    assert complete(prefix, "re") == {"record", "report"}
    assert complete(prefix, "wasm i") == {"instrument"}
    assert complete(prefix, "inspect --arch x") == {"x86", "x86_64"}
    assert complete(prefix, "stack ") == complete(prefix, "record -- ls --") == set()
    assert "readelf" in complete(prefix, "record -- readel")
    for command, text in helps.items():
        assert complete(prefix, f"{command} --") == options_in(text) >= {"--symbols", "--help"}
