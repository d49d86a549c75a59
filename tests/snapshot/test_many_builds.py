"""A batch of dumps from many builds keeps their symbols within the budget of memory."""

import struct
import uuid

import pytest

from support import made_dump, minidump as md
from support.findable import put
from support.hosts import IS_SANITIZED
from support.run import UNSPOOL, peak_mb, run, unspool

BUILD_COUNT = 12
FUNCTIONS = "".join(f"FUNC {at:x} 1 0 function_{at}\n{at:x} 1 1 0\n" for at in range(0x10000))


def write_dump(path, guid):
    registers = made_dump.context("amd64", rip=made_dump.CODE + 5, rsp=made_dump.STACK)
    dump = made_dump.one_thread("windows", "amd64", registers, modules=["a.exe"])
    (module,) = dump.entries(md.MODULES, md.MODULE)
    record = dump.add(b"RSDS" + guid.bytes_le + struct.pack("<I", 1) + b"a.pdb\0")
    dump.set_entries(md.MODULES, md.MODULE, [(*module[:4], *record)])
    return dump.write(path)


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """A store, and a dump of each of its builds."""
    folder, dumps = tmp_path_factory.mktemp("batch"), []
    for number in range(1, BUILD_COUNT + 1):
        guid = uuid.UUID(int=number)
        debug_id = f"{guid.hex.upper()}1"
        put(f"MODULE windows x86_64 {debug_id} a.pdb\nFILE 0 build{number}.c\n{FUNCTIONS}",
            folder / f"store/a.pdb/{debug_id}/a.sym")
        dumps.append(write_dump(folder / f"{number}.dmp", guid))
    return folder / "store", dumps


@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer holds on to freed memory")
def test_memory_follows_the_budget(batch):
    store, dumps = batch

    def peak(budget, inputs):
        memory, done = peak_mb("stack", "--symbols", store, "--module-budget", budget, *inputs)
        assert all(f"build{dump.stem}.c" in done.stdout for dump in inputs)
        return memory

    alone = peak("0", dumps[:1])
    assert peak("0", dumps) < alone + 5
    assert peak("12M", dumps) < alone + 5 + 12
    assert peak("1G", dumps) > alone + 5 + 12


@pytest.mark.parametrize("budget, order, openings", [
    ("0", [0, 0, 0], 1), ("0", [0, 1, 0], 2), ("1g", [0, 1, 0], 1),
])
def test_builds_are_reused_within_the_budget(batch, tmp_path, budget, order, openings):
    store, dumps = batch
    run("strace", "-o", tmp_path / "calls", "-e", "trace=openat", UNSPOOL, "stack", "--symbols",
        store, f"--module-budget={budget}", *(dumps[index] for index in order),
        env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (tmp_path / "calls").read_text().count("011/a.sym") == openings


@pytest.mark.parametrize("budget", ["", "-1", "1.5G", "12MB", "M", "9" * 30])
def test_wrong_budget(batch, budget):
    done = unspool("stack", f"--module-budget={budget}", batch[1][0], status=2)
    assert "--module-budget takes a number of bytes" in done.stderr
