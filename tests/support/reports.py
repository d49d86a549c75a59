"""Crash reports in text. Those of this machine are real. Those of phones have the layouts of real
ones, around addresses that a disassembler finds in a program that is built for the phone."""

import functools
import json
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from support import images
from support.hosts import handler_folder
from support.run import PROGRAMS, compile_program, run, unspool
from support.stacks import limit_cores
from support.symbols import symbolize_by_llvm

SOURCE_LINES = (PROGRAMS / "reported.c").read_text().splitlines()
TIME = "2024-02-29T23:59:58Z"  # which the phones' reports give in other zones
_built = tempfile.TemporaryDirectory()


def new_folder():
    return Path(tempfile.mkdtemp(dir=_built.name))


class Program(NamedTuple):
    kept: Path  # with its debug data
    shipped: Path  # stripped, and under the same name


@functools.cache
def build(*flags, compiler="gcc", strip="--strip-all"):
    kept = compile_program("reported.c", new_folder() / "app", "-g", "-pthread", *flags,
                           compiler=compiler)
    shipped = new_folder() / "app"
    run("objcopy", strip, kept, shipped)
    return Program(kept, shipped)


def failure_of(program, way, **variables):
    """What the program prints as it fails. A sanitizer needs room that random addresses take."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    environment = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" not in name}
    return run("setarch", "-R", "env", *settings, program, way, status=None, env=environment,
               preexec_fn=limit_cores(False)).stderr


def handlers_report(program, way, namer="/none"):
    library = handler_folder("glibc") / "libunspool-crash.so"
    return failure_of(program, way, LD_PRELOAD=library, UNSPOOL_PROGRAM=namer)


def frames_for_people(text):
    """The report without the part that lists addresses and modules."""
    return re.sub(r"Report 2 .*?\n\n", "", text, flags=re.S)


def sanitizer_report(program, way, options="symbolize=0"):
    options += ":print_stacktrace=1:external_symbolizer_path=/usr/bin/llvm-symbolizer-19"
    variables = {f"{tool}SAN_OPTIONS": options for tool in ("A", "T", "M", "UB")}
    return failure_of(program, way, **variables)


def read(text, *options, warning=None):
    """Nothing may be said on standard error, unless it matches `warning`."""
    path = new_folder() / "report.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    done = unspool("stack", "--json", *options, path)
    assert re.search(warning, done.stderr) if warning else not done.stderr, done.stderr
    return json.loads(done.stdout)


def calls_in(thread, module=None):
    """Functions and lines, innermost first and with the inlined calls."""
    return [(call["function"], call["line"]) for frame in thread["frames"]
            if module in (None, frame["module"]) for call in [*(frame["inlines"] or []), frame]]


def marks_in(thread):
    """The functions of reported.c in a stack. Each must be on a line that has its mark."""
    calls = [call for frame in thread["frames"] for call in [*(frame["inlines"] or []), frame]
             if (call["file"] or "").endswith("reported.c")]
    for call in calls:
        assert SOURCE_LINES[call["line"] - 1].endswith(f"/* {call['function']} */"), call
    return [call["function"] for call in calls]


def module_named(result, name):
    return next(module for module in result["modules"] if module["filename"] == name)


class Phone(NamedTuple):
    """A build of phone_app.c that has stopped in load(), under parse() and start()."""
    binary: Path
    id: str
    base: int  # as linked
    starts: dict  # of its functions
    stop: int
    calls: list  # of the addresses of a call, and of the next instruction
    expected: list  # functions and lines, by llvm-symbolizer


@functools.cache
def phone(platform, *flags, step=1):
    is_apple = platform.startswith("macos")
    folder = new_folder()
    binary = folder / ("App" if is_apple else "libapp.so")
    options = ["-g", f"-DSTEP={step}", *flags]
    if is_apple:
        target = f"--target={images.CLANG_TARGETS[platform]}"
        run("clang-19", target, "-O2", "-c", PROGRAMS / "phone_app.c", *options, "-o", folder / "o")
        run("clang-19", target, "-fuse-ld=lld", "-nostdlib", "-Wl,-e,_start", folder / "o",
            "-o", binary)
        run("dsymutil-19", binary)
        run("llvm-strip-19", "-S", binary)
        (folder / "o").unlink()
    else:
        images.build(platform, "phone_app.c", binary, *options)
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", binary).stdout
    code = re.findall(r"^ *(\w+):\s+(.*)$", listing, re.M)
    calls = [(int(here, 16), int(after, 16)) for name in ("load", "parse")
             for (here, text), (after, _) in zip(code, code[1:])
             if re.match(rf"(call|bl)\w*\s.*<_?{name}>", text)]
    starts = {name: int(at, 16) for at, name in re.findall(r"^(\w+) <_?(\w+)>:", listing, re.M)}
    stop = starts["load"]
    answers = symbolize_by_llvm(binary, [stop, *(call for call, _ in calls)])
    expected = [(call.function, call.line) for answer in answers for call in answer]
    assert [name for name, _ in expected] == ["load", "check", "parse", "start"]
    if is_apple:
        identity = run("llvm-dwarfdump-19", "--uuid", binary).stdout.split()[1]
        return Phone(binary, identity, 1 << 32, starts, stop, calls, expected)
    headers = run("llvm-readobj-19", "--notes", "--program-headers", binary).stdout
    identity = re.search(r"Build ID: (\w+)", headers)[1]
    base = int(re.search(r"PT_LOAD.*?VirtualAddress: (\w+)", headers, re.S)[1], 16)
    return Phone(binary, identity, base, starts, stop, calls, expected)


ANDROID_REGISTERS = {
    "arm64": "    x0  {0:016x}  x1  {0:016x}\n    lr  {0:016x}  sp  {sp:016x}  pc  {pc:016x}",
    "arm": "    r0 {0:08x}  r1 {0:08x}\n    ip {0:08x}  sp {sp:08x}  lr {0:08x}  pc {pc:08x}",
    "x86_64": "    rax {0:016x}  rdi {0:016x}\n    rbp {0:016x}  rsp {sp:016x}  rip {pc:016x}",
    "x86": "    eax {0:08x}  ebx {0:08x}\n    ebp {0:08x}  esp {sp:08x}  eip {pc:08x}",
}


def tombstone_frames(app, abi="arm64", place="/data/app/lib/libapp.so", has_id=True):
    """Android moves a return address back by an instruction, or on x86 by a byte."""
    digits = 16 if "64" in abi else 8
    callers = [after - 1 if "x86" in abi else call for call, after in app.calls]
    ending = f" (BuildId: {app.id})" if has_id else ""
    lines = [f"      #{number:02} pc {pc:0{digits}x}  {place}{ending}"
             for number, pc in enumerate([app.stop, *callers])]
    lines.append(f"      #03 pc {0x4f2d0:0{digits}x}  /system/lib64/libc.so "
                 "(__pthread_start(void*)+208) (BuildId: 0123456789abcdef0123456789abcdef)")
    return "\n".join(lines)


def tombstone(app, abi="arm64", pid=4100, **options):
    frames = tombstone_frames(app, abi, **options)
    return f"""\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'maker/phone/phone:14/AP1A/1:user/release-keys'
