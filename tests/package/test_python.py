"""The Python package, against the tool, gdb and the linker's own records."""

import re
import subprocess
import sys

import pytest

from support import findable, reports, stacks
from support.python_package import evaluate
from support.run import build_id_of, run, unspool
from support.symbol_server import serving
from support.symbols import build_inlined, code_addresses, functions_of, symbolize_by_llvm


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return stacks.crash(stacks.build("crashes.c"), "sort thread", tmp_path_factory.mktemp("core"))


def test_a_core_has_the_tools_threads_frames_and_findings(core):
    expected = stacks.report(core)
    found = evaluate("""
        with unspool.open_snapshot(paths[0]) as dump:
            result = dict(
                facts=[dump.os, dump.cpu, dump.pid, dump.crash.reason, dump.crash.address],
                findings=[dump.signature, dump.cause, dump.crashed_thread.id, dump.warnings],
                modules=[[module.name, module.code_id, module.debug_id, module.load_address]
                         for module in dump.modules],
                json=json.loads(dump.to_json()), text=dump.to_text())
            threads = dump.threads
        assert len(set(threads[0].frames)) == len(threads[0].frames)
        result["threads"] = [[thread.id, thread.end, [frame._asdict() for frame in thread.frames]]
                             for thread in threads]
    """, core)
    assert found["json"] == expected and found["text"] == unspool("stack", core).stdout
    assert found["facts"] == ["linux", "x86_64", expected["pid"], "SIGSEGV / SEGV_MAPERR", 16]
    assert found["findings"] == [expected["signature"], expected["cause"],
                                 expected["crashing_thread"]["thread_id"], []]
    assert sorted(found["modules"]) == sorted(
        [module["filename"], module["code_id"], module["debug_id"], int(module["base_addr"], 16)]
        for module in expected["modules"])
    for (number, end, calls), thread in zip(found["threads"], expected["threads"], strict=True):
        assert (number, end) == (thread["thread_id"], thread["end"])
        for call in calls:  # the JSON gives the address of a call, which is before its return
            call["pc"] -= call["frame_index"] > 0
            call["offset"] -= call["frame_index"] > 0
        assert [[call[key] for key in ("function", "line", "pc", "offset", "method", "is_inlined")]
                for call in calls] == [
            [call["function"], call["line"] or 0, int(frame["offset"], 16),
             int(frame["module_offset"], 16), frame["method"], call is not frame]
            for frame in thread["frames"] for call in (frame["inlines"] or []) + [frame]]
    assert [call["function"] for _, _, calls in found["threads"] for call in calls
            if call["is_blamed"]] == ["fault"]


def test_each_frames_registers_are_those_that_gdb_restores(tmp_path):
    """Without debug data, gdb adds no frames for inlined calls and tail calls."""
    program = stacks.build("crashes.c", "x86_64", "-g0")
    core = stacks.crash(program, "sort", tmp_path)
    frames = evaluate("""
        thread = unspool.open_snapshot(paths[0], registers=True).crashed_thread
        result = [frame.registers for frame in thread.frames if not frame.is_inlined]
    """, core)
    preserved = ["rip", "rsp", "rbx", "rbp", "r12", "r13", "r14", "r15"]
    show = f'frame apply all -q printf "frame{" %lx" * 8}\\n", ${", $".join(preserved)}'
    shown = run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory /absent", "-ex",
                "set backtrace past-main", "-ex", show, program, core).stdout
    expected = [dict(zip(preserved, (int(word, 16) for word in line.split())))
                for line in re.findall(r"^frame (.*)", shown, re.MULTILINE)]
    assert len(expected) > 6 and frames[1:] == expected[1:]
    assert frames[0].items() > expected[0].items() and "rax" in frames[0]


