"""The symbolize command, and the stand-ins for llvm-symbolizer and addr2line."""

import json
import os
import re
import select
import subprocess

import pytest
from support.run import BUILD, PERF_RECORD, UNSPOOL, build_id_of, compile_program, run, unspool
from support.symbols import as_input, build_inlined, functions_of, symbolize

DROP_IN = BUILD / "drop-in"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_inlined(tmp_path_factory.mktemp("symbolize"), "-no-pie")


@pytest.fixture(scope="module")
def addresses(program):
    return functions_of(program)["second_unit"]


def test_text_has_a_line_for_each_call(program, addresses):
    address, calls = max(zip(addresses, symbolize(program, addresses)), key=lambda a: len(a[1]))
    assert [call.function for call in calls] == ["leaf", "middle", "outer", "second_unit"]
    lines = [f"{address:#x}  {c.function}  {c.file}:{c.line}:{c.column}" for c in calls]
    expected = "  (inlined)\n".join(lines) + "\n0x1  ??\n"
    assert unspool("symbolize", "-e", program, hex(address), "1").stdout == expected


def test_relative_addresses(program, addresses):
    offsets = [address - 0x400000 for address in addresses]
    assert symbolize(program, offsets, "--relative") == symbolize(program, addresses)


@pytest.mark.parametrize("spelling", [
    "{0:x}\n{1:x}", "0X{0:X}\n{1:016X}\n", "\ufeff{0:#x}\r\n\r\n\t{1:#x} \r\n", "{0:x} {1:x}\n\n",
    "{0:x}\r{1:x}\r",
])
def test_addresses_read_the_same_however_they_are_typed(program, addresses, spelling):
    pair = addresses[10], addresses[11]
    clean = unspool("symbolize", "-e", program, *map(hex, pair)).stdout
    assert unspool("symbolize", "-e", program, input=spelling.format(*pair)).stdout == clean


