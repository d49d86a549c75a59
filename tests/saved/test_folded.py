"""Folded stacks, as other tools write them and as editors save them."""

import gzip

import pytest
from support.run import unspool
from support.saved_profiles import our_shares, stacks_of

CLEAN = "my app;_start;operator new(unsigned long) 12\nmy app;_start;größe 2;step 3 5\n"
STACKS = {("my app", "_start", "operator new(unsigned long)"): 12,
          ("my app", "_start", "größe 2", "step 3"): 5}
FIRST, SECOND = CLEAN.splitlines(keepends=True)

SAVED = {
    "clean": CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "mixed line ends": ("\n" + FIRST.replace("\n", "\r") + SECOND).encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined files with marks": FIRST.encode("utf-8-sig") + SECOND.encode("utf-8-sig"),
    "joined gzip files": gzip.compress(FIRST.encode()) + gzip.compress(SECOND.encode()),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "blank lines": ("\n \n" + CLEAN.replace("\n", "\n\n\t\n")).encode(),
    "blanks at the ends": CLEAN.replace("\n", " \t\n").encode(),
    "indented": ("    " + FIRST + "\t" + SECOND).encode(),
    "no last line end": CLEAN.strip().encode(),
    "tabs and runs of spaces": CLEAN.replace(" 12", "\t12").replace(" 5", "    5").encode(),
    "comments": ("# austin: 3.6\n# interval: 100\n" + CLEAN).encode(),
    "whole numbers with a point": CLEAN.replace("\n", ".0\n").encode(),
    "repeated stacks": (FIRST.replace("12", "4") + SECOND + FIRST.replace("12", "8")).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_alike_however_it_was_saved(name, tmp_path):
    (tmp_path / "stacks.txt").write_bytes(SAVED[name])
    assert stacks_of(tmp_path / "stacks.txt") == STACKS
    assert unspool("report", tmp_path / "stacks.txt").stderr == ""


@pytest.mark.parametrize("text, rows", [
    ("app;main;work 3\napp;main 1\n", {"main", "work"}),
    ("main;_start;main;work 3\nmain;_start 1\n", {"_start", "main", "work"}),
    ("main;work 3\nmain;rest 1\n", {"main", "work", "rest"}),
    ("a;b 3\na 1\n", {"a", "b"}),
    ("<module> (job.py:3);run (job.py:9) 3\n 1\n", {"<module> (job.py:3)", "run (job.py:9)"}),
    ("java/lang/Thread.run;Job.work_[j] 4\n", {"java/lang/Thread.run", "Job.work_[j]"}),
])
def test_the_first_name_is_a_row_only_where_it_is_a_function(text, rows, tmp_path):
    (tmp_path / "in").write_text(text)
    assert our_shares(tmp_path / "in").keys() == rows
    unspool("report", "-o", tmp_path / "out.pb.gz", "-o", tmp_path / "out.html", tmp_path / "in")
    for name in ("in", "out.pb.gz", "out.html"):
        written = unspool("report", "-o", "-", tmp_path / name).stdout
        assert sorted(written.splitlines()) == sorted(text.splitlines())


def test_processes_can_be_filtered():
    for name in ("main", "serve"):
        text = f"web;{name} 3\ndb;{name} 4\n"
        assert stacks_of("--thread", "db", "-", input=text) == {("db", name): 4}


def test_files_of_one_program_are_taken_alike(tmp_path):
    (tmp_path / "first").write_text("run;step 3\nrun 1\n")
    written = unspool("report", "-o", "-", tmp_path / "first", "-", input="run;step 2\n").stdout
    assert sorted(written.splitlines()) == ["run 1", "run;step 5"]


def test_a_process_that_one_file_proves_is_one_in_the_other_too(tmp_path):
    (tmp_path / "unsure").write_text("app;serve;step 3000\napp;serve 1000\n")
    (tmp_path / "sure").write_text("app;serve;step 3000\napp;serve 1000\napp;_start 1\n")
    for inputs in ((tmp_path / "sure", tmp_path / "unsure"),
                   (tmp_path / "unsure", tmp_path / "sure")):
        assert our_shares(*inputs).keys() == {"serve", "step", "_start"}
        done = unspool("diff", "--sort", "total", "--fail-above", 2, "-o", "-", *inputs)
        assert "app;serve;step 3000 3000" in done.stdout.splitlines()


def test_fractions_keep_their_shares():
    assert stacks_of("-", input="p;a 0.25\np;b 1\n") == {("p", "a"): 250, ("p", "b"): 1000}
    assert "three decimals" in unspool("report", "-", input="p;a 0.0004\np;b 0.002\n").stderr


def test_a_line_without_a_count_is_named_and_costs_nothing_else():
    text = FIRST + "\nwarning: 3 samples were dropped\n" + SECOND + "my app;_sta"
    assert stacks_of("-", input=text) == STACKS
    assert "standard input: line 3 and 1 more: " in unspool("report", "-", input=text).stderr


def test_a_comparison_of_two_counts_gets_a_warning():
    assert "two numbers" in unspool("report", "-", input="p;a 1 2\np;b 3 4\n").stderr
