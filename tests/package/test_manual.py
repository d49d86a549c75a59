"""--help, the man page and the shells' completions agree on the commands and their options."""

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


def complete_in_bash(prefix, line):
    words = [str(prefix / "bin" / "unspool"), *line.split(" ")]
    script = f"""source {prefix}/share/bash-completion/completions/unspool
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _unspool {shlex.join([words[0], words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}" """
    return set(run("bash", "-c", script).stdout.split())


def complete_in_fish(prefix, line):
    script = (f"source {prefix}/share/fish/vendor_completions.d/unspool.fish; "
              f"complete --do-complete '{prefix}/bin/unspool {line}'")
    offers = run("fish", "--no-config", "-c", script, cwd=prefix / "libexec/unspool").stdout
    return {offer.partition("\t")[0] for offer in offers.splitlines()}


def complete_in_zsh(prefix, line):
    """Zsh completes only on a terminal, where this lists the offers and then ends."""
    script = f"""zmodload zsh/zpty
        zpty shell zsh -fi
        zpty -w shell 'fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -u -D
            compadd() {{ local -a found; builtin compadd -O found "$@"; print -l "" OFFER:$^found }}
            finish() {{ _main_complete; print DO""NE }}; zle -C finish complete-word finish
            bindkey ^T finish'
        zpty -w -n shell '{prefix}/bin/unspool {line}'$'\\C-t'
        zpty -r shell said '*DONE*'
        print -r -- $said"""
    said = run("zsh", "-f", "-c", script, cwd=prefix / "libexec/unspool").stdout
    return set(re.findall(r"^OFFER:(\S+)", said, re.MULTILINE))


@pytest.mark.parametrize("complete", [complete_in_fish, complete_in_zsh])
def test_completion_in_other_shells(prefix, helps, complete):
    assert complete(prefix, "rec") == {"record"}
    assert complete(prefix, "inspect --arch x8") == {"x86", "x86_64"}
    assert complete(prefix, "stack addr") == {"addr2line"}
    assert "readelf" in complete(prefix, "record -- readel")
    assert complete(prefix, "stack --") == options_in(helps["stack"])


def test_completion_in_bash(prefix, helps):
    complete = complete_in_bash
    assert complete(prefix, "re") == {"record", "report"}
    assert complete(prefix, "wasm i") == {"instrument"}
    assert complete(prefix, "inspect --arch x") == {"x86", "x86_64"}
    assert complete(prefix, "stack ") == complete(prefix, "record -- ls --") == set()
    assert "readelf" in complete(prefix, "record -- readel")
    for command, text in helps.items():
        assert complete(prefix, f"{command} --") == options_in(text) >= {"--symbols", "--help"}
