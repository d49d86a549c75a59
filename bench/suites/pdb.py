"""Symbolizing from one of MSVC's PDBs, against llvm-symbolizer and the last release."""

import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import CACHE, Bench, Command, measure
from suites.dwarf import compare_with_release

PACKAGE = "python=3.12.12=h0159041_2_cpython"
PEER = "llvm-symbolizer-19"
ADDRESS_COUNT = 20_000


def fetch_python() -> Path:
    """conda-forge's Python for Windows as published: installing rewrites paths within its PDB."""
    folder = CACHE / "inputs" / "python-win-64"
    if not (folder / "python312.pdb").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"Install micromamba, or put python312.dll and python312.pdb in {folder}.")
        print(f"Fetching {PACKAGE} from conda-forge into {folder}", flush=True)
        prefix = folder / "installed"
        command: Command = ["micromamba", "create", "-qy", "--no-deps", "--platform", "win-64"]
        subprocess.run([*command, "-p", prefix, "-c", "conda-forge", PACKAGE], check=True)
        record = json.loads(next(prefix.glob("conda-meta/python-*.json")).read_text())
        shutil.rmtree(prefix)
        for name in ("python312.dll", "python312.pdb"):
            shutil.copyfile(Path(record["extracted_package_dir"]) / name, folder / name)
    return folder / "python312.dll"


def code_addresses(binary: Path) -> list[str]:
    headers = subprocess.check_output(["llvm-objdump-19", "-h", binary], text=True)
    size, start = (int(word, 16) for word in re.findall(r"\.text +(\w+) (\w+)", headers)[0])
    generator = random.Random(1)
    return [hex(start + generator.randrange(size)) for _ in range(ADDRESS_COUNT)]


def outer_functions(output: Path) -> list[tuple[str, str]]:
    answers = [json.loads(line)["Symbol"] for line in output.read_text().splitlines()]
    return [(a[-1]["FunctionName"], a[-1]["FileName"]) if a else ("", "") for a in answers]


def run(bench: Bench) -> None:
    binary = fetch_python()
    addresses = code_addresses(binary)
    queries, our_output, peer_output = (bench.scratch / name for name in ("in", "ours", "peer"))
    queries.write_text("\n".join(addresses) + "\n")
    our_command: Command = [bench.unspool, "symbolize", "--json", "-e", binary]
    peer_command: Command = [PEER, "--output-style=JSON", "-e", binary]

    ours = measure(our_command, runs=7, stdin=queries, stdout=our_output)
    peer = measure(peer_command, stdin=queries, stdout=peer_output)
    what = f"{ADDRESS_COUNT:,} addresses in python312.pdb"
    bench.note(f"{what}: {ours.wall:.3f} s and {ours.peak_mb:.0f} MB; "
               f"{PEER} {peer.wall:.3f} s and {peer.peak_mb:.0f} MB")
    bench.at_least(f"{what}, times as fast", peer.wall / ours.wall, 30)
    bench.at_most(f"{what}, share of peak RSS", ours.peak_mb / peer.peak_mb, 0.4)
    pairs = zip(outer_functions(our_output), outer_functions(peer_output), strict=True)
    agreed = [name == peer_name for (name, _), (peer_name, peer_file) in pairs if peer_file]
    bench.at_least(f"{what}, % the same outer function", 100 * sum(agreed) / len(agreed), 99.9)
    compare_with_release(bench, what, our_command, queries, rounds=31)