def test_answers_keep_their_order_across_batches(program, addresses):
    many = list(reversed(addresses)) * (140_000 // len(addresses))
    once = unspool("symbolize", "-e", program, input=as_input(reversed(addresses))).stdout
    (program.parent / "many").write_text(as_input(many))
    with open(program.parent / "many") as file:
        output = unspool("symbolize", "-e", program, stdin=file).stdout
    assert output == once * (len(many) // len(addresses))
    one_line = as_input(many).replace("\n", " ")
    assert unspool("symbolize", "-e", program, input=one_line).stdout == output


def test_bad_input_is_named_and_costs_nothing_else(program, addresses):
    done = unspool("symbolize", "-e", program, input=f"1\nmain\n{addresses[0]:x}\n", status=1)
    assert "line 2: 'main' is not a hexadecimal address" in done.stderr
    assert "second_unit" in done.stdout
    done = unspool("symbolize", "-e", program, input="1\n".encode("utf-16"), text=False, status=1)
    assert b"UTF-16" in done.stderr
    assert "'zz'" in unspool("symbolize", "-e", program, "zz", status=2).stderr
    assert "-e" in unspool("symbolize", "1", status=2).stderr
    assert "absent" in unspool("symbolize", "-e", "absent", "1", status=1).stderr


@pytest.mark.parametrize("command, last_line", [
    ([UNSPOOL, "symbolize"], b"0x1  ??\n"),
    ([DROP_IN / "addr2line", "-if"], b"??\n??:0\n"),
    ([DROP_IN / "llvm-symbolizer"], b"??\n??:0:0\n\n"),
])
def test_each_line_is_answered_before_the_next_arrives(program, command, last_line):
    with subprocess.Popen([*command, "-e", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        for piece in (b"0x1\n0", b"x1\n"):
            process.stdin.write(piece)
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.read(1000) == last_line


def without_discriminators(text):
    return re.sub(r" \(discriminator \d+\)", "", text)


@pytest.mark.parametrize("flags", ["", "-f", "-aif", "-Cfips", "--addresses --pretty --functions"])
def test_addr2line_prints_what_gnu_prints(program, addresses, flags):
    text = "".join(f"{address:016x}\n,\n" for address in addresses) + "1\n\nzz\nsecond_unit+4\n"
    ours, theirs = (run(tool, "-e", program, *flags.split(), input=text).stdout
                    for tool in (DROP_IN / "addr2line", "addr2line"))
    assert ours == without_discriminators(theirs)


@pytest.mark.parametrize("flags", [
    "", "-pa", "--no-inlines", "--output-style=GNU -a", "--output-style=GNU --no-inlines",
    "-ps -f=none", "--inlining=false -demangle=false", "--adjust-vma=0x10", "--relative-address",
])
def test_llvm_symbolizer_prints_what_llvm_prints(program, addresses, flags):
    forms = ['{} {:#x}', 'CODE "{}" {}', "FILE:{} {:#x}", "'{}:x86_64' 0{:o}"]
    lines = [forms[at % len(forms)].format(program, at) for at in addresses[16:]]
    text = "\n".join([*lines, f"{program} 0x11", f"{program} zz", ""])
    ours, theirs = (run(tool, *flags.split(), input=text).stdout
                    for tool in (DROP_IN / "llvm-symbolizer", "llvm-symbolizer-19"))
    assert ours == without_discriminators(theirs)


def test_llvm_symbolizers_json_is_a_list_only_for_operands(program, addresses):
    requests = [f"{program} {addresses[0]}", "absent 0x1", f"DATA {program} 0x1",
                f"FRAME {program} 0x1", f"{program} {addresses[1]}"]
    shapes = []
    for tool in (DROP_IN / "llvm-symbolizer", "llvm-symbolizer-19"):
        (listed,) = run(tool, "--output-style=JSON", *requests).stdout.splitlines()
        lines = run(tool, "--output-style=JSON", input="\n".join(requests)).stdout.splitlines()
        assert json.loads(listed) == [json.loads(line) for line in lines]
        shapes.append([(sorted(answer), answer["Address"]) for answer in json.loads(listed)])
    assert shapes[0] == shapes[1]


def test_llvm_symbolizer_answers_other_requests(program):
    sink = int(re.search(r"(\w+) B sink", run("nm", program).stdout)[1], 16)
    text = f"absent 0x1\nDATA {program} {sink + 1}\nFRAME {program} 0x1\n"
    done = run(DROP_IN / "llvm-symbolizer", input=text)
    assert done.stdout == f"??\n??:0:0\n\nsink\n{sink} 4\n??:?\n\n??\n\n"
    assert "absent" in done.stderr
    refusal = run(DROP_IN / "llvm-symbolizer", "--filter-markup", status=2)
    assert "'--filter-markup' is not supported" in refusal.stderr


def test_llvm_symbolizer_finds_a_file_by_build_id(program, addresses, tmp_path):
    identity = build_id_of(program)
    (tmp_path / ".build-id" / identity[:2]).mkdir(parents=True)
    (tmp_path / ".build-id" / identity[:2] / f"{identity[2:]}.debug").symlink_to(program)
    done = run(DROP_IN / "llvm-symbolizer", f"--debug-file-directory={tmp_path}",
               f"BUILDID:{identity} {addresses[0]}")
    assert done.stdout == run("llvm-symbolizer-19", "-e", program, addresses[0]).stdout


@pytest.mark.parametrize("name, expected", [
    ("aarch64-linux-gnu-addr2line", "??:0\n"), ("llvm-addr2line-19", "??:0\n"),
    ("llvm-symbolizer-19", "??\n??:0:0\n\n"),
])
def test_names_with_a_target_or_a_version(program, tmp_path, name, expected):
    (tmp_path / name).symlink_to(UNSPOOL)
    assert run(tmp_path / name, "-e", program, "0x1").stdout == expected


def test_address_sanitizer_report(tmp_path):
    program = compile_program("overflows.c", tmp_path / "program", "-g", "-fsanitize=address",
                              compiler="clang-19")

    def frames(symbolizer):
        environment = os.environ | {"ASAN_SYMBOLIZER_PATH": str(symbolizer)}
        report = run(program, env=environment, status=99).stderr
        return re.findall(r"#(\d+) 0x\w+ (.*)", report)

    ours = frames(DROP_IN / "llvm-symbolizer")
    assert re.fullmatch(r"in item .*/overflows.c:5:12", ours[0][1])
    assert re.fullmatch(r"in sum .*/overflows.c:11:18", ours[1][1])
    assert ours == frames("/usr/bin/llvm-symbolizer-19")


def test_perf_script(tmp_path):
    program = compile_program("spins_inlined.c", tmp_path / "program", "-g")
    environment = os.environ | {"HOME": str(tmp_path)}
    run(*PERF_RECORD, "-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf,1024",
        "-o", "perf.data", program, cwd=tmp_path, env=environment)
    # The wrapper shows that perf did start it.
    wrapper = tmp_path / "bin" / "addr2line"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n: > "{tmp_path}/started"\nexec "{DROP_IN}/addr2line" "$@"\n')
    wrapper.chmod(0o755)

    def own_frames(path):
        script = run("perf", "script", "-i", "perf.data", "-F", "ip,sym,srcline", "--inline",
                     cwd=tmp_path, env=environment | {"PATH": path}).stdout
        return re.findall(r"\w+ (leaf|middle|main)\n +(\S*inlined\.[ch]:\d+)", script)

    ours = own_frames(f"{wrapper.parent}:{os.environ['PATH']}")
    assert (tmp_path / "started").exists()
    assert {name for name, _ in ours} == {"leaf", "middle", "main"}
    assert ours == own_frames(os.environ["PATH"])
