"""The disk cache saves time, and whatever is in its folder it never changes a result."""

import os
import resource
import shutil
import struct
import subprocess
import zlib

import pytest
from support.run import PROGRAMS, UNSPOOL, run, unspool
from support.symbols import as_input, code_addresses

VERSION_AT, CRC_AT, KEY_AT = 16, 20, 24
NOBODY = 65534
NAME = b"templates.cpp"
OTHER_NAME = b"TEMPLATES.CPP"
UNSHARE = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--mount"]


class Subject:
    """A program with enough compressed DWARF to be kept, and the answers that it must give."""

    def __init__(self, path):
        self.path = path
        self.addresses = as_input(code_addresses(path, 100))
        self.expected = self.ask("--no-cache")

    def ask(self, *flags, launcher=(), **options):
        done = run(*launcher, UNSPOOL, "symbolize", "-e", self.path, *flags, input=self.addresses,
                   **options)
        assert not done.stderr
        return done.stdout

    def check(self, *flags, **options):
        assert self.ask(*flags, **options) == self.expected

    def copy_to(self, path):
        return Subject(shutil.copyfile(self.path, path))


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subject")
    run("g++", "-g", "-fno-eliminate-unused-debug-types", PROGRAMS / "templates.cpp", "-o", "plain",
        cwd=folder)
    run("objcopy", "--compress-debug-sections=zlib", "plain", "program", cwd=folder)
    return Subject(folder / "program")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return sorted(cache.glob("*.usp-entry"))


@pytest.fixture
def entry(subject, cache):
    subject.check()
    (made,) = entries(cache)
    return made


def forged(contents):
    """An entry that gives another file name, with the checksum to match."""
    covered = contents[KEY_AT:].replace(NAME, OTHER_NAME)
    return contents[:CRC_AT] + struct.pack("<I", zlib.crc32(covered)) + covered


def test_a_second_run_reads_the_entry(subject, entry):
    before = entry.stat()
    subject.check()
    assert entry.stat().st_ctime_ns == before.st_ctime_ns
    assert before.st_mode & 0o777 == 0o600 and entry.parent.stat().st_mode & 0o777 == 0o700
    entry.write_bytes(forged(entry.read_bytes()))
    assert subject.ask() == subject.expected.replace(NAME.decode(), OTHER_NAME.decode())
    assert NAME.decode() in subject.expected


