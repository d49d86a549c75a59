"""Which name a function gets where DWARF's own is not enough: local scopes, and folded code."""

import re

import pytest
from support.run import BUILD, PROGRAMS, run, unspool
from support.stacks import crash, report
from support.symbols import as_input, functions_of


def crashed_in(folder, *flags, then=None):
    """The functions on the stack of local_scopes.cpp, up to main."""
    folder.mkdir()
    program = folder / "program"
    run("g++", "-g", *flags, PROGRAMS / "local_scopes.cpp", "-o", program, cwd=folder)
    if then:
        run(*then, program)
    frames = report(crash(program, "null", folder))["threads"][0]["frames"]
    names = [call["function"] for frame in frames for call in [*(frame["inlines"] or []), frame]]
    return [name.removesuffix("()") for name in names[:names.index("main")]]


@pytest.fixture(scope="module")
def mangled_scopes(tmp_path_factory):
    """With nothing inlined, each function has a mangled symbol."""
    return crashed_in(tmp_path_factory.mktemp("scopes") / "plain", "-O0",
                      "-Dalways_inline=noinline")


@pytest.mark.parametrize("flags, then", [
    ("-O2", None),
    ("-O2 -gdwarf-4 -fdebug-types-section", None),
    ("-O2 -gsplit-dwarf", None),
    ("-O2 -flto", None),
    ("-O2", ["dwz"]),
])
def test_inlined_functions_keep_their_scopes(tmp_path, mangled_scopes, flags, then):
    names = crashed_in(tmp_path / "inlined", *flags.split(), then=then)
    assert names[:4] == mangled_scopes[:4]
    assert names[0] == "outer::(anonymous namespace)::Parser::run"
    source = (PROGRAMS / "local_scopes.cpp").read_text()
    line = source[:source.index("auto lambda")].count("\n") + 1
    assert names[4] == "outer::work::Local::run"
    assert re.fullmatch(rf"outer::work::\(lambda at {line}:\d+\)::operator", names[5])
    assert names[6:] == ["outer::work"]


def function_around(line):
    """The function of folded.cpp whose text has the line."""
    text = "\n".join((PROGRAMS / "folded.cpp").read_text().splitlines()[:line])
    return re.findall(r"(\w+)\(\) {$", text, re.M)[-1]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("linker", ["lld", "gold"])
@pytest.mark.parametrize("parts", [(1, 2), (2, 1)])
def test_folded_function_has_its_own_lines(tmp_path, compiler, linker, parts):
    for part in parts:
        run(compiler, "-O1", "-g", "-ffunction-sections", f"-DPART={part}", "-c",
            PROGRAMS / "folded.cpp", "-o", f"{part}.o", cwd=tmp_path)
    program = tmp_path / "program"
    run("gcc", f"-fuse-ld={linker}", "-Wl,--icf=all", *(f"{part}.o" for part in parts),
        "-o", program, cwd=tmp_path)
    code = functions_of(program)
    assert code["first"] == code["second"] and code["third"] == code["fourth"]

    # gold leaves Clang's static functions apart.
    static = [] if (compiler, linker) == ("clang++-19", "gold") else code["_ZL5fifthv"]
    folded = as_input([*code["first"], *code["third"], *static])
    ours = unspool("symbolize", "-e", program, input=folded).stdout
    answers = re.findall(r"  (\w+)\S*  .*:(\d+):\d+  \(folded\)$", ours, re.M)
    as_addr2line = run(BUILD / "drop-in" / "addr2line", "-Cfe", program, input=folded).stdout
    answers += re.findall(r"^(\w+).*\n.*:(\d+)$", as_addr2line, re.M)
    assert len(answers) == 2 * len(folded.split())
    assert [name for name, _ in answers] == [function_around(int(line)) for _, line in answers]

    assert "folded)" not in unspool("symbolize", "-e", program, hex(code["alias"][0])).stdout


@pytest.mark.parametrize("names", [("a", "longer"), ("longer", "a")])
def test_function_that_gcc_has_merged_keeps_its_source_name(tmp_path, names):
    lines = [f'[[gnu::noinline]] static void {name}() {{ asm volatile("nop"); }}' for name in names]
    (tmp_path / "a.cpp").write_text("\n".join([*lines, "int main() { a(); longer(); }"]))
    run("g++", "-O2", "-g", "a.cpp", "-o", "program", cwd=tmp_path)
    code = functions_of(tmp_path / "program")
    assert code["_ZL1av"] == code["_ZL6longerv"]
    name, place = run(BUILD / "drop-in" / "addr2line", "-Cfe", tmp_path / "program",
                      hex(code["_ZL1av"][0])).stdout.split()
    assert name == names[int(place.split(":")[-1]) - 1] + "()"
