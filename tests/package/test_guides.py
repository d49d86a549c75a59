"""The README and the guides do what they show with the installed package, and all links lead
somewhere. support/manual.py has the rules by which a page's commands and output are read."""

import contextlib
import os
import re
import shlex
import shutil

import pytest

from support import manual, wine
from support.hosts import IS_SANITIZED
from support.run import BUILD, ROOT, run
from support.runtimes import needs_readable_node

GUIDES = [ROOT / "README.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# How the pages spell the folder in which their commands ran, and the installation.
SHOWN_FOLDER, SHOWN_PREFIX = "/src/examples", "/usr/local"


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def script_of(commands, results):
    """Keeps `$?` and `$!` as a user's shell would, and stops at the first wrong status. Output goes
    to files, since a job in the background would hold a pipe open."""
    lines = ["ulimit -c 0", "trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT", "last_status=0"]
    for number, command in enumerate(commands):
        result = shlex.quote(str(results / str(number)))
        lines += ["(exit $last_status)",
                  f"{{ {command.text}\n}} >{result}.output 2>&1",
                  "last_status=$?",
                  f"echo $last_status >{result}.status",
                  f"[ $last_status = {command.status} ] || exit 0"]
    return "\n".join(lines)


def check_session(commands, folder, prefix, libraries):
    examples = shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "session.sh").write_text(script_of(commands, folder))
    environment = {
        **os.environ,
        **wine.ENVIRONMENT,
        "PATH": f"{prefix}/bin:/usr/bin:{os.environ['PATH']}",  # the system's Python and node
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
        "PYTHONPATH": str(BUILD / "python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "UNSPOOL_CACHE_DIR": str(folder / "cache" / "unspool"),
    }
    needs_wine = any(re.search(r"(^| )wine ", command.text) for command in commands)
    with wine.running_server() if needs_wine else contextlib.nullcontext():
        # `timeout` ends a hung session together with all that it has started.
        run("timeout", "-k", 5, 100, "bash", folder / "session.sh", cwd=examples, env=environment)

    for number, command in enumerate(commands):
        output = (folder / f"{number}.output").read_text(errors="replace")
        output = output.replace(str(examples), SHOWN_FOLDER).replace(str(prefix), SHOWN_PREFIX)
        status = int((folder / f"{number}.status").read_text())
        said = f"$ {command.text}\n{output}"
        assert status == command.status, f"status {status}, not {command.status}:\n{said}"
        assert not (missing := command.missing_from(output)), f"{missing} not printed:\n{said}"


@for_each([pytest.param(page, marks=needs_readable_node()) if page.name == "languages.md" else page
           for page in GUIDES if manual.session(page.read_text())])
def test_the_commands_print_what_the_page_shows(page, tmp_path, prefix, libraries):
    commands = manual.session(page.read_text())
    if IS_SANITIZED and any(re.search("pkg-config|LD_PRELOAD", each.text) for each in commands):
        pytest.skip("a sanitized library needs its runtime, which the page's programs lack")
    check_session(commands, tmp_path, prefix, libraries)


@pytest.mark.parametrize("shown, complaint", [
    ("$ false\n```", "status 1, not 0"),
    ("$ true\n$ echo $?\n3\n```", "status 0, not 3"),
    ("$ echo Self\nSelf  Total\n```", "'Self Total'] not printed"),
    ("$ echo 9% parser\n80% parse\n```\nBlame `parse`.", "'parse'] not printed"),
], ids=["status", "shown status", "line", "term"])
def test_a_wrong_page_is_caught(shown, complaint, tmp_path, prefix, libraries):
    with pytest.raises(AssertionError, match=complaint):
        check_session(manual.session(f"```console\n{shown}\n"), tmp_path, prefix, libraries)


def calls_of(program, line):
    """The arguments of each use of a program in a line of shell, up to any `--`."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    before_program = r"[;&|(]+|sudo|time|exec|--|\w+=.*"
    calls, arguments, previous = [], [], ";"
    for word in lexer:
        if os.path.basename(word) == program and re.fullmatch(before_program, previous):
            calls.append(arguments := [])
        elif re.fullmatch(r"[;&|()<>]+|--", word):
            arguments = []
        else:
            arguments.append(word)
        previous = word
    return calls


def unknown_words(line, tool):
    """The commands and flags that unspool's help lacks, and the targets that the Makefile lacks."""
    unknown = []
    for arguments in calls_of("unspool", line):
        command = [word for word in arguments[:1] if not word.startswith("-")]
        done = run(tool, *command, "--help", status=None)
        if done.returncode != 0:
            unknown += command
        elif command == ["wasm"]:
            unknown += [word for word in arguments[1:2] if f"wasm {word} " not in done.stdout]
        flags = [word.partition("=")[0] for word in arguments if re.match(r"--?[a-zA-Z]", word)]
        unknown += [flag for flag in flags if flag not in re.findall(r"-[\w-]+", done.stdout)]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for arguments in calls_of("make", line):
        unknown += [word for word in arguments
                    if re.fullmatch(r"[a-z][\w-]*", word) and word not in targets]
    return unknown


@for_each(GUIDES)
def test_the_commands_that_are_not_run_exist(page, prefix):
    text = page.read_text()
    lines = [term for term in manual.quoted(manual.prose(text))
             if term.startswith(("unspool ", "make "))]
    for block in manual.blocks(text):
        assert block.language, f"a block does not say what it holds:\n{block.text}"
        if block.language == "sh":
            lines += block.text.replace("\\\n", " ").splitlines()
    for line in lines:
        assert not unknown_words(line, prefix / "bin" / "unspool"), line


@pytest.mark.parametrize("line, unknown", [
    ("sudo unspool agent --all --every 5 | sort -n", ["--every"]),
    ("unspool record --dur=5 -- make -j8 al PREFIX=/opt  # make it", ["--dur", "al"]),
    ("make && build/unspool profile", ["profile"]),
    ("unspool wasm run app.wasm", ["run"]),
])
def test_a_wrong_command_is_caught(line, unknown, prefix):
    assert unknown_words(line, prefix / "bin" / "unspool") == unknown


def test_links_resolve():
    broken = []
    for page in PAGES:
        for link in manual.links(page.read_text()):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in manual.anchors(target.read_text()):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken, "\n".join(broken)
