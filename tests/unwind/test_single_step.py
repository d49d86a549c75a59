"""At every instruction of a real x86_64 program, the unwound stack is the true one."""

import struct
from collections import defaultdict

import pytest
from support.run import PROGRAMS, compile_program, run, tool

OWN_FUNCTIONS = """main with_alloca realigned realigned_with_alloca compare inner_handler
outer_handler fault_handler nested_states frame_by_expression return_address_in_register
after_empty_entry finish""".split()
DEBUG_FRAME = ["-g", "-fno-asynchronous-unwind-tables", "-DDEBUG_FRAME"]


def build(tmp_path, *flags, compiler="gcc"):
    extra = PROGRAMS / "stepped_frames.S"
    return compile_program("stepped.c", tmp_path / "stepped", extra, *flags, compiler=compiler)


def step_through(*command):
    """Returns the steps taken, and for each module and function the methods that left it."""
    lines = [line.split("\t") for line in run(tool("single_step"), *command).stdout.splitlines()]
    assert [line for line in lines if line[0] == "wrong"] == []
    methods = defaultdict(set)
    for _, module, function, _, method in (line for line in lines if line[0] == "visited"):
        methods[module, function.split(".")[0]].add(method)
    assert lines[-1][0] == "total" and lines[-1][2] == "0"
    return int(lines[-1][1]), methods


def assert_tables_were_used(methods):
    """Analysis would get most of these right too, and so hide a table that was not found."""
    found = {name: methods["stepped", name] for name in OWN_FUNCTIONS}
    assert found == {name: {"table"} for name in OWN_FUNCTIONS}


def test_from_the_loaders_first_instruction_to_exit(tmp_path):
    steps, methods = step_through(build(tmp_path, "-Wl,-z,lazy"), "libm.so.6")
    assert steps > 50_000
    assert_tables_were_used(methods)
    modules = {module for module, _ in methods}
    assert {"ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "[vdso]", "?"} <= modules
    functions = {function for _, function in methods}
    assert {"qsort@plt", "__restore_rt", "_dl_fixup", "frame_dummy"} <= functions


@pytest.mark.parametrize(
    "compiler, flags",
    [
        pytest.param("gcc", ["-no-pie"], id="not position independent"),
        pytest.param("gcc", ["-Wl,--no-eh-frame-hdr"], id="no search table"),
        pytest.param("gcc", DEBUG_FRAME, id="debug_frame"),
        pytest.param("gcc", [*DEBUG_FRAME, "-gz"], id="compressed debug_frame"),
        pytest.param("gcc", ["-Wl,-z,max-page-size=0x10000"], id="gaps between segments"),
        pytest.param("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"], id="second PLT"),
        pytest.param("clang-19", ["-fuse-ld=lld"], id="segments share file pages"),
        pytest.param(
            "clang-19",
            ["-fuse-ld=lld", "-Wl,--section-start=.plt=0x900000"],
            id="two executable segments",
        ),
        pytest.param("musl-gcc", ["-static"], id="trampoline without CFI"),
    ],
)
def test_layouts(tmp_path, compiler, flags):
    program = build(tmp_path, "-Wl,-z,now", *flags, compiler=compiler)
    assert_tables_were_used(step_through("--from-entry", program)[1])


def test_debug_frame_in_a_separate_file(tmp_path):
    program = build(tmp_path, "-Wl,-z,now", *DEBUG_FRAME)
    run("objcopy", "--only-keep-debug", program, tmp_path / "stepped.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/stepped.debug", program)
    assert_tables_were_used(step_through("--from-entry", program)[1])


def test_no_section_headers(tmp_path):
    program = build(tmp_path, "-Wl,-z,now", "-rdynamic")
    run("llvm-objcopy-19", "--strip-sections", program)
    methods = step_through("--from-entry", program)[1]
    assert methods["stepped", "frame_by_expression"] == {"table"}


def eh_frame_header(program):
    line = next(line for line in run("readelf", "-lW", program).stdout.splitlines()
                if "GNU_EH_FRAME" in line)
    return int(line.split()[1], 16)


@pytest.mark.parametrize("damage", ["omitted", "empty", "entries point nowhere"])
def test_a_useless_search_table(tmp_path, damage):
    program = build(tmp_path, "-Wl,-z,now")
    data, at = bytearray(program.read_bytes()), eh_frame_header(program)
    if damage == "omitted":
        data[at + 2] = data[at + 3] = 0xFF
    elif damage == "empty":
        struct.pack_into("<I", data, at + 8, 0)
    else:
        for entry in range(struct.unpack_from("<I", data, at + 8)[0]):
            struct.pack_into("<i", data, at + 16 + 8 * entry, 0x7FFFFFF0)
    program.write_bytes(data)
    assert_tables_were_used(step_through("--from-entry", program)[1])
