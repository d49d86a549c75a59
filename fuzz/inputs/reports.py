"""Crash reports in text. Their programs are in bin/."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input
from support import reports
from support.run import UNSPOOL


def of_this_machine(binaries: Path) -> dict[str, str]:
    program = reports.build("-rdynamic", strip="--strip-debug")
    shutil.copy(program.kept, binaries)
    own = reports.handlers_report(program.shipped, "use")
    named = reports.handlers_report(program.kept, "abort", UNSPOOL)
    address = reports.build("-fsanitize=address")
    thread = reports.build("-fsanitize=thread")
    undefined = reports.build("-fsanitize=undefined")
    freed = reports.sanitizer_report(address.kept, "allocate free use", "symbolize=1")
    return {
        "own": own,
        "own-named": reports.frames_for_people(named),
        "asan": re.sub(r"Shadow bytes.*", "", freed, flags=re.S),
        "asan-signal": reports.sanitizer_report(address.shipped, "use"),
        "tsan": reports.sanitizer_report(thread.shipped, "race"),
        "ubsan": reports.sanitizer_report(undefined.shipped, "overflow"),
        "backtrace": reports.failure_of(program.shipped, "handled use"),
    }


def of_phones(binaries: Path) -> dict[str, str]:
    android, apple = reports.phone("android-aarch64"), reports.phone("macos-aarch64")
    for app in (android, apple):
        shutil.copytree(app.binary.parent, binaries, dirs_exist_ok=True)
    in_apk = reports.tombstone(android, place="/data/base.apk!libapp.so (offset 0x1000)")
    return {
        "tombstone": reports.tombstone(android),
        "logcat": "".join(f"F/DEBUG   (  77): \x1b[31m{line}\n" for line in in_apk.splitlines()),
        "crash": reports.apple_crash(apple, has_thrown=True),
        "ips": reports.apple_ips(apple, has_thrown=True),
    }


def build(folder: Path) -> Iterator[Input]:
    binaries = folder / "bin"
    binaries.mkdir()
    texts = of_this_machine(binaries) | of_phones(binaries)
    contents = {name: text.encode() for name, text in texts.items()}
    contents["utf-16"] = texts["backtrace"].encode("utf-16")
    command = ["stack", "--symbols", binaries, "--sysroot", folder, "{}"]
    for name, data in contents.items():
        (folder / name).write_bytes(data)
        yield Input(folder / name, "report", ["report"], [command])
