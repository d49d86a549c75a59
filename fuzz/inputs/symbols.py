"""Binaries, debug files and names. They have no C library, which keeps them small."""

import lzma
import os
import re
import shutil
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from catalogue import Input
from support import golang, images, pdb
from support.run import PROGRAMS, compile_program, run, unspool
from support.symbols import INLINED_SOURCES, build_inlined, code_addresses

SMALL_ELF = ["-nostdlib", "-Wl,-e,main,--build-id,-z,max-page-size=16,-z,norelro"]
GO = "/usr/bin/go"


def commands_for(addresses: list[int]) -> list[list[Any]]:
    words = [hex(address) for address in addresses]
    return [["symbolize", "-e", "{}", *words], ["inspect", "{}", words[len(words) // 2]],
            ["dump-syms", "{}"]]


def binary(path: Path, format: str, *targets: str) -> Input:
    return Input(path, format, list(targets), commands_for(code_addresses(path, 60)))


def pair(first: Path, companion: Path, target: str) -> Input:
    """Two files in one seed, as binary_driver.h has them."""
    path = first.with_name(f"{first.name}+{companion.name}")
    path.write_bytes(first.read_bytes() + b"\n--companion--\n" + companion.read_bytes())
    return Input(path, "pair", [target])


def build_elf(folder: Path, name: str, command: str) -> Path:
    compiler, *flags = command.split()
    program: Path = build_inlined(folder, *SMALL_ELF, f"-fdebug-prefix-map={folder}=/nonexistent",
                                  *flags, compiler=compiler, name=name)
    return program


def elf_files(folder: Path) -> Iterator[Input]:
    for number, command in enumerate([
        "gcc -gdwarf-2", "gcc -gdwarf-5 -gdwarf64", "gcc -gdwarf-4 -flto", "gcc -gz=zlib",
        "gcc -gz=zlib-gnu", "gcc -Wl,--compress-debug-sections=zstd",
        "clang-19 -gdwarf-5 -ffunction-sections",
        "clang-19 -gdwarf-5 -mllvm -minimize-addr-in-v5=Form",
        "clang-19 --target=powerpc64-linux-gnu -fuse-ld=lld",
        "i686-linux-gnu-gcc -shared -fPIC", "aarch64-linux-gnu-gcc -shared -fPIC",
        "arm-linux-gnueabihf-gcc -shared -fPIC",
    ]):
        yield binary(build_elf(folder, f"program{number}", command), "elf", "elf", "disk_cache")
    for source in ("local_scopes.cpp", "folded.cpp"):
        program = folder / Path(source).stem
        run("g++", "-O1", "-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", "-shared",
            "-fPIC", "-nostdlib", PROGRAMS / source, "-o", program)
        yield binary(program, "elf", "elf", "disk_cache")
    run("gcc", "-O2", "-g", "-ffunction-sections", "-c", INLINED_SOURCES[1],
        "-o", folder / "object.o")
    yield Input(folder / "object.o", "elf", ["elf"], [["symbolize", "-e", "{}", "0", "20", "40"]])

    library = build_elf(folder, "library", "gcc -shared -fPIC -fno-asynchronous-unwind-tables")
    commands = commands_for(code_addresses(library, 60))
    debug, mini, bare = folder / "library.debug", folder / "mini", folder / "bare"
    run("objcopy", "--only-keep-debug", library, debug)
    run("objcopy", "--strip-debug", debug, mini)
    mini.write_bytes(lzma.compress(mini.read_bytes(), preset=0))
    run("llvm-objcopy-19", "--strip-sections", library, bare)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}",
        f"--add-gnu-debuglink={debug}", library)
    for path in (library, debug, bare):
        yield Input(path, "elf", ["elf"], commands)
    yield pair(library, debug, "elf")

    with zipfile.ZipFile(folder / "base.apk", "w") as archive:
        archive.write(bare, "lib/x86_64/libpacked.so", zipfile.ZIP_DEFLATED)
        archive.write(bare, "lib/x86_64/libgame.so")
        archive.writestr("classes.dex", "dex\n")
    yield Input(folder / "base.apk", "apk", ["zip"], [["inspect", "{}!/lib/x86_64/libgame.so"]])


def companion(program: Path, path: Path) -> Iterator[Input]:
    """It moves away, so that only a damaged copy is found."""
    hidden = program.parent / f"{program.name}-companion"
    hidden.mkdir()
    path = path.rename(hidden / path.name)
    yield pair(program, path, "elf")
    addresses = [hex(address) for address in code_addresses(program, 60)]
    yield Input(path, "split-dwarf", [], [
        ["symbolize", "--symbols", "{folder}", "-e", program, *addresses],
        ["dump-syms", "--symbols", "{folder}", program],
    ])


