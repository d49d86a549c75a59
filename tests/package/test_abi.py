"""The shared library keeps the interface that abi/ records, and a break would be noticed."""

import re
import shutil
import sys

import pytest

from support.run import BUILD, ROOT, run


def check(folder, *options, status):
    return run(sys.executable, ROOT / "scripts" / "abi.py", BUILD / "libunspool.so", "--folder",
               folder, *options, status=status).stdout


@pytest.fixture
def record(tmp_path):
    return shutil.copytree(ROOT / "abi", tmp_path / "abi")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.S)
    assert count
    path.write_text(text)


def without_member(name):
    return rf'<data-member[^>]*>\s*<var-decl name="{name}"[^>]*>\s*</data-member>', ""


def test_the_interface_is_kept_and_all_of_it_is_recorded(record):
    check(record, "--record", status=0)
    for name, pattern in (("libunspool.xml", r'<(?:var-decl|elf-symbol) name="\w+'),
                          ("constants.txt", r"\w+")):
        now, recorded = (set(re.findall(pattern, (folder / name).read_text()))
                         for folder in (record, ROOT / "abi"))
        assert now == recorded, "run 'make abi'"


@pytest.mark.parametrize("name, pattern, replacement, words", [
    ("libunspool.xml", r"usp_version\b", "usp_edition", "usp_edition"),
    ("libunspool.xml", r'(<function-decl name="usp_walker_destroy"[^>]*>)\s*<parameter[^>]*>',
     r"\1", "usp_walker_destroy"),
    ("libunspool.xml", *without_member("window_size"), "window_size"),
    ("libunspool.xml", r'layout-offset-in-bits="\d+"(>\s*<var-decl name="frame_capacity")',
     r'layout-offset-in-bits="352"\1', "frame_capacity"),
    ("constants.txt", "USP_FRAME_THUMB 2", "USP_FRAME_THUMB 4", "USP_FRAME_THUMB"),
], ids=["function", "parameter", "new field", "moved field", "flag"])
def test_a_break_is_noticed(record, name, pattern, replacement, words):
    edit(record / name, pattern, replacement)
    assert words in check(record, status=1)


def test_options_may_grow(record):
    from_the_budget_on = r'<data-member[^>]*>\s*<var-decl name="module_budget".*?(</class-decl>)'
    edit(record / "libunspool.xml", from_the_budget_on, r"\1")
    edit(record / "libunspool.xml", r'(name="usp_context_options" size-in-bits=")\d+', r"\g<1>512")
    check(record, status=0)
