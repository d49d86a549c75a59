"""Cut and damaged binaries never crash or hang their readers."""

import zipfile

import pytest

from support import images
from support.run import run, tool

ROUNDS = 300


def check_survives(path):
    opened, entries = map(int, run(tool("damage_binary"), path, ROUNDS).stdout.split())
    assert ROUNDS / 4 < opened < ROUNDS and entries > ROUNDS


@pytest.mark.parametrize(
    "platform, source, flags",
    [
        ("windows-x86_64", "windows_x64_codes.s", ["-Wl,/debug:symtab,/export:leaf,/build-id"]),
        ("windows-aarch64", "windows_arm64_codes.s", ["-Wl,/export:leaf"]),
        ("android-arm", "ehabi_opcodes.s", []),
        ("macos-x86_64", "frame_shapes.c", ["-fomit-frame-pointer"]),
        ("macos-aarch64", "frame_shapes.c", []),
    ],
)
def test_binaries(tmp_path, platform, source, flags):
    check_survives(images.build(platform, source, tmp_path / "a.exe", *flags))


def test_mingw_x86(tmp_path):
    check_survives(images.build("windows-x86", "exports.c", tmp_path / "a.exe", gcc=True))


def test_a_fat_file(tmp_path):
    thin = images.build("macos-x86_64", "exports.c", tmp_path / "thin")
    run("llvm-lipo-19", "-create", thin, "-output", tmp_path / "fat")
    check_survives(tmp_path / "fat")


def test_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.apk", "w") as archive:
        archive.write(images.build("android-arm", "ehabi_opcodes.s", tmp_path / "a.so"), "a.so")
    check_survives(tmp_path / "a.apk")
