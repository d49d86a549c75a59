"""`stack` on 1,000 dumps from 100 builds, in a random order, against the budget for modules.

The builds are copies of unspool itself with other build IDs. Each dump has threads in functions all
over the program, so that much of each build is indexed.
"""

import json
import random
import re
import subprocess
import sys
import uuid
from pathlib import Path

from harness import ROOT, Bench, Command, measure

sys.path.append(str(ROOT / "tests"))
from support import made_dump  # noqa: E402
from support import minidump as md  # noqa: E402

BUILD_COUNT, DUMP_COUNT, THREAD_COUNT = 100, 1000, 32
MEBIBYTE = 1 << 20
DEFAULT_BUDGET, SMALL_BUDGET, NO_BUDGET = 128, 32, 1 << 20  # in mebibytes
LOAD_ADDRESS, IMAGE_SIZE = 0x10000000, 0x1000000


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def debug_id(build_id: bytes) -> str:
    return uuid.UUID(bytes_le=build_id[:16]).hex.upper() + "0"


def write_binaries(store: Path, binary: Path, build_ids: list[bytes]) -> None:
    original = bytes.fromhex(re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", binary))[0])
    contents = binary.read_bytes()
    for build_id in build_ids:
        path = store / ".build-id" / build_id[:1].hex() / build_id[1:].hex()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.replace(original, build_id[:len(original)]))


def write_symbol_files(store: Path, text: str, build_ids: list[bytes]) -> None:
    records = text[text.index("\nFILE "):]
    for build_id in build_ids:
        path = store / "app" / debug_id(build_id) / "app.sym"
        path.parent.mkdir(parents=True)
        path.write_text(f"MODULE Linux x86_64 {debug_id(build_id)} app{records}")


def write_dump(path: Path, build_id: bytes, offsets: list[int]) -> Path:
    dump = md.Minidump()
    dump.set_system("linux", "amd64")
    stack = dump.add(bytes(64))
    contexts = [made_dump.context("amd64", rip=LOAD_ADDRESS + offset, rsp=made_dump.STACK)
                for offset in offsets]
    threads = [(number, 0, made_dump.STACK, *stack, *dump.add(context))
               for number, context in enumerate(contexts, 1)]
    dump.set_entries(md.THREADS, md.THREAD, threads)
    record = dump.add(b"LEpB" + build_id)
    module = LOAD_ADDRESS, IMAGE_SIZE, 0, dump.add_string("/gone/app"), *record
    dump.set_entries(md.MODULES, md.MODULE, [module])
    return dump.write(path)


def compare_with_budget(bench: Bench, kind: str, store: Path, dumps: list[Path]) -> None:
    output = bench.scratch / "output"

    def peak_mb(budget: int, inputs: list[Path]) -> float:
        command: Command = [bench.unspool, "stack", "--json", "--symbols", store, *inputs]
        option = [] if budget == DEFAULT_BUDGET else [f"--module-budget={budget}M"]
        cost = measure([*command, *option], runs=1, stdout=output)
        with open(output) as lines:
            named = sum(any(thread["frames"][0]["line"] for thread in json.loads(line)["threads"])
                        for line in lines)
        if named != len(inputs):
            sys.exit(f"Only {named} of {len(inputs)} dumps have lines: build unspool with -g.")
        limit = "no limit" if budget == NO_BUDGET else f"{budget} MiB"
        what = f"{len(inputs):,} dumps, {limit}" if len(inputs) > 1 else "one dump"
        bench.note(f"{kind}, {what}: {cost.peak_mb:.0f} MB, {cost.cpu:.2f} s of CPU")
        return cost.peak_mb

    alone = peak_mb(DEFAULT_BUDGET, dumps[:1])
    peak_mb(NO_BUDGET, dumps)
    for budget in DEFAULT_BUDGET, SMALL_BUDGET:
        share = (peak_mb(budget, dumps) - alone) * 1e6 / (budget * MEBIBYTE)
        bench.at_most(f"{kind}: growth over one dump, as a share of {budget} MiB", share, 1)


def run(bench: Bench) -> None:
    choices = random.Random(1)
    build_ids = [choices.randbytes(20) for _ in range(BUILD_COUNT)]
    text = output_of(bench.unspool, "dump-syms", bench.unspool)
    functions = [int(start, 16) for start in re.findall(r"^FUNC (?:m )?(\w+)", text, re.MULTILINE)]
    builds = build_ids * (DUMP_COUNT // BUILD_COUNT)
    choices.shuffle(builds)
    dumps = [write_dump(bench.scratch / f"{number}.dmp", build_id,
                        choices.sample(functions, THREAD_COUNT))
             for number, build_id in enumerate(builds)]

    compressed = bench.scratch / "compressed"
    output_of("objcopy", "--compress-debug-sections=zlib", bench.unspool, compressed)
    write_symbol_files(bench.scratch / "Breakpad", text, build_ids)
    write_binaries(bench.scratch / "DWARF", bench.unspool, build_ids)
    write_binaries(bench.scratch / "Compressed DWARF", compressed, build_ids)
    for kind in "Breakpad", "DWARF", "Compressed DWARF":
        compare_with_budget(bench, kind, bench.scratch / kind, dumps)