def split_dwarf_files(folder: Path) -> Iterator[Input]:
    program = build_elf(folder, "split", "gcc -gsplit-dwarf")
    yield from companion(program, folder / "split-inlined_second.dwo")
    for version in (4, 5):
        program = build_elf(folder, f"packed{version}",
                            f"clang-19 -gsplit-dwarf -gdwarf-{version} -ffunction-sections")
        parts = sorted(folder.glob(f"{program.name}-*.dwo"))
        run("llvm-dwp-19", *parts, "-o", f"{program}.dwp")
        for part in parts:
            part.unlink()
        yield from companion(program, Path(f"{program}.dwp"))
    for name, flags in (("gnu", []), ("standard", ["--dwarf-5"])):
        program = build_elf(folder, name, "gcc")
        shutil.copy(program, folder / "twin")
        run("dwz", *flags, "-m", f"{name}.dwz", "-M", f"/nonexistent/{name}.dwz", name, "twin",
            cwd=folder)
        yield from companion(program, folder / f"{name}.dwz")


def sym_of(path: Path, addresses: list[int]) -> Input:
    sym = path.with_name(f"{path.name}-dumped.sym")
    unspool("dump-syms", path, "-o", sym)
    return Input(sym, "sym", ["breakpad"], commands_for(addresses))


def rearranged(source: Path, keeps_headers: bool) -> Path:
    """With what only Microsoft's tools write: OMAP tables, imports, and separated code."""
    parts = pdb.Pdb(source)
    parts.import_inlinees()
    if keeps_headers:
        parts.set_extra(pdb.ORIGINAL_SECTIONS, parts.extra(pdb.SECTIONS))
    for table in (pdb.OMAP_TO_SOURCE, pdb.OMAP_FROM_SOURCE):
        parts.set_extra(table, pdb.words([0x1000, 0x1080, 0x1080, 0x1000, 0x1100, 0x1100]))
    unit, at = parts.unit, parts.procedure("shapes::render")
    start, after = pdb.get(unit, at + 32), pdb.get(unit, at + 8) + 4
    piece = struct.pack("<HH6I4H", 30, pdb.S_SEPCODE, 0, 0, 4, 0, start + 8, start, 1, 1, 2,
                        pdb.S_END)
    parts.replace_symbols(unit[4:after] + piece + unit[after:parts.symbols_size])
    path: Path = parts.write(source.with_name(f"moved-{source.name}"), page_size=512)
    return path


def windows_files(folder: Path) -> Iterator[Input]:
    for platform, source, flags in [
        ("windows-x86_64", "windows_x64_codes.s", "-Wl,/debug:symtab,/export:leaf,/build-id"),
        ("windows-aarch64", "windows_arm64_codes.s", "-Wl,/export:leaf"),
    ]:
        yield binary(images.build(platform, source, folder / f"{platform}.exe", flags), "pe", "pe")
    for cpu in ("x86", "x86_64"):
        yield binary(images.build(f"windows-{cpu}", "exports.c", folder / f"mingw-{cpu}.exe", "-g",
                                  gcc=True), "pe", "pe")

    for cpu in ("x86", "x86_64"):
        exe = images.build(f"windows-{cpu}", "pdb_sample.cpp", folder / f"sample-{cpu}.exe", "-g",
                           "-gcolumn-info", "-ffunction-sections", "-fno-unroll-loops",
                           "-Wl,/opt:icf,/opt:noref,/pdbaltpath:%_PDB%")
        base = images.load(exe).address
        offsets = [address - base for address in code_addresses(exe, 60)]
        dense = pdb.Pdb(exe.with_suffix(".pdb")).write(folder / f"dense-{cpu}.pdb", page_size=512)
        yield Input(exe.with_suffix(".pdb"), "pdb", [], commands_for(offsets))
        yield Input(dense, "pdb", ["pdb"], commands_for(offsets))
        yield Input(rearranged(dense, keeps_headers=cpu == "x86"), "pdb", ["pdb"],
                    commands_for(offsets))
        yield pair(exe, dense, "pe")
        yield sym_of(exe if cpu == "x86_64" else dense, offsets)


def macho_files(folder: Path) -> Iterator[Input]:
    for cpu, version in (("x86_64", 4), ("arm64", 5)):
        run("clang-19", f"--target={cpu}-apple-macos11", "-O2", f"-gdwarf-{version}", "-c",
            *INLINED_SOURCES, cwd=folder)
        objects = [source.with_suffix(".o").name for source in INLINED_SOURCES]
        archive, program = folder / f"{cpu}.a", folder / f"macho-{cpu}"
        run("llvm-ar-19", "rcsU", "--format=darwin", archive, *objects, cwd=folder)
        run("ld64.lld-19", "-arch", cpu, "-platform_version", "macos", "11.0", "11.0", "-e",
            "_main", archive, "-oso_prefix", f"{folder}/", "-o", program,
            env=os.environ | {"ZERO_AR_DATE": "0"})
        dsym = folder / f"{cpu}.dwarf"
        run("dsymutil-19", "--flat", program, "-o", dsym, cwd=folder)
        image = binary(program, "macho", "macho")
        yield image
        yield Input(dsym, "macho", ["macho"], image.commands)
        yield pair(program, archive, "macho")
    yield pair(program, dsym, "macho")
    run("llvm-lipo-19", "-create", folder / "macho-x86_64", program, "-output", folder / "fat")
    yield Input(folder / "fat", "macho", ["macho"],
                [[*command, "--arch", "arm64"] for command in image.commands])