Revision: '0'
ABI: '{abi}'
Timestamp: 2024-03-01 01:29:58.123456789+0130
Cmdline: org.example.game
pid: {pid}, tid: {pid + 7}, name: Render Thread  >>> org.example.game <<<
uid: 10123
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0000000000000000
Cause: null pointer dereference
{ANDROID_REGISTERS[abi].format(0, sp=0x7000_0000, pc=0x5000_0000 + app.stop)}

4 total frames
backtrace:
{frames}

--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---
pid: {pid}, tid: {pid}, name: example.game  >>> org.example.game <<<
uid: 10123

backtrace:
      #00 pc 0000a5c8  /system/lib64/libc.so (__epoll_pwait+8)
      #01 pc 000173a0  /system/lib64/libutils.so (_ZN7android6Looper9pollInnerEi+188)
"""


SLIDE = 0x4a_c000
DYLD = {"base": 0x1_9000_0000, "size": 0x8_0000, "uuid": "0d973234-ed2d-3a07-889a-46b424e29ae1",
        "path": "/usr/lib/dyld", "name": "dyld"}
THROWN = "*** Terminating app due to uncaught exception 'NSRangeException', reason: 'index 3'"


def apple_offsets(app):
    return [pc - app.base for pc in (app.stop, *(after for _, after in app.calls))]


def apple_crash(app, system="macOS 14.3 (23D56)", cpu="ARM-64", has_thrown=False):
    base = app.base + SLIDE
    offsets = apple_offsets(app)
    frames = "\n".join(f"{number:<4}My App 2          \t0x{base + offset:016x} {base:#x} + {offset}"
                       for number, offset in enumerate(offsets))
    exception = ("Exception Type:  EXC_BAD_ACCESS (SIGSEGV)\n"
                 "Exception Subtype: KERN_INVALID_ADDRESS at 0x0000000000000010")
    if has_thrown:
        exception = ("Exception Type:  EXC_CRASH (SIGABRT)\nException Codes: 0x0, 0x0\n\n"
                     f"Application Specific Information:\n{THROWN}\nabort() called\n\n"
                     f"Last Exception Backtrace:\n({base + offsets[1]:#x} {base + offsets[2]:#x})")
    if system.startswith("macOS"):
        version, image = "1.4 (77)", f"+org.example.app (1.4 - 77) <{app.id}>"
    else:
        version, image = "77 (1.4)", f"App arm64  <{app.id.replace('-', '').lower()}>"
    return f"""\
