"""`unspool triage`: groups, the ways to write them, and folders that hold anything."""

import calendar
import os
import pty
import re
import shutil
import subprocess
import time

import pytest
from support import failures, made_dump
from support.browser import chromium
from support.failures import SIX_WAYS, groups, symbols_of
from support.run import UNSPOOL, build_id_of, run, unspool

VERSIONS = {"1.0": ("g++", "-O0"), "1.1": ("clang++-19", "-O2")}
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'\x1b[2J"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """dumps/VERSION/WAY/ holds ten dumps, and store/ all that is left of the programs."""
    folder = tmp_path_factory.mktemp("shop")
    for version, build in VERSIONS.items():
        built = failures.build(*build)
        unspool("store", folder / "store", symbols_of(built))
        program = shutil.copy(built, folder)
        for way in list(SIX_WAYS) * 10:
            failures.crash(program, way, folder / "dumps" / version / way,
                           UNSPOOL_CRASH_VERSION=version, UNSPOOL_PROGRAM=shutil.which("false"))
        os.remove(program)
    return folder


def write_dump(path, offset=0x1000, module="app", modified=None):
    """Of a program that has no symbols. It records no time."""
    registers = made_dump.context("amd64", rip=made_dump.CODE + offset, rsp=made_dump.STACK)
    dump = made_dump.one_thread("linux", "amd64", registers, modules=[module])
    dump.set_exception(1, 11, flags=1, context=dump.add(registers))
    path.parent.mkdir(parents=True, exist_ok=True)
    dump.write(path)
    if modified:
        os.utime(path, (modified, modified))
    return path


def test_the_store_alone_gives_six_groups_of_twenty(shop):
    found = groups("--symbols", shop / "store", shop / "dumps")
    failures.check_six_groups(found, SIX_WAYS, VERSIONS)


def test_the_text_shows_causes_versions_and_lines(shop):
    text = unspool("triage", "--symbols", shop / "store", shop / "dumps").stdout
    assert text.startswith("120 inputs in 6 groups\n")
    weigh = next(part for part in text.split("\n\n") if "abort in shop::weigh" in part)
    assert re.search(r"^20 \(16.7%\) .*\n  cause.*grams > 0", weigh)
    assert "  versions  1.0 (10), 1.1 (10)\n" in weigh
    assert re.search(r"\n  > +\d+  shop::.*weigh\(int\) at .*failures.cpp:\d+ in app\n", weigh)
    assert re.search(r"\[the \d frames above repeat\]", text)


def test_one_processor_and_another_order_give_the_same(shop):
    options = "triage", "--json", "--symbols", shop / "store"
    files = sorted((shop / "dumps").rglob("*.dmp"), reverse=True)
    alone = run("taskset", "-c", min(os.sched_getaffinity(0)), UNSPOOL, *options, *files)
    assert alone.stdout == unspool(*options, shop / "dumps").stdout


def test_the_symbols_that_signatures_lack_come_first(shop, tmp_path):
    kept, lost = (failures.build(*build) for build in VERSIONS.values())
    build_id = build_id_of(lost)
    text = unspool("triage", "--symbols", symbols_of(kept), shop / "dumps").stdout
    assert text.split("--symbols:\n")[1].startswith(
        f"  app {build_id}\n      names for 60 stacks, and 60 better signatures\n")


def test_a_dumps_own_time_counts_and_else_the_files(shop, tmp_path):
    recorded = shutil.copy(next((shop / "dumps/1.0/null").iterdir()), tmp_path)
    written = os.stat(next((shop / "dumps/1.0/null").iterdir())).st_mtime
    os.utime(recorded, (1, 1))
    for number, modified in enumerate((1_709_251_199, 951_782_400, 1_000_000_000)):
        write_dump(tmp_path / f"{number}.dmp", modified=modified)
    made, real = groups(tmp_path)
    assert (made["first_time"], made["last_time"]) == ("2000-02-29T00:00:00Z",
                                                       "2024-02-29T23:59:59Z")
    assert made["example"]["input"].endswith("0.dmp")
    shown = calendar.timegm(time.strptime(real["first_time"], "%Y-%m-%dT%H:%M:%SZ"))
    assert abs(shown - written) < 3600