def test_a_process_has_its_python_frames():
    waiter = "def wait():\n    print(flush=True)\n    input()\nwait()"
    with subprocess.Popen([sys.executable, "-c", waiter], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        calls, text = evaluate("""
            thread, = unspool.capture(int(paths[0])).threads
            result = [[frame.function, frame.line, frame.pc] for frame in thread.frames
                      if frame.language == "Python"], str(thread)
        """, process.pid)
        process.communicate(b"\n")
    assert calls == [["wait", 3, None], ["<module>", 4, None]]
    assert re.search(r"Python  wait at <string>:3\n", text)


def test_what_a_report_does_not_say_is_none(tmp_path):
    app = reports.phone("android-aarch64")
    (tmp_path / "tombstone").write_text(reports.tombstone(app))
    calls, addresses = evaluate("""
        dump = unspool.open_snapshot(paths[0], paths[1])
        result = ([[frame.function, frame.line, frame.pc, frame.sp]
                   for frame in dump.crashed_thread.frames],
                  [module.load_address for module in dump.modules])
    """, tmp_path / "tombstone", app.binary.parent)
    assert calls[:4] == [[function, line, None, None] for function, line in app.expected]
    assert set(addresses) == {None}


def test_symbolizing_agrees_with_llvm(tmp_path):
    program = build_inlined(tmp_path, "-no-pie")
    addresses = code_addresses(program)
    own, relative, unknown = evaluate("""
        module = unspool.open_module(paths[0])
        addresses = [int(word) for word in paths[1:]]
        result = (module.symbolize(iter(addresses)),
                  module.symbolize([at - module.link_base for at in addresses], relative=True),
                  module.symbolize([0, 2**64 - 1]) + module.symbolize([]))
        import pickle
        copy = pickle.loads(pickle.dumps(result[0]))
        assert copy == result[0] == eval(repr(copy), vars(unspool)) and copy[0] != copy[-1]
        assert set(copy) == set(result[0])
        result = [[[[call.function, call.file, call.line, call.column, call.is_inlined]
                    for call in calls] for calls in answers] for answers in result]
    """, program, *addresses)
    resolved = [(calls, theirs) for calls, theirs in zip(own, symbolize_by_llvm(program, addresses))
                if theirs[0].line]
    assert any(len(calls) >= 3 for calls, _ in resolved)
    for calls, theirs in resolved:
        assert [tuple(call[:4]) for call in calls] == theirs
        assert [call[4] for call in calls] == [True] * (len(calls) - 1) + [False]
    assert relative == own and unknown == [[], []]


def find(folder, name, offset, **identity):
    return evaluate("""
        module = unspool.Context(paths[0]).find_module(paths[1], **json.loads(paths[2]))
        calls, = module.symbolize([int(paths[3])], relative=True)
        result = dict(function=calls[-1].function if calls else None, debug=module.debug_path,
                      ids=[module.code_id, module.debug_id], problems=module.problems)
    """, folder, name, repr(identity).replace("'", '"'), offset)


def test_an_elf_module_is_found_by_its_build_id_and_no_other_build_is(tmp_path):
    app, other = (findable.build_elf(tmp_path / str(build), build) for build in (1, 2))
    offset = functions_of(app.debug)["start"][0] - 0x400000
    found = find(tmp_path, "/opt/app", offset, code_id=app.build_id.upper())
    assert (found["function"], found["debug"]) == ("start", str(app.debug))
    assert found["ids"][0] == app.build_id and not found["problems"]
    missed = find(other.binary.parent, "/opt/app", offset, code_id=app.build_id)
    assert (missed["function"], missed["debug"]) == (None, None)
    assert app.build_id in missed["problems"][0] and other.build_id in missed["problems"][0]


@pytest.mark.parametrize("wanted", ["binary_path", "link_base", "debug_path"])
def test_a_debug_file_is_downloaded_only_when_it_is_wanted(tmp_path, monkeypatch, wanted):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    app = findable.build_elf(tmp_path / "build", 1)
    request = f"/buildid/{app.build_id}/debuginfo"
    with serving() as server:
        server.replies[request] = app.debug.read_bytes()
        app.debug.unlink()
        assert evaluate("result = getattr(unspool.open_module(paths[0], paths[1]), paths[2])",
                        app.binary, server.url, wanted)
    assert (request in server.asked) == (wanted == "debug_path")


def test_a_context_reads_a_split_unit_again_when_it_is_overwritten(tmp_path):
    source = """static inline void before(void) { __builtin_trap(); }
                int main(int count, char **_) { if (count > 1) before(); }"""
    run("gcc", "-O1", "-g", "-gsplit-dwarf", "-x", "c", "-", "-o", "app", input=source,
        cwd=tmp_path)
    core = stacks.crash(tmp_path / "app", "crash", tmp_path)
    assert evaluate("""
        import pathlib
        context, unit = unspool.Context(), pathlib.Path(paths[1])
        result = [context.open_snapshot(paths[0]).threads[0].frames[0].function]
        unit.write_bytes(unit.read_bytes().replace(b"before", b"latest"))
        result.append(context.open_snapshot(paths[0]).threads[0].frames[0].function)
        unit.write_bytes(b"")
        result.append(context.open_snapshot(paths[0]).threads[0].frames[0].function)
    """, core, next(tmp_path.glob("*.dwo"))) == ["before", "latest", "main"]


def test_a_context_forgets_that_descriptors_had_run_out(core):
    starved, later, expected = evaluate("""
        import resource
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        context = unspool.Context()
        dump = context.open_snapshot(paths[0])
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        result = [str(dump.crashed_thread)]
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        result += [str(each.open_snapshot(paths[0]).crashed_thread)
                   for each in (context, unspool.Context())]
    """, core)
    assert starved != later == expected


def test_a_problem_is_listed_once(tmp_path):
    program = build_inlined(tmp_path, "-Wl,--build-id")
    problems = find(tmp_path, program.name, 0, code_id="ab" * 20)["problems"]
    assert len(problems) == 1 and build_id_of(program) in problems[0]


@pytest.mark.parametrize("system, cpu", [(77, 0), (0, 77), (-1, 0)])
def test_an_unknown_system_or_cpu_is_refused(system, cpu):
    assert evaluate("""
        try:
            result = repr(unspool._native.module_from_identity(
                unspool.Context()._capsule, b"app", *map(int, paths), "ab" * 20, None, None))
        except unspool.Error as error:
            result = error.kind
    """, system, cpu) == "argument"


def test_windows_and_macos_modules_are_found_by_their_ids(tmp_path):
    pe = findable.build_pe(tmp_path / "pe", 1)
    by_code = find(tmp_path, "C:/App.exe", 0x1000, system="windows", code_id=pe.code_id)
    dashed = "-".join(re.fullmatch(r"(.{8})(.{4})(.{4})(.{4})(.{12})(.+)", pe.debug_id).groups())
    by_debug = find(tmp_path, "Absent.exe", 0x1000, debug_id=dashed.lower(), debug_name="App.pdb")
    assert by_code["debug"] == by_debug["debug"] == str(pe.pdb)
    assert by_code["function"] and by_code["function"] == by_debug["function"]
    assert by_debug["ids"] == [None, pe.debug_id]

    macho = findable.build_macho(tmp_path / "macho", 1)
    uuid = run("llvm-dwarfdump-19", "--uuid", macho.binary).stdout.split()[1]
    found = find(tmp_path, "App", 0, system="macos", code_id=uuid)
    assert found["debug"].startswith(str(macho.bundle))
    assert found["ids"][1] == uuid.replace("-", "") + "0"
    assert evaluate("result = unspool.open_module(paths[0]).debug_path",
                    macho.bundle) == found["debug"]


def test_triage(core, tmp_path):
    (tmp_path / "notes").write_text("no crash")
    groups, warnings = evaluate("result = unspool.Context().triage(paths)", core,
                                tmp_path / "notes")
    assert groups == [[stacks.report(core)["signature"], [str(core)]]]
    assert len(warnings) == 1 and str(tmp_path / "notes") in warnings[0]


def test_failures_are_exceptions_with_the_librarys_message(core, tmp_path):
    (tmp_path / "junk").write_text("junk")
    failures = evaluate("""
        import pickle
        context, module = unspool.Context(), unspool.open_module(sys.executable)
        result = []
        for attempt in [
            lambda: unspool.open_snapshot(paths[0] + "/absent"),
            lambda: unspool.open_snapshot(paths[0] + "/junk"),
            lambda: unspool.open_module(paths[0] + "/junk"),
            lambda: unspool.Context(paths[0] + "/absent"),
            lambda: context.find_module("app", code_id="xyz"),
            lambda: context.find_module("app", code_id="ab" * 65),
            lambda: context.find_module("app", debug_id="1234"),
            lambda: context.find_module("app"),
            lambda: context.capture(2**31 - 1),
            lambda: context.capture(__import__("os").getpid()),
            lambda: context.capture(0),
            lambda: context.open_module("app", cpu="z80"),
            lambda: context.open_snapshot("a\\0b"),
            lambda: module.symbolize([-1]),
            lambda: module.symbolize(["0x10"]),
            lambda: unspool.Module(context._capsule),
        ]:
            try:
                attempt()
            except Exception as error:
                error = pickle.loads(pickle.dumps(error))
                result.append([getattr(error, "kind", type(error).__name__), str(error)])
    """, tmp_path)
    assert [kind for kind, _ in failures] == [
        "missing", "unsupported", "unsupported", "missing", *["argument"] * 4, "missing",
        "argument", *["ValueError"] * 3, "OverflowError", "TypeError", "ValueError"]
    for (_, message), name in zip(failures, ["absent", "junk"]):
        assert f"unspool: {message}\n" == unspool("stack", tmp_path / name, status=1).stderr


def test_objects_may_be_closed_or_dropped_in_any_order(core):
    """What is still open must go on working, and what is closed must say so."""
    assert evaluate("""
        import gc, itertools
        uses = dict(context=lambda context: context.open_module(paths[1]).name,
                    dump=lambda dump: (dump.signature, dump.modules, dump.to_json()),
                    module=lambda module: module.symbolize([0x1200], relative=True),
                    thread=lambda thread: (str(thread), thread.frames))
        result = 0
        for order, closes in itertools.product(itertools.permutations(uses), [True, False]):
            objects = dict(context=unspool.Context(paths[1], sysroot=paths[2]))
            objects["dump"] = objects["context"].open_snapshot(paths[0])
            objects["module"] = objects["dump"].modules[0]
            objects["thread"] = objects["dump"].crashed_thread
            for name in order:
                gone = objects.pop(name)
                if closes and name != "thread":
                    gone.close()
                    gone.close()
                    try:
                        uses[name](gone)
                    except ValueError as error:
                        result += "is closed" in str(error)
                gone.cycle = gone
                del gone
                gc.collect(0 if closes else 2)
                for other in objects:
                    assert uses[other](objects[other])
        left_for_the_exit = unspool.open_snapshot(paths[0]).modules
    """, core, stacks.build("crashes.c"), core.parent) == 24 * 3


def test_another_thread_may_close_what_is_in_use(core):
    assert evaluate("""
        import threading
        def use(started, module, dump):
            try:
                while True:
                    started.set()
                    module.symbolize(range(0x1000, 0x2000), relative=True)
                    dump.to_text()
            except ValueError as error:
                result.append(str(error))
        result = []
        for _ in range(10):
            dump = unspool.Context(paths[1], sysroot=paths[2]).open_snapshot(paths[0])
            module, started = dump.modules[0], threading.Event()
            users = [threading.Thread(target=use, args=(started, module, dump)) for _ in range(3)]
            for user in users:
                user.start()
            started.wait()
            dump.close()
            module.close()
            for user in users:
                user.join()
        result = sum("is closed" in message for message in result)
    """, core, stacks.build("crashes.c"), core.parent) == 30
