"""Real reports of this machine: the crash handler's, the sanitizers' and backtrace_symbols'."""

import re

import pytest

from support.reports import (build, calls_in, failure_of, frames_for_people, handlers_report,
                             marks_in, module_named, new_folder, read, sanitizer_report)
from support.run import UNSPOOL, run
from support.symbols import symbolize_by_llvm

FAULT = ["peek", "use", "fail", "main"]
ABORT = ["give_up", "fail", "main"]
ASAN = "-fsanitize=address"


def symbols(program):
    return "--symbols", program.kept.parent


@pytest.mark.parametrize("way, reason, marks", [
    ("use", "SIGSEGV / SEGV_MAPERR", FAULT),
    ("abort", "SIGABRT / SI_TKILL", ABORT),
])
def test_handlers_report(way, reason, marks):
    program = build()
    text = handlers_report(program.shipped, way)
    result = read(text, *symbols(program))
    thread = result["crashing_thread"]
    assert marks_in(thread) == marks
    assert result["crash_info"]["type"] == reason
    assert f"Thread {thread['thread_id']} of process {result['pid']}\n" in text
    assert {frame["method"] for frame in thread["frames"]} == {"listed"}
    assert thread["end"] == "root reached"
    assert not module_named(result, "app")["unverified"]
    assert way == "abort" or result["cause"].startswith("null pointer read")

    without_names = read(text[:text.index("Thread ")], *symbols(program))
    assert marks_in(without_names["crashing_thread"]) == marks


def test_handlers_report_of_an_overflowed_stack():
    program = build()
    result = read(handlers_report(program.shipped, "recurse"), *symbols(program),
                  warning="lacks frames 48 to")
    assert result["cause"].startswith("stack overflow")
    assert result["signature"] == "stack overflow in descend"


def test_handlers_report_refuses_another_build():
    text = handlers_report(build().shipped, "use")
    result = read(text, *symbols(build("-DOTHER_BUILD")))
    assert marks_in(result["crashing_thread"]) == []


@pytest.mark.parametrize("strip, namer", [
    ("--strip-all", "/none"), ("--strip-all", UNSPOOL), ("--strip-debug", UNSPOOL),
])
def test_frames_for_people_are_enough(strip, namer):
    """They give paths and offsets, names and offsets, or only the names of functions."""
    program = build(strip=strip)
    text = frames_for_people(handlers_report(program.shipped, "abort", namer))
    result = read(text, *symbols(program))
    assert marks_in(result["crashing_thread"]) == ABORT
    assert module_named(result, "app")["unverified"]


def test_names_of_the_report_stay_without_symbols():
    text = frames_for_people(handlers_report(build().kept, "use", UNSPOOL))
    result = read(text, "--sysroot", new_folder())
    assert marks_in(result["crashing_thread"]) == FAULT
    assert result["crashing_thread"]["frames"][0]["module"] == "app"
    assert result["crashing_thread"]["frames"][0]["module_offset"] is None


def test_windows_report():
    text = ("Crash: EXCEPTION_ACCESS_VIOLATION at 0x10\n\n"
            'Report 2 for "unspool stack": windows x86_64, time 1700000000\n'
            "  at      0: 0x0000000140001530\n  end     no rule\n"
            "  module  0x0000000140000000 size 0x9000 debug-id 00112233445566778899aabbccddeeff2a"
            " code-id 6b36286b9000 path C:\\My Games\\app.exe\n"
            "  debug-file C:\\build\\game.pdb\n  note    version=1.4.2\n")
    result = read(text)
    module = module_named(result, "app.exe")
    assert module["debug_id"] == "00112233445566778899AABBCCDDEEFF2A"
    assert (module["code_id"], module["debug_file"]) == ("6b36286b9000", "game.pdb")
    assert result["system_info"]["os"] == "Windows NT"
    assert result["crashing_thread"]["end"] == "no rule"
    assert result["cause"].startswith("null pointer")
    assert result["annotations"] == {"version": "1.4.2"}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("gcc", ("-no-pie",)), ("clang-19", ()),
])
def test_address_sanitizer(compiler, flags):
    program = build(ASAN, *flags, compiler=compiler)
    text = sanitizer_report(program.shipped, "allocate free use")
    result = read(text, *symbols(program))
    used, freed, allocated = result["threads"]
    assert marks_in(used) == FAULT
    assert freed["thread_name"] == "freed by thread T0 here"
    assert allocated["thread_name"] == "previously allocated by thread T0 here"
    assert marks_in(allocated)[0] == "allocate"
    assert result["crash_info"]["type"] == "AddressSanitizer: heap-use-after-free"
    assert f"heap-use-after-free on address {int(result['crash_info']['address'], 16):#x}" in text
    assert "READ of size 4" in result["cause"]
    assert f"=={result['pid']}==" in text
    assert module_named(result, "app")["unverified"] == ("BuildId" not in text)

    addresses = re.findall(r"/app\+(0x\w+)\)", text[:text.index("\n\n")])[:3]
    answers = symbolize_by_llvm(program.kept, [int(address, 16) for address in addresses])
    expected = [(call.function, call.line) for answer in answers for call in answer]
    assert calls_in(used, "app")[:4] == expected


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("tool, way, reason, stacks", [
    ("address", "use", "SIGSEGV", [FAULT]),
    ("address", "allocate", "LeakSanitizer: detected memory leaks", [["allocate"]]),
    ("undefined", "overflow", "UndefinedBehaviorSanitizer: undefined-behavior",
     [["add", "fail", "main"]]),
    ("thread", "race", "ThreadSanitizer: data race", [["add", "fail"], ["add", "race"], ["fail"]]),
])
def test_sanitizers(compiler, tool, way, reason, stacks):
    """A report that is named already gives the same without any symbols."""
    program = build(f"-fsanitize={tool}", compiler=compiler)
    others = r"reports, of which only one is read|^$"
    results = [
        read(sanitizer_report(program.shipped, way), *symbols(program), warning=others),
        read(sanitizer_report(program.kept, way, "symbolize=1"), "--sysroot", new_folder(),
             warning=others),
    ]
    for result in results:
        assert result["crash_info"]["type"] == reason
        assert len(result["threads"]) == len(stacks)
        for thread, marks in zip(result["threads"], stacks):
            assert marks_in(thread)[:len(marks)] == marks
    assert results[0]["signature"] == results[1]["signature"]


