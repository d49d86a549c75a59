"""Compiled code of every platform unwinds exactly at each instruction that it runs."""

import pytest

from support import emulator, images

OMIT = "-fomit-frame-pointer"
KEEP = "-fno-omit-frame-pointer"
SIGN = "-mbranch-protection=pac-ret"
DWARF = "DWARF CFI"
X64 = "Windows x64 unwind codes"
ARM64 = "Windows ARM64 unwind codes"

# The platform, the compiler's flags, and a table that must have been used.
BUILDS = [
    ("linux-x86_64", [OMIT], DWARF),
    ("linux-x86", [OMIT], DWARF),
    ("linux-aarch64", [SIGN], DWARF),
    ("linux-arm", ["-mthumb"], "ARM EHABI"),
    ("linux-arm", ["-marm", KEEP], "ARM EHABI"),
    ("android-arm", ["-mthumb"], "ARM EHABI"),
    ("android-arm", ["-marm", OMIT], "ARM EHABI"),
    ("android-aarch64", [SIGN], DWARF),
    ("macos-x86_64", [KEEP], "compact unwind"),
    ("macos-x86_64", [OMIT], "compact unwind"),
    ("macos-aarch64", [], "compact unwind"),
    ("macos-aarch64", [OMIT], "compact unwind"),
    ("windows-x86_64", [], X64),
    ("windows-x86_64", [KEEP, "-O0"], X64),
    ("windows-x86_64", ["gcc"], X64),
    ("windows-x86", [OMIT], None),
    ("windows-x86", [KEEP], None),
    ("windows-x86", ["gcc"], DWARF),
    ("windows-aarch64", [], ARM64),
    ("windows-aarch64", [KEEP, SIGN], ARM64),
]


@pytest.mark.parametrize(
    "platform, flags, table", BUILDS, ids=[platform + "".join(f) for platform, f, _ in BUILDS]
)
def test_every_instruction(tmp_path, platform, flags, table):
    options = [flag for flag in flags if flag != "gcc"]
    path = images.build(platform, "frame_shapes.c", tmp_path / "shapes.exe", *options,
                        gcc="gcc" in flags)
    pairs = emulator.check_every_instruction(platform, images.load(path))
    assert len(pairs) > 400
    assert table is None or table in {result.get("source") for _, result in pairs}