def overwrite(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def change_a_name_and_keep_the_time(entry):
    before = entry.stat()
    contents = entry.read_bytes()
    overwrite(entry, 0, contents.replace(NAME, OTHER_NAME))
    os.utime(entry, ns=(before.st_atime_ns, before.st_mtime_ns))


def give_another_version(entry):
    entry.write_bytes(forged(entry.read_bytes()))
    overwrite(entry, VERSION_AT, b"\xff")


def let_others_write(entry):
    entry.write_bytes(forged(entry.read_bytes()))
    entry.chmod(0o666)


def give_to_another_user(entry):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    entry.write_bytes(forged(entry.read_bytes()))
    os.chown(entry, NOBODY, NOBODY)


def replace_by_a_pipe(entry):
    entry.unlink()
    os.mkfifo(entry)


FAULTS = {
    "changed": change_a_name_and_keep_the_time,
    "with a damaged header": lambda entry: overwrite(entry, KEY_AT + 64, b"\xff" * 16),
    "cut short": lambda entry: os.truncate(entry, entry.stat().st_size // 2),
    "empty": lambda entry: os.truncate(entry, 0),
    "of another version": give_another_version,
    "open to others": let_others_write,
    "another user's": give_to_another_user,
    "a pipe": replace_by_a_pipe,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_entry_is_ignored_and_made_again(subject, entry, fault):
    sound = entry.read_bytes()
    FAULTS[fault](entry)
    subject.check()
    assert entry.is_file() and entry.read_bytes() == sound
    assert entry.stat().st_uid == os.geteuid() and entry.stat().st_mode & 0o777 == 0o600


def test_a_link_in_place_of_an_entry_is_not_written_through(subject, entry, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("keep")
    entry.unlink()
    entry.symlink_to(precious)
    subject.check()
    assert precious.read_text() == "keep" and not entry.is_symlink()


@pytest.mark.parametrize("contents", [b"", b"\xff" * 56])
def test_a_damaged_seal_costs_only_a_check(subject, entry, contents):
    before = entry.stat()
    seal = entry.with_suffix(".usp-seal")
    seal.write_bytes(contents)
    subject.check()
    assert entry.stat().st_ctime_ns == before.st_ctime_ns and seal.read_bytes() != contents


def test_the_entry_of_another_file_is_not_taken(subject, entry, cache, tmp_path):
    other = subject.copy_to(tmp_path / "other")
    other.check()
    (others,) = set(entries(cache)) - {entry}
    others.write_bytes(forged(entry.read_bytes()))
    other.check()


def test_a_file_that_is_rewritten_under_its_build_id_and_time(subject, tmp_path):
    copy = subject.copy_to(tmp_path / "copy")
    copy.check()
    before = copy.path.stat()
    plain = (subject.path.parent / "plain").read_bytes()
    (tmp_path / "renamed").write_bytes(plain.replace(NAME, OTHER_NAME))
    run("objcopy", "--compress-debug-sections=zlib", tmp_path / "renamed")
    copy.path.write_bytes((tmp_path / "renamed").read_bytes())
    os.utime(copy.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert copy.ask() == subject.expected.replace(NAME.decode(), OTHER_NAME.decode())


def test_the_least_recently_used_entries_go(subject, entry, cache, tmp_path, monkeypatch):
    limit = entry.stat().st_size * 5 // 2
    monkeypatch.setenv("UNSPOOL_CACHE_SIZE", str(limit))
    (cache / "notes.txt").write_bytes(bytes(2 * limit))
    subject.copy_to(tmp_path / "second").check()
    (second,) = set(entries(cache)) - {entry}
    for age, made in ((300, entry), (200, second)):
        os.utime(made.with_suffix(".usp-seal"), (age, age))
    subject.copy_to(tmp_path / "third").check()
    assert len(entries(cache)) == 2 and entry.exists() and not second.exists()
    assert (cache / "notes.txt").exists()


@pytest.mark.parametrize("size, flags", [("0", []), ("100K", []), ("1G", ["--no-cache"])])
def test_nothing_is_written_if_it_is_off_or_too_small(subject, cache, monkeypatch, size, flags):
    monkeypatch.setenv("UNSPOOL_CACHE_SIZE", size)
    subject.check(*flags)
    assert not cache.exists()


def test_nothing_is_read_if_it_is_off(subject, entry, monkeypatch):
    entry.write_bytes(forged(entry.read_bytes()))
    subject.check("--no-cache")
    monkeypatch.setenv("UNSPOOL_CACHE_SIZE", "0")
    subject.check()


def test_a_size_that_is_no_number(subject, cache, monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_SIZE", "lots")
    done = unspool("symbolize", "-e", subject.path, input=subject.addresses)
    assert done.stdout == subject.expected and "UNSPOOL_CACHE_SIZE" in done.stderr
    assert not cache.exists()


def test_the_usual_folder(subject, tmp_path, monkeypatch):
    monkeypatch.delenv("UNSPOOL_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    subject.check()
    assert len(entries(tmp_path / "unspool" / ".indexes")) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write to another user's folder")
def test_root_leaves_nothing_in_another_users_home(subject, tmp_path):
    os.chown(tmp_path, NOBODY, NOBODY)
    subject.check()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mount_options", ["ro", "size=64k"])
def test_a_read_only_or_full_disk(subject, cache, mount_options):
    cache.mkdir()
    script = (f'mount -t tmpfs -o mode=700,{mount_options} none "$UNSPOOL_CACHE_DIR" && "$@" && '
              'ls -A "$UNSPOOL_CACHE_DIR"')
    subject.check(launcher=[*UNSHARE, "sh", "-c", script, "sh"])


def test_a_limit_on_the_size_of_files(subject, cache):
    subject.check(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert not entries(cache)


def test_many_processes_at_once(subject, cache):
    """Those that ask for one address make an entry of their own kind, which has an index too."""
    addresses = subject.addresses.split()
    questions = [addresses, addresses[50:51]] * 6
    command = [UNSPOOL, "symbolize", "-e", subject.path]
    processes = [subprocess.Popen([*command, *asked], stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, text=True) for asked in questions]
    single = run(*command, "--no-cache", addresses[50]).stdout
    assert [process.communicate()[0] for process in processes] == [subject.expected, single] * 6
    assert sorted(path.suffix for path in cache.iterdir()) == [".usp-entry", ".usp-seal"]
    subject.check()
