"""Small programs with debug files, their ids as other tools read them, and searches for them."""

import os
import re
import shutil
import struct
import uuid
from collections import namedtuple

from support.run import PROGRAMS, build_id_of, run, tool, unspool

SOURCE = PROGRAMS / "findable.c"
Elf = namedtuple("Elf", "binary debug build_id")
Pe = namedtuple("Pe", "binary pdb code_id debug_id")
Library = namedtuple("Library", "binary sym debug_id")
MachO = namedtuple("MachO", "binary bundle")
Request = namedtuple("Request", "role model path debug_name known", defaults=("", "all"))


def build_elf(folder, build, *flags):
    folder.mkdir(parents=True)
    binary, debug = folder / "app", folder / "app.dbg"
    run("gcc", f"-O{build}", "-g", f"-DBUILD={build}", "-nostdlib", "-static", "-Wl,-e,start",
        "-Wl,--build-id", *flags, SOURCE, "-o", binary)
    run("eu-strip", "-f", debug, binary)
    return Elf(binary, debug, build_id_of(binary))


def build_library(folder, build):
    """A stripped libgame.so.1.2.3 whose SONAME is libgame.so.1, and its Breakpad file."""
    folder.mkdir(parents=True)
    binary, sym = folder / "libgame.so.1.2.3", folder / "symbols.txt"
    run("gcc", "-g", f"-DBUILD={build}", "-shared", "-fPIC", "-Wl,--build-id,-soname,libgame.so.1",
        SOURCE, "-o", binary)
    unspool("dump-syms", binary, "-o", sym)
    run("strip", binary)
    return Library(binary, sym, sym.read_text().split()[3])


def build_pe(folder, build, pdb_path="C:\\build\\App.pdb"):
    folder.mkdir(parents=True)
    binary = folder / "App.exe"
    run("clang-19", "--target=x86_64-pc-windows-msvc", "-O2", "-g", "-gcodeview", "-nostdlib",
        f"-DBUILD={build}", "-fuse-ld=lld", SOURCE, "-o", binary,
        f"-Wl,/entry:start,/subsystem:console,/debug,/Brepro,/pdbaltpath:{pdb_path}")
    text = run("llvm-readobj-19", "--file-headers", binary).stdout
    stamp = int(re.search(r"TimeDateStamp: .*\((\w+)\)", text)[1], 16)
    size = int(re.search(r"SizeOfImage: (\d+)", text)[1])
    text = run("llvm-pdbutil-19", "dump", "--summary", folder / "App.pdb").stdout
    guid = re.search(r"GUID: \{(.*)\}", text)[1].replace("-", "")
    age = re.search(r"Age: (\d+)", text)[1]
    return Pe(binary, folder / "App.pdb", f"{stamp:08X}{size:x}", guid + age)


def with_age(pe, age, folder):
    """lld always writes an age of 1. This changes it in the image and both streams of the PDB."""
    guid = uuid.UUID(pe.debug_id[:32]).bytes_le
    old, new = struct.pack("<I", 1), struct.pack("<I", age)
    dbi_header = struct.pack("<iI", -1, 19990903)
    binary, pdb = folder / pe.binary.name, folder / pe.pdb.name
    binary.write_bytes(pe.binary.read_bytes().replace(guid + old, guid + new))
    pdb.write_bytes(pe.pdb.read_bytes().replace(old + guid, new + guid)
                    .replace(dbi_header + old, dbi_header + new))
    assert f"Age: {age}" in run("llvm-pdbutil-19", "dump", "--summary", pdb).stdout
    return Pe(binary, pdb, pe.code_id, f"{pe.debug_id[:32]}{age:X}")


def build_macho(folder, build):
    folder.mkdir(parents=True)
    binary = folder / "App"
    run("clang-19", "--target=arm64-apple-macos11", "-O2", "-g", f"-DBUILD={build}", "-c", SOURCE,
        "-o", folder / "app.o")
    run("ld64.lld-19", "-arch", "arm64", "-platform_version", "macos", "11.0", "11.0", "-e",
        "_start", folder / "app.o", "-o", binary)
    run("dsymutil-19", binary)
    return MachO(binary, folder / "App.dSYM")


def sym_text(pe):
    return (f"MODULE windows x86_64 {pe.debug_id} App.pdb\nINFO CODE_ID {pe.code_id} App.exe\n"
            "PUBLIC 1000 0 from_the_sym_file\n")


def put(source, path):
    """Copies a file or a folder, or writes text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, str):
        path.write_text(source)
    else:
        (shutil.copytree if source.is_dir() else shutil.copy)(source, path)
    return path


def cabinet_of(file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("gcab", "--create", "--zip", "--nopath", path, file)
    return path


def environment(cache, **variables):
    """With a cache of its own, and no proxy."""
    kept = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    return {**kept, "XDG_CACHE_HOME": str(cache), **{k: str(v) for k, v in variables.items()}}


def search(cache, places, *requests, **variables):
    """The answer to each request, and the warnings."""
    lines = "".join(
        f"{r.role}\t{r.known}\t{r.model}\t{r.path}\t{r.debug_name}\n" for r in requests
    )
    done = run(tool("find_files"), *places, input=lines, env=environment(cache, **variables))
    return *done.stdout.splitlines(), done.stderr
