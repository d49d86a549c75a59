"""The text of hot lines, which comes from the folder of --source and from nowhere else."""

import os

import pytest
from support.page import data_in, write_pprof
from support.run import unspool


def quote(tmp_path, *files, line=1):
    """The lines that a page gets of each file, and the warnings."""
    profile = write_pprof(tmp_path / "in.pb", [([f"f {file}:{line}"], 1) for file in files])
    done = unspool("report", "--source", tmp_path / "src", "-o", tmp_path / "out.html", profile)
    data = data_in(tmp_path / "out.html")
    return {data["text"][each["file"]]: each["texts"] for each in data["sources"]}, done.stderr


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "src" / "lib").mkdir(parents=True)
    (tmp_path / "src" / "main.c").write_text("main\n")
    (tmp_path / "src" / "lib" / "util.c").write_text("util\n")
    return tmp_path / "src"


def test_no_path_or_link_leads_out_of_the_folder(folder, tmp_path):
    for outside in (tmp_path / "secret.c", tmp_path / "src2" / "secret.c"):
        outside.parent.mkdir(exist_ok=True)
        outside.write_text("confidential\n")
    (folder / "link.c").symlink_to("../secret.c")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.c")
    for path in ("../secret.c", "lib/../../secret.c", "..\\secret.c", tmp_path / "secret.c",
                 folder / ".." / "secret.c", tmp_path / "src2" / "secret.c", "link.c",
                 folder / "link.c", "up/secret.c", "up/src2/secret.c", "pipe.c", "lib"):
        quoted, warning = quote(tmp_path, path)
        assert quoted == {} and "holds none of the hot lines' files" in warning, path


@pytest.mark.parametrize("main, util", [
    ("main.c", "./lib/util.c"),
    ("/build/game/out/../main.c", "/build/game/lib/util.c"),
    ("C:\\game\\main.c", "C:\\game\\lib\\util.c"),
])
def test_files_are_found_wherever_they_were_built(folder, tmp_path, main, util):
    assert quote(tmp_path, main, util, "/usr/src/other/main.c") == (
        {main: ["main"], util: ["util"]}, "")


def test_without_a_page_the_option_gets_a_warning(folder):
    assert "-o NAME.html" in unspool("report", "--source", folder, "-", input="main 1\n").stderr


def test_links_within_the_folder_are_followed(folder, tmp_path):
    folder.rename(tmp_path / "real")
    folder.symlink_to("real")
    (folder / "alias.c").symlink_to("main.c")
    assert quote(tmp_path, folder / "alias.c")[0] == {str(folder / "alias.c"): ["main"]}


@pytest.mark.parametrize("contents, expected", [
    (b"\xef\xbb\xbfone\r\ntwo\r\n\r\nfour\r\nfive", ["one", "two", "", "four"]),
    (b"caf\xe9\nx" + "é".encode() * 999, ["caf\ufffd", "x" + "é" * 149]),
])
def test_files_as_editors_save_them(folder, tmp_path, contents, expected):
    (folder / "main.c").write_bytes(contents)
    assert quote(tmp_path, "main.c", line=2)[0].get("main.c") == expected


UNUSABLE = {
    "empty": lambda: b"",
    "too short": lambda: b"one\n",
    "binary": lambda: b"one\n\0two\n",
    "UTF-16": lambda: "one\ntwo\n".encode("utf-16"),
    "too large": lambda: b"\n" * ((16 << 20) + 1),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_costs_only_its_own_lines(folder, tmp_path, name):
    (folder / "util.c").write_text("of another\nutil\n")
    (folder / "lib" / "util.c").write_bytes(UNUSABLE[name]())
    quoted, warning = quote(tmp_path, "lib/util.c", line=2)
    assert quoted == {} and "are too short to be the ones that were built" in warning
    (folder / "main.c").write_text("one\ntwo\n")
    assert quote(tmp_path, "lib/util.c", "main.c", line=2) == ({"main.c": ["one", "two"]}, "")


def test_the_largest_file_is_read_to_its_last_line_and_as_one_line(folder, tmp_path):
    size = 16 << 20
    (folder / "main.c").write_bytes(b"\n" * (size - 1) + b"}")
    assert quote(tmp_path, "main.c", line=size)[0] == {"main.c": ["", "", "}"]}
    assert quote(tmp_path, "main.c", line=2**31 - 1)[0] == {}
    (folder / "main.c").write_bytes(b"x" * size)
    assert quote(tmp_path, "main.c")[0] == {"main.c": ["x" * 300]}