Process:               App [812]
Path:                  /Applications/My App.app/App
Version:               {version}
Code Type:             {cpu} (Native)
Parent Process:        launchd [1]

Date/Time:             2024-02-29 15:59:58.5847 -0800
OS Version:            {system}
Report Version:        12

{exception}

Thread 0::  Dispatch queue: com.apple.main-thread
0   dyld              \t0x{DYLD['base'] + 0x1100:016x} wait_for(int, char) + 8 (wait.cpp:31)

Thread 1 name:  worker
Thread 1 Crashed:
{frames}
3   dyld              \t0x{DYLD['base'] + 0x5e50:016x} start + 2544

Thread 1 crashed with ARM Thread State (64-bit):
    x0: 0x0000000000000010   x1: 0x0000000000000000
    sp: 0x000000016f04eee0   pc: 0x{base + offsets[0]:016x} cpsr: 0x80001000

Binary Images:
       {base:#x} -        {base + 0x3fff:#x} {image} /Applications/My App.app/App
       {DYLD['base']:#x} - {DYLD['base'] + 0x7ffff:#x} dyld (*) <{DYLD['uuid']}> /usr/lib/dyld
               0x0 - 0xffffffffffffffff ??? (*) <00000000-0000-0000-0000-000000000000> ???
"""


def apple_ips(app, cpu="ARM-64", has_thrown=False, indent=None):
    """As Apple writes it, each member of the body starts a line."""
    base = app.base + SLIDE
    frames = [{"imageOffset": offset, "imageIndex": 1} for offset in apple_offsets(app)]
    start = {"imageOffset": 0x5e50, "symbol": "start", "symbolLocation": 2544, "imageIndex": 0}
    waiting = {"imageOffset": 0x1100, "imageIndex": 0, "sourceFile": "wait.cpp"}
    state = {"x": [{"value": 16}, {"value": 2**64 - 1}], "sp": {"value": 0x1_6f04_eee0},
             "pc": {"value": app.stop + SLIDE}}
    body = {
        "uptime": 9000,
        "captureTime": "2024-02-29 15:59:58.5847 -0800",
        "pid": 812,
        "cpuType": cpu,
        "procName": "App",
        "bundleInfo": {"CFBundleShortVersionString": "1.4", "CFBundleVersion": "77"},
        "exception": {"codes": "0x0000000000000001, 0x0000000000000010", "rawCodes": [1, 16],
                      "type": "EXC_BAD_ACCESS", "signal": "SIGSEGV"},
        "faultingThread": 1,
        "threads": [
            {"id": 900, "queue": "com.apple.main-thread", "frames": [
                {**waiting, "symbol": "pause", "sourceLine": 9, "inline": True},
                {**waiting, "symbol": "wait_for(int, char)", "sourceLine": 31}]},
            {"id": 901, "name": "worker", "triggered": True, "threadState": state,
             "frames": [*frames, start]},
        ],
        "usedImages": [DYLD, {"base": base, "size": 0x4000, "uuid": app.id.lower(), "name": "App",
                              "path": "/Applications/My App.app/App"}],
    }
    if has_thrown:
        body["exception"] = {"codes": "0x0, 0x0", "type": "EXC_CRASH", "signal": "SIGABRT"}
        body["asi"] = {"libsystem_c.dylib": ["abort() called"], "CoreFoundation": [THROWN]}
        body["lastExceptionBacktrace"] = frames[1:]
    header = {"app_name": "App", "bug_type": "309", "os_version": "macOS 14.3 (23D56)"}
    members = [f'  "{key}" : {json.dumps(value, indent=indent)}' for key, value in body.items()]
    return json.dumps(header) + "\n{\n" + ",\n".join(members) + "\n}\n"