def test_memory_sanitizer():
    program = build("-fsanitize=memory", "-fsanitize-memory-track-origins", compiler="clang-19")
    result = read(sanitizer_report(program.shipped, "allocate use"), *symbols(program))
    assert result["crash_info"]["type"] == "MemorySanitizer: use-of-uninitialized-value"
    assert marks_in(result["crashing_thread"])[-2:] == ["fail", "main"]
    origin = result["threads"][-1]
    assert origin["thread_name"] == "Uninitialized value was created by a heap allocation"
    assert marks_in(origin)[0] == "allocate"


def test_undefined_behaviour_without_a_stack():
    text = failure_of(build("-fsanitize=undefined").shipped, "overflow")
    result = read(text + "b.c:1:2: runtime error: division by zero\n", warning="holds 2 reports")
    assert "signed integer overflow" in result["cause"]
    frame, = result["crashing_thread"]["frames"]
    assert frame["file"].endswith("reported.c") and frame["line"]


def test_a_file_that_does_not_fit_the_frames_is_not_used():
    """GCC's sanitizers print no build IDs."""
    text = sanitizer_report(build(ASAN).shipped, "allocate free use")
    assert "BuildId" not in text
    result = read(text, *symbols(build(ASAN, "-DOTHER_BUILD")))
    assert {name for name, _ in calls_in(result["crashing_thread"], "app")} == {None}
    assert "of another build" in module_named(result, "app")["problem"]


@pytest.mark.parametrize("flags", [(), ("-rdynamic",), ("-no-pie",), ("-static",)])
def test_backtrace_symbols_from_a_handler(flags):
    """Nothing in the text marks the frame that the signal interrupted."""
    program = build(*flags)
    text = failure_of(program.shipped, "handled use")
    result = read(text, "--symbols", program.kept)
    assert marks_in(result["crashing_thread"]) == ["print_stack", *FAULT]
    assert module_named(result, "app")["unverified"]
    as_strings = re.sub(r"(\w)\[", r"\1()[", text).replace(")[", ") [")
    assert read(as_strings, "--symbols", program.kept)["threads"] == result["threads"]


def test_backtrace_symbols_with_only_a_debug_file(tmp_path):
    program = build("-rdynamic")
    run("objcopy", "--only-keep-debug", program.kept, tmp_path / "app.debug")
    text = failure_of(program.shipped, "handled use")
    result = read(text.replace(str(program.shipped), "./app"), "--symbols", tmp_path / "app.debug")
    assert marks_in(result["crashing_thread"]) == ["print_stack", *FAULT]


def test_backtrace_symbols_keeps_its_names():
    text = ("./game(_ZN5World4stepEf+0x1c) [0x55d0c0a0131c]\n./game(main+0x2f) [0x55d0c0a01400]\n"
            "/none/libc.so.6(+0x2724a) [0x7f1c3ae1024a]\n")
    frames = read(text)["crashing_thread"]["frames"]
    assert [frame["function"] for frame in frames] == ["World::step(float)", "main", None]
    assert [frame["module_offset"] and int(frame["module_offset"], 16) for frame in frames] == [
        None, None, 0x27249]


@pytest.mark.parametrize("name, layout", [
    ("main::(lambda at 10:33)::operator()",
     "Crash: SIGABRT\n   0  0x0000000000401000  {name} at /my src/app.cpp:12 in app\n"),
    ("invoke<(lambda at /my src/app.cpp:10:33)>",
     "==1==ERROR: AddressSanitizer: ABRT\n    #0 0x401000 in {name} /my src/app.cpp:12:3\n"),
])
def test_a_closures_place_stays_in_its_name(name, layout):
    frame, = read(layout.format(name=name))["crashing_thread"]["frames"]
    assert (frame["function"], frame["file"], frame["line"]) == (name, "/my src/app.cpp", 12)
