"""A .sym file gives the names and the stacks of the binary that it came from."""

import dataclasses
import random
import re

import pytest

from support import dump_syms, emulator, findable, images, stacks
from support.run import compile_program, run, tool, unspool

OMIT = "-fomit-frame-pointer"
PDB = ["-gcodeview", "-Wl,/debug"]
BUILDS = [
    ("linux-x86_64", [OMIT]),
    ("linux-x86", [OMIT]),
    ("linux-aarch64", ["-mbranch-protection=pac-ret"]),
    ("linux-arm", ["-marm"]),
    ("android-arm", ["-mthumb"]),
    ("android-arm", ["-mthumb", "-s"]),
    ("macos-x86_64", [OMIT]),
    ("macos-aarch64", []),
    ("windows-x86_64", PDB),
    ("windows-x86_64", ["gcc"]),
    ("windows-x86", [OMIT, *PDB]),
    ("windows-x86", [OMIT]),
    ("windows-aarch64", PDB),
]


def build(folder, platform, flags):
    options = [flag for flag in flags if flag != "gcc"]
    return images.build(platform, "frame_shapes.c", folder / "shapes.exe", "-g", *options,
                        gcc="gcc" in flags)


def dump(path, *options):
    sym = path.with_name("out.sym")
    unspool("dump-syms", path, "-o", sym, *options)
    return sym


def check_parts(path):
    """One thread with one part writes what many do with the usual parts, and with tiny ones."""
    whole = run(tool("compare_sweeps"), path, 2 ** 62, 1).stdout
    assert unspool("dump-syms", "--jobs", 5, path).stdout == whole
    assert run(tool("compare_sweeps"), path, 7, 9).stdout == whole
    return whole


def check_stacks(platform, image, *files):
    """Both files give the same frames at each instruction that the program runs."""
    states = emulator.trace(platform.split("-")[1], image)
    walks = [
        [[(frame["pc"] - image.address, frame["sp"]) for frame in result["frames"]]
         for result in emulator.walk(platform, [dataclasses.replace(image, path=file)], states)]
        for file in files
    ]
    different = [(a, b) for a, b in zip(*walks, strict=True) if a != b]
    assert len(states) > 400 and not different, (len(different), different[0])


@pytest.mark.parametrize("platform, flags", BUILDS, ids=[p + "".join(f) for p, f in BUILDS])
def test_every_instruction_and_address(tmp_path, platform, flags):
    path = build(tmp_path, platform, flags)
    sym = dump(path)
    assert check_parts(path) == sym.read_text()
    check_stacks(platform, images.load(path), path, sym)
    has_debug_info = "-s" not in flags
    assert ("\nFUNC " in sym.read_text()) == has_debug_info
    if has_debug_info:
        found = dump_syms.check_names(path, sym, *dump_syms.code_range(sym))
        assert any(chain[-1][0] == "start" for chain in found)


def test_inlined_calls_are_the_same_for_any_parts(tmp_path):
    program = compile_program("templates.cpp", tmp_path / "program", "-g", compiler="g++")
    assert "\nINLINE 2 " in check_parts(program)


def test_a_function_that_spans_two_segments(tmp_path):
    (tmp_path / "two.s").write_text('.section .one, "ax"\n.globl both\n.type both, @function\n'
                                    "both: .fill 16, 1, 0x90\n.size both, 32\n"
                                    '.section .two, "ax"\n.fill 15, 1, 0x90\nret\n')
    (tmp_path / "two.ld").write_text("PHDRS { one PT_LOAD; two PT_LOAD; }\n"
                                     "SECTIONS { . = 0x10ff0; .one : { *(.one) } :one\n"
                                     "           .two : { *(.two) } :two }\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-e,both,--build-id=none", "-T", "two.ld", "two.s",
        "-o", "two", cwd=tmp_path)
    assert run("readelf", "-lW", tmp_path / "two").stdout.count("R E") == 2
    records = re.findall(r"^(FUNC|PUBLIC) \w+ (.*)", check_parts(tmp_path / "two"), re.MULTILINE)
    assert records == [("FUNC", "20 0 both")]


def test_a_large_library_is_the_same_for_any_jobs():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    alone = unspool("dump-syms", "--jobs", 1, libc).stdout
    assert run(tool("compare_sweeps"), libc, 1000, 9).stdout == alone
    lines = re.findall(r"^(?:FUNC (?:m )?)?([0-9a-f]+) ", alone, re.MULTILINE)
    assert len(lines) > 50_000 and alone.count("\nSTACK CFI ") > 10_000
    addresses = "\n".join(random.Random(1).choices(lines, k=20_000))
    answers = {unspool("symbolize", "--jobs", jobs, "-e", libc, input=addresses).stdout
               for jobs in (1, 9)}
    assert len(answers) == 1 and answers.pop().count("\n") > 20_000


def test_real_core(tmp_path):
    program = findable.put(stacks.build("crashes.c"), tmp_path / "crashes")
    core = stacks.crash(program, "abort", tmp_path)
    dumped = stacks.report(core)
    for path in (program, re.search(r"=> (\S+/libc\.so\.6)", run("ldd", program).stdout)[1]):
        unspool("dump-syms", "--store", tmp_path / "store", path)
    (tmp_path / "empty").mkdir()
    from_sym = stacks.report("--sysroot", tmp_path / "empty", "--symbols", tmp_path / "store", core)

    def outline(report):
        return [(frame["offset"], frame["line"], frame["trust"])
                for frame in report["crashing_thread"]["frames"] if frame["module"] == "crashes"]

    assert len(outline(dumped)) > 2 and outline(from_sym) == outline(dumped)