def test_a_build_without_a_version_goes_by_its_identity(tmp_path):
    program = failures.build(*VERSIONS["1.0"])
    failures.crash(program, "null", tmp_path)
    build_id = build_id_of(program)
    assert groups(tmp_path)[0]["versions"] == {build_id: 1}


def test_a_folder_may_hold_anything(tmp_path):
    good = [write_dump(tmp_path / "a.dmp"), write_dump(tmp_path / "deep/er/b")]
    run("gzip", write_dump(tmp_path / "c"))
    good.append(tmp_path / "c.gz")
    rare = write_dump(tmp_path / "0.dmp", offset=0x2000)
    bad = {"empty": b"", "notes.txt": b"hello\n", "cut.dmp": b"MDMP\x93\xa7"}
    for name, contents in bad.items():
        (tmp_path / name).write_bytes(contents)
    os.mkfifo(tmp_path / "fifo")
    for name, target in {"deep/up": "..", "self": "self", "zeros": "/dev/zero"}.items():
        (tmp_path / name).symlink_to(target)

    assert [group["inputs"] for group in groups(tmp_path)] == [sorted(map(str, good)), [str(rare)]]
    listed = unspool("triage", tmp_path).stdout.split("3 files could not be used:\n")[1]
    warnings = unspool("triage", "--json", tmp_path).stderr
    for name in bad:
        assert f"{tmp_path / name}: " in listed and f"{tmp_path / name}: " in warnings


def test_a_named_file_that_cannot_be_used_fails(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    dump = write_dump(tmp_path / "a.dmp")
    done = unspool("triage", "--json", dump, tmp_path / "fifo", tmp_path / "absent", status=1)
    assert done.stdout.count("\n") == 1
    assert "fifo: is not a regular file" in done.stderr and "absent: no such file" in done.stderr


def test_no_input_gives_no_output(tmp_path):
    done = unspool("triage", "-o", tmp_path / "out.html", tmp_path, status=1)
    assert "no crash was found" in done.stderr
    assert not list(tmp_path.iterdir())
    unspool("triage", status=2)
    unspool("triage", "--json", "-o", tmp_path / "out.html", tmp_path, status=2)


def test_progress_is_shown_only_on_a_terminal(tmp_path):
    dump = write_dump(tmp_path / "a.dmp")
    assert unspool("triage", dump).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([UNSPOOL, "triage", dump], stdout=subprocess.DEVNULL, stderr=theirs, check=True,
                   env={**os.environ, "TERM": "xterm"})
    assert os.read(ours, 1).startswith(b"\r")
    assert b"Read 1 of 1 files" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)


def test_names_paths_and_annotations_stay_text(tmp_path):
    folder = tmp_path / "dumps" / MARKUP
    failures.crash(failures.build(*VERSIONS["1.0"]), "null", folder, UNSPOOL_CRASH_VERSION=MARKUP)
    write_dump(folder / "made", module=MARKUP)
    (folder / "bad").write_text("not a dump")
    assert {group["signature"] for group in groups(folder)} > {f"bad access in {MARKUP}+0x1000"}
    assert "\x1b" not in unspool("triage", folder).stdout

    unspool("triage", "-o", tmp_path / "page.html", folder)
    shown = MARKUP.replace("\x1b", "\ufffd")
    with chromium() as browser:
        browser.get((tmp_path / "page.html").as_uri())
        assert not browser.find_elements("css selector", "img, script, link, [src]")
        for part in ".signature", ".shares", ".stack", ".missing", ".refused":
            assert any(shown in found.text for found in browser.find_elements("css selector", part))
        assert browser.get_log("browser") == []