def with_first_layout(program: Path) -> Path:
    """Its table gives way to one of Go 1.2, with one function."""
    start = code_addresses(program)[0]
    table = struct.pack("<I4B4QI", 0xFFFFFFFB, 0, 0, 1, 8, 1, start, 44, start + 32, 76)
    table += struct.pack("<Q6I", start, 84, 0, 0, 92, 96, 96) + struct.pack("<2I", 2, 86)
    table += b"f\0a.go\0\0" + bytes([2, 32, 0, 0, 4, 32, 0, 0])
    data = bytearray(program.read_bytes())
    at = data.index(b"\xff\xff\xff\0\0\1\x08") - 1
    data[at:at + len(table)] = table
    path = program.with_name("go-first-layout")
    path.write_bytes(data)
    return path


def go_files(folder: Path) -> Iterator[Input]:
    (folder / "main.go").write_text("package main\n")
    (folder / "packages").write_text("packagefile runtime=runtime.a\n")
    (folder / "conventions").write_text("ref runtime.main ABI0\n")  # as an entry point needs
    for target in ("linux/amd64", "linux/386", "windows/amd64", "darwin/amd64"):
        program = folder / f"go-{target.replace('/', '-')}"
        for step in [
            ["compile", "-p=runtime", "-std", "-symabis=conventions", "-pack", "-o=runtime.a",
             PROGRAMS / "bare_runtime.go"],
            ["compile", "-p=main", "main.go"],
            ["link", "-importcfg=packages", "-E=runtime.main", "-s", "-w", "-o", program, "main.o"],
        ]:
            golang.go(GO, "tool", *step, target=target, cwd=folder)
        yield binary(program, "go", "go")
    yield binary(with_first_layout(folder / "go-linux-amd64"), "go", "go")


def mangled_names(folder: Path) -> Iterator[Input]:
    names = [
        "_ZN30_$LT$$RF$T$u20$as$u20$a..B$GT$6$u3b1$17h0123456789abcdefE.llvm.1", "_f@8", "@f@8",
        "_RINvNtCs123_4core3ptr13drop_in_placeRDNtB4_4ShowEL_EB4_", "_D3foo3barQiFiZv",
        "_Z1fi@@LIB_1.0", "_Z1fi@plt", "___Z1fi_block_invoke",
        "_DTi16_D1m1C1fMxFNaKAyaHiG4lDFiZvPUYiB2ilNhG4fZv",
        "_D1m__T1tTS1m1SVAyaa2_410aVde18P1VHiiA1i1N2VS1m1SS2i7nVai65S_D1m1gFZvX1cZ4__S16__ctorMFZv",
    ]
    for target in ("x86_64-linux-gnu", "x86_64-pc-windows-msvc"):
        run("clang++-19", "-std=c++20", f"--target={target}", "-c", PROGRAMS / "mangled.cpp",
            "-o", folder / "mangled.o")
        names += run("llvm-nm-19", "-j", folder / "mangled.o").stdout.split()
    for number, name in enumerate(names):
        (folder / f"name{number}").write_text(name)
        yield Input(folder / f"name{number}", "name", ["demangle"])
    for number, name in enumerate(run("llvm-cxxfilt-19", *names).stdout.splitlines()):
        (folder / f"readable{number}").write_text(name)
        yield Input(folder / f"readable{number}", "name", ["plain_name"])


def name_lists(folder: Path) -> Iterator[Input]:
    kallsyms = run("nm", "-n", folder / "program0").stdout
    functions = [(int(start, 16), int(size, 16), name) for start, size, name in
                 re.findall(r"(\w+) (\w+) [tT] (.+)", run("nm", "-S", folder / "program0").stdout)]
    jitdump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for start, size, name in functions:
        record = struct.pack("<Q2I4Q", 0, 1, 1, start, start, size, 0) + name.encode() + b"\0"
        jitdump += struct.pack("<2I", 0, 8 + len(record)) + record
    for name, data in {
        "kallsyms": f"100 T _text\n{kallsyms}9000 t probe\t[driver]\n".encode(),
        "perf.map": "".join("{:x} {:x} {}\n".format(*row) for row in functions).encode(),
        "jit.dump": jitdump,
    }.items():
        (folder / name).write_bytes(data)
        yield Input(folder / name, "name-list", ["name_list" if name == "kallsyms" else "jit_log"])
    jit = compile_program("small_jit.c", folder / "small_jit")
    for scene in ("reuse", "unwind"):
        run(jit, "dump", scene, cwd=folder)
    for path in sorted(folder.glob("jit-*.dump")):
        yield Input(path, "name-list", ["jit_log"])


def build(folder: Path) -> Iterator[Input]:
    for part in (elf_files, split_dwarf_files, windows_files, macho_files, go_files, mangled_names,
                 name_lists):
        yield from part(folder)
    for name in ("program1", "program10"):
        yield sym_of(folder / name, code_addresses(folder / name, 60))