def test_lldb_reads_it(tmp_path):
    elf = findable.build_elf(tmp_path / "elf", 1)
    sym = dump(elf.binary)
    elf.debug.unlink()
    commands = ["-o", f"target symbols add {sym}", "-o", "image lookup -v -a 0x401000"]
    shown = run("lldb-19", "-b", "-x", *commands, elf.binary).stdout
    assert re.search(r"Summary: app`add_build at findable\.c:\d+", shown), shown


def test_header_and_store(tmp_path):
    pe, elf = findable.build_pe(tmp_path / "pe", 1), findable.build_elf(tmp_path / "elf", 1)
    unspool("dump-syms", "--store", tmp_path, pe.binary)
    assert (tmp_path / f"App.pdb/{pe.debug_id}/App.sym").read_text().splitlines()[:2] == [
        f"MODULE windows x86_64 {pe.debug_id} App.pdb",
        f"INFO CODE_ID {pe.code_id.upper()} App.exe",
    ]
    raw = bytes.fromhex(elf.build_id)
    guid = raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:16]
    assert unspool("dump-syms", elf.binary).stdout.splitlines()[:2] == [
        f"MODULE Linux x86_64 {guid.hex().upper()}0 app",
        f"INFO CODE_ID {elf.build_id.upper()}",
    ]


def test_bare_debug_files(tmp_path):
    pdb = build(tmp_path, "windows-x86", [OMIT, *PDB]).with_suffix(".pdb")
    image, sym = images.load(pdb.with_suffix(".exe")), dump(pdb)
    dump_syms.check_names(pdb, sym, *dump_syms.code_range(sym))
    assert "STACK WIN 4" in sym.read_text()
    check_stacks("windows-x86", image, pdb, sym)

    done = unspool("dump-syms", findable.build_pe(tmp_path / "x64", 1).pdb)
    assert "add_build" in done.stdout and "no stack rules, since they are in the" in done.stderr
    done = unspool("dump-syms", findable.build_macho(tmp_path / "mac", 1).bundle)
    assert re.match(r"MODULE mac arm64 \w{33} App\n", done.stdout) and "findable.c" in done.stdout


def test_universal_file(tmp_path):
    slices = [images.build(f"macos-{cpu}", "findable.c", tmp_path / cpu)
              for cpu in ("x86_64", "aarch64")]
    run("llvm-lipo-19", "-create", *slices, "-output", tmp_path / "App")
    assert "image was left out" in unspool("dump-syms", tmp_path / "App").stderr
    unspool("dump-syms", "--store", tmp_path / "store", tmp_path / "App")
    cpus = {path.read_text().split()[2] for path in tmp_path.glob("store/App/*/App.sym")}
    assert cpus == {"x86_64", "arm64"}


def test_earlier_output_is_no_input(tmp_path):
    elf = findable.build_elf(tmp_path / "elf", 1)
    elf.debug.unlink()
    first = unspool("dump-syms", elf.binary)
    assert "no debug file was found" in first.stderr
    findable.put(first.stdout + "FUNC 1000 4 0 stale\n", tmp_path / "elf/app.sym")
    assert unspool("dump-syms", elf.binary).stdout == first.stdout
    assert "is not a binary" in unspool("dump-syms", tmp_path / "elf/app.sym", status=1).stderr


@pytest.mark.parametrize("platform", ["linux-x86_64", "android-arm", "windows-x86"])
def test_damaged_input(tmp_path, platform):
    data = build(tmp_path, platform, []).read_bytes()
    chance = random.Random(1)
    for _ in range(25):
        damaged = bytearray(data[:chance.choice([len(data), chance.randrange(len(data))])])
        for _ in range(min(len(damaged), 30)):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        assert unspool("dump-syms", tmp_path / "damaged", status=None).returncode in (0, 1)


@pytest.mark.parametrize("padding", ["1, 0xcc", "1, 0x90", "4, 0x00401f0f"])
def test_padding_gets_no_rules_and_needs_no_analysis(tmp_path, padding):
    (tmp_path / "padded.s").write_text(f".text\nret\n.fill 500000, {padding}\n"
                                       ".globl last\nlast: push %rbx\npop %rbx\nret\n")
    run("gcc", "-shared", "-nostdlib", tmp_path / "padded.s", "-o", tmp_path / "padded.so")
    done = unspool("dump-syms", tmp_path / "padded.so")
    assert "instruction analysis" not in done.stderr
    sizes = [int(size, 16) for size in re.findall(r"STACK CFI INIT \w+ (\w+)", done.stdout)]
    assert sizes[-1] == 3 and sum(sizes) < 100


def test_analysis_is_bounded_for_the_whole_file(tmp_path):
    """From each of these instructions, the analyser searches far and finds nothing."""
    (tmp_path / "slow.s").write_text(".text\n.fill 20000, 2, 0x0b0f\n")  # ud2
    run("gcc", "-shared", "-nostdlib", tmp_path / "slow.s", "-o", tmp_path / "slow.so")
    assert "needs more instruction analysis" in unspool("dump-syms", tmp_path / "slow.so").stderr
