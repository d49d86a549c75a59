"""Libraries inside an APK."""

import json
import re
import struct
import subprocess
import zipfile

import pytest

from support import minidump
from support.inspection import addresses, inspect
from support.run import compile_program, run, unspool

MEMBER = "lib/x86_64/libgame.so"
PAGE = 4096


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """lld gives its code an address that differs from its file offset."""
    flags = ["-DAS_LIBRARY", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=sha1"]
    output = tmp_path_factory.mktemp("library") / "built.so"
    return compile_program("maps_archive.c", output, *flags, compiler="clang-19")


@pytest.fixture(scope="module")
def apk(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("apk") / "base.apk"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(library, "lib/x86_64/libpacked.so", zipfile.ZIP_DEFLATED)
        archive.write("/bin/true", "lib/x86_64/libother.so")
        aligned = zipfile.ZipInfo(MEMBER)
        padding = -(archive.fp.tell() + 30 + len(MEMBER) + 4) % PAGE
        aligned.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
        archive.writestr(aligned, library.read_bytes())
        aligned.extra = b""  # as zipalign has it, the directory is not padded
        archive.writestr("classes.dex", "dex\n")
        archive.comment = b"a comment"
    return path


def test_the_member_path_form(library, apk):
    fields = inspect(f"{apk}!/{MEMBER}", hex(addresses(library)["in_archive"]))
    assert (fields["Code id"], fields["Function"]) == (inspect(library)["Code id"], "in_archive")


@pytest.mark.parametrize(
    "suffix, reason",
    [
        ("", "ARCHIVE!/MEMBER"),
        ("!/lib/none.so", "no such member"),
        ("!/lib/x86_64/libpacked.so", "is compressed"),
        ("!/classes.dex", "known format"),
    ],
)
def test_errors_name_the_path_and_the_cause(apk, suffix, reason):
    message = unspool("inspect", f"{apk}{suffix}", status=1).stderr
    assert f"{apk}{suffix}" in message and reason in message


def test_a_process_that_runs_code_from_the_archive(library, apk, tmp_path):
    address = addresses(library)["in_archive"]
    sections = run("readelf", "-SW", library).stdout
    offset = int(re.search(rf"\.text +\w+ +0*{address:x} (\w+)", sections)[1], 16)
    assert offset != address
    offset += apk.read_bytes().index(library.read_bytes())
    command = [compile_program("maps_archive.c", tmp_path / "host"), apk, str(offset)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        report = json.loads(unspool("stack", "--json", "--pid", process.pid).stdout)
    frames = [(frame["module"], frame["function"]) for frame in report["threads"][0]["frames"]]
    assert frames[frames.index(("host", "main")) - 1] == ("libgame.so", "in_archive")


@pytest.mark.parametrize("recorded", ["/data/app/base.apk", "/data/app/base.apk/libgame.so"])
def test_a_minidump_finds_the_library_by_its_build_id(library, apk, tmp_path, recorded):
    base = 0x7000_0000
    context = bytearray(1232)
    struct.pack_into("<I", context, 0x30, 0x10_0003)  # control and integer registers
    struct.pack_into("<Q", context, 0xF8, base + addresses(library)["in_archive"])
    dump = minidump.Minidump()
    dump.set_system("linux", "amd64")
    dump.set_entries(minidump.THREADS, minidump.THREAD, [(1, 0, 0, 0, 0, *dump.add(context))])
    record = dump.add(b"LEpB" + bytes.fromhex(inspect(library)["Code id"]))
    module = (base, 4 * PAGE, 0, dump.add_string(recorded), *record)
    dump.set_entries(minidump.MODULES, minidump.MODULE, [module])
    output = unspool("stack", "--json", "--symbols", apk, dump.write(tmp_path / "a.dmp")).stdout
    frame = json.loads(output)["threads"][0]["frames"][0]
    assert (frame["module"], frame["function"]) == ("libgame.so", "in_archive")
