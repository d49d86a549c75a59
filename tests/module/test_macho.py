"""Mach-O files, thin and fat: identity, roles and symbols, against LLVM's tools."""

import re
import shutil

import pytest

from support import images
from support.inspection import addresses, inspect, names_at
from support.run import run, unspool

CPUS = ["x86_64", "aarch64"]
FUNCTIONS = ["exported_leaf", "hidden_leaf", "exported_caller", "start"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("macho")
    return {
        cpu: images.build(f"macos-{cpu}", "exports.c", folder / cpu, "-fvisibility=hidden")
        for cpu in CPUS
    }


def uuid(path):
    listing = run("llvm-dwarfdump-19", "--uuid", path).stdout
    return re.search(r"UUID: (\S+)", listing)[1].replace("-", "")


@pytest.mark.parametrize("cpu", CPUS)
def test_identity_and_names(programs, cpu):
    path = programs[cpu]
    fields = inspect(path)
    assert (fields["Format"], fields["CPU"]) == ("Mach-O", cpu)
    assert (fields["Code id"], fields["Debug id"]) == (uuid(path).lower(), uuid(path) + "0")
    assert names_at(path, *(addresses(path)[f"_{name}"] + 1 for name in FUNCTIONS)) == FUNCTIONS


@pytest.mark.parametrize("cpu", CPUS)
def test_an_export_does_not_name_what_follows_it(programs, tmp_path, cpu):
    starts = [addresses(programs[cpu])[f"_{name}"] for name in FUNCTIONS]
    run("llvm-strip-19", "-x", programs[cpu], "-o", tmp_path / "stripped")
    assert names_at(tmp_path / "stripped", *starts) == ["exported_leaf", "", "exported_caller", ""]


@pytest.mark.parametrize("options", [[], ["-fat64"]])
def test_a_fat_file_gives_the_image_of_each_cpu(programs, tmp_path, options):
    fat = tmp_path / "fat"
    run("llvm-lipo-19", "-create", *options, *programs.values(), "-output", fat)
    for cpu, path in programs.items():
        fields = inspect(fat, "--arch", cpu, hex(addresses(path)["_start"]))
        assert (fields["Code id"], fields["Function"]) == (uuid(path).lower(), "start")
    assert "no image for that CPU" in unspool("inspect", "--arch", "x86", fat, status=1).stderr


def test_a_dsym_is_taken_only_with_the_right_uuid(programs, tmp_path):
    platform = "macos-aarch64"
    images.build(platform, "exports.c", tmp_path / "a.o", "-g", "-c")
    path = images.build(platform, tmp_path / "a.o", tmp_path / "a")
    run("dsymutil-19", path)
    debug = tmp_path / "a.dSYM/Contents/Resources/DWARF/a"
    assert inspect(path)["DWARF file"] == str(debug)
    for holder in (debug, tmp_path / "a.o"):
        assert inspect(holder)["Debug data"] == "__debug_info, __debug_line"
    shutil.copy(programs["x86_64"], path)
    assert f"{debug}: of another build" in unspool("inspect", path).stdout


def test_a_java_class_is_no_fat_file(tmp_path):
    (tmp_path / "A.class").write_bytes(bytes.fromhex("cafebabe00000034") + bytes(100))
    assert "known format" in unspool("inspect", tmp_path / "A.class", status=1).stderr
