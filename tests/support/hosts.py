"""The library as built for other hosts, and readers of the traces that it prints.

Those builds are unoptimised and hold only the targets that a test asks for. They are kept in one
folder, whichever build is under test.
"""

import fcntl
import functools
import os
import re
from typing import NamedTuple

from support.run import BUILD, PROGRAMS, ROOT, run

FOLDER = ROOT / "build" / "hosts"
IS_SANITIZED = "UNSPOOL_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


class Host(NamedTuple):
    compiler: str
    runner: tuple = ()
    system: str = "Linux"
    flags: str = ""
    settings: tuple = ()  # for CMake


def _emulated(cpu, triple):
    return Host(f"{triple}-gcc", (f"qemu-{cpu}", "-L", f"/usr/{triple}"))


HOSTS = {
    "glibc": Host("gcc"),
    "tsan": Host("gcc", ("setarch", "-R"), flags="-fsanitize=thread"),
    "musl": Host("musl-gcc"),
    "x86": Host("i686-linux-gnu-gcc"),
    "aarch64": _emulated("aarch64", "aarch64-linux-gnu"),
    "arm": _emulated("arm", "arm-linux-gnueabihf"),
    "windows-x64": Host("x86_64-w64-mingw32-gcc", system="Windows"),
    "windows-x86": Host("i686-w64-mingw32-gcc", system="Windows"),
}


def build_for(name, *targets, host=None):
    """Returns the build folder."""
    host = host or HOSTS[name]
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two runs of the tests may want the same build
        if not (folder / "build.ninja").exists():
            run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Plain",
                f"-DCMAKE_SYSTEM_NAME={host.system}", f"-DCMAKE_C_COMPILER={host.compiler}",
                f"-DCMAKE_C_FLAGS={host.flags}", "-DUNSPOOL_WERROR=ON", *host.settings,
                "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", timeout=600)
        run("ninja", "-C", folder, *targets, timeout=900)
    return folder


@functools.cache
def handler_folder(name):
    """Where libunspool-crash.so is. A sanitized one cannot be preloaded into just any program."""
    is_at_hand = name == "glibc" and not IS_SANITIZED
    return BUILD if is_at_hand else build_for(name, "unspool_crash")


def capture_flags(name):
    """What links usp_backtrace and usp_capture."""
    listed = run("ninja", "-C", handler_folder(name), "-t", "query", "unspool_handler_objects")
    objects = [handler_folder(name) / o for o in listed.stdout.split() if o.endswith(".c.o")]
    return [f"-I{ROOT}/include", *objects, "-Wl,--gc-sections", *HOSTS[name].flags.split()]


def library_flags(name):
    """What links the whole library."""
    if name == "glibc":
        sanitizers = ["-fsanitize=address,undefined"] if IS_SANITIZED else []
        return [f"-I{ROOT}/include", f"-L{BUILD}", "-lunspool", f"-Wl,-rpath,{BUILD}", *sanitizers]
    archive = build_for(name, "unspool_static") / "libunspool.a"
    return [f"-I{ROOT}/include", archive, *HOSTS[name].flags.split()]


def run_on(name, program, *arguments, preload=None, variables=None, **options):
    runner = list(HOSTS[name].runner)
    environment = {**os.environ, **(variables or {})}
    if preload and runner:
        runner += ["-E", f"LD_PRELOAD={preload}"]
    elif preload:
        environment["LD_PRELOAD"] = str(preload)
    return run(*runner, program, *arguments, env=environment, **options)


FRAME = re.compile(
    r"^ *\d+  +(?:inlined|0x\w+)  (.+?)(?: at (.+?):(\d+))?(?: in (.+?))?(?:  \(.*)?$"
)


class Frame(NamedTuple):
    function: str
    file: str | None
    line: str | None
    module: str | None


def frames_of(text):
    return [Frame(*match.groups()) for line in text.splitlines() if (match := FRAME.match(line))]


def marked_lines(text):
    """For each frame in a test program, the mark on its line; it must be its function's name."""
    marks = []
    for frame in frames_of(text):
        source = PROGRAMS / re.split(r"[/\\]", frame.file or "none")[-1]
        if source.exists():
            line = source.read_text().splitlines()[int(frame.line) - 1]
            assert line.endswith(f"/* {frame.function} */"), f"{frame} is not {line}\n{text}"
            assert f"{frame.line} | {line.strip()}" in text
            marks.append(frame.function)
    return marks
