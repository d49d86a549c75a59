"""Makes real crashes, and reads what `unspool stack` says of them."""

import functools
import json
import re
import resource
import signal
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.run import BUILD, compile_program, run, unspool


class Target(NamedTuple):
    compiler: str
    flags: tuple = ()
    emulator: str | None = None
    sysroot: str | None = None


TARGETS = {
    "x86_64": Target("gcc"),
    "x86": Target("i686-linux-gnu-gcc"),
    "aarch64": Target(
        "aarch64-linux-gnu-gcc",
        ("-mbranch-protection=pac-ret",),
        "qemu-aarch64",
        "/usr/aarch64-linux-gnu",
    ),
    "arm": Target(
        "arm-linux-gnueabihf-gcc", ("-funwind-tables",), "qemu-arm", "/usr/arm-linux-gnueabihf"
    ),
}
STACK_SIZE = 1 << 20

_built = tempfile.TemporaryDirectory()


@functools.cache
def build(source, cpu="x86_64", *flags):
    """Built once for all tests, so copy it before changing it."""
    target = TARGETS[cpu]
    output = Path(tempfile.mkdtemp(dir=_built.name)) / Path(source).stem
    options = ("-g", "-pthread", "-Wl,-z,now", *target.flags, *flags)
    return compile_program(source, output, *options, compiler=target.compiler)


def _allow_cores():
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_SIZE, STACK_SIZE))


def allow_only_the_guests_core():
    _allow_cores()
    Path("/proc/self/coredump_filter").write_text("0")


def kernel_writes_cores():
    """Into the process's own folder, that is."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    is_unlimited = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return is_unlimited and pattern.startswith("core") and "/" not in pattern


def limit_cores(is_allowed):
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    return lambda: resource.setrlimit(resource.RLIMIT_CORE, (most if is_allowed else 0, most))


def dump_core(process, folder):
    if kernel_writes_cores():
        process.send_signal(signal.SIGABRT)
        process.wait()
    else:
        run("gcore", "-o", folder / "core", process.pid)
    return next(folder.glob("core*"))


def gdb_core(program, how, folder):
    commands = ["handle SIGUSR1 nostop pass", "run", "gcore core"]
    if "handler" in how:
        commands.insert(0, "handle SIGSEGV nostop pass")
    options = ["-nx", "-batch", "--readnever", *(f"-ex={command}" for command in commands)]
    run("gdb", *options, "--args", program, how, cwd=folder, preexec_fn=_allow_cores)
    return folder / "core"


def crash(program, how, folder, cpu="x86_64"):
    """The core of a run of crashes.c."""
    target = TARGETS[cpu]
    if target.emulator:
        command = [target.emulator, "-L", target.sysroot, "-s", STACK_SIZE, program, how]
        run(*command, status=None, cwd=folder, preexec_fn=allow_only_the_guests_core)
        return next(folder.glob("qemu_*.core"))
    if not kernel_writes_cores():
        return gdb_core(program, how, folder)
    run(program, how, status=None, cwd=folder, preexec_fn=_allow_cores)
    return next(folder.glob("core*"))


def lldb_minidump(program, how, folder):
    save = "process save-core --plugin-name=minidump --style=stack crash.dmp"
    settings = ["target.disable-aslr false", "symbols.enable-external-lookup false"]
    options = [word for setting in settings for word in ("-O", f"settings set {setting}")]
    options += ["-b", "-x", "-o", "run", "-k", save, "-k", "kill"]
    run("lldb-19", *options, "--", program, how, cwd=folder)
    return folder / "crash.dmp"


def report(*arguments):
    return json.loads(unspool("stack", "--json", *arguments).stdout)


def report_of_dump(pid, folder):
    """Of a minidump that unspool writes of a running process."""
    unspool("stack", "--pid", pid, "-o", folder / "process.dmp")
    return report(folder / "process.dmp")


def lldb_addresses(dump, program):
    """The pcs that lldb finds, by thread."""
    settings = ['frame-format "pc ${frame.pc}\\n"', 'thread-format "thread ${thread.id}\\n"',
                'thread-stop-format "thread ${thread.id}\\n"',
                "symbols.enable-external-lookup false", "target.debug-file-search-paths /absent"]
    options = [word for setting in settings for word in ("-O", f"settings set {setting}")]
    shown = run("lldb-19", "-b", "-x", *options, "-c", dump, program, "-o", "bt all").stdout
    threads = re.findall(r"thread (0x\w+)\n((?:.*pc .*\n)*)", shown.partition("(lldb) bt all")[2])
    return {int(number, 16): [int(pc, 16) for pc in re.findall(r"pc (0x\w+)", frames)]
            for number, frames in threads}


def are_among(frames, addresses):
    """lldb adds a frame for each inlined call and tail call, and a caller's address may be that of
    the call or of its return."""
    remaining = iter(addresses)
    return all(any(0 <= pc - int(frame["offset"], 16) <= 1 for pc in remaining) for frame in frames)


def stackwalk(*arguments, **options):
    return run(BUILD / "drop-in" / "minidump-stackwalk", *arguments, **options)


def functions(thread, module=None):
    """Those of one module if it is named, without the suffixes that compilers give to clones."""
    frames = [frame for frame in thread["frames"] if module in (None, frame["module"])]
    return [(frame["function"] or "?").split(".")[0] for frame in frames]


def is_exact(thread):
    """Whether it reached its root with no guess."""
    is_sure = all(frame["trust"] in ("context", "cfi") for frame in thread["frames"])
    return is_sure and thread["end"] == "root reached"


def outline(thread):
    """For the message of a failed assertion."""
    keys = ("module", "module_offset", "function", "method")
    lines = [" ".join(str(frame[key]) for key in keys) for frame in thread["frames"][:40]]
    return "\n".join([*lines, thread["end"]])
