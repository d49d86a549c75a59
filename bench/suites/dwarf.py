"""Symbolizing from DWARF, against llvm-symbolizer and the last release: two C programs, and a huge
compressed C++ one."""

import json
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from harness import CACHE, Bench, Command, build_release, in_turn, measure, times_as_fast

PEER = "llvm-symbolizer-19"
PYTHON = Path("/usr/bin/python3.11d")
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")
ADDRESS_COUNT = 100_000


def fetch_ceph() -> Path:
    """The largest file of Debian's ceph-osd-dbg."""
    kept = CACHE / "inputs" / "ceph-osd.debug"
    if not kept.exists():
        print(f"Fetching ceph-osd-dbg (500 MB) with apt-get, for {kept}", flush=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as name:
            folder = Path(name)
            subprocess.run(["apt-get", "-qq", "download", "ceph-osd-dbg"], cwd=folder, check=True)
            subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
            shutil.move(max(folder.rglob("*.debug"), key=lambda path: path.stat().st_size), kept)
    return kept


def code_addresses(binary: Path) -> list[str]:
    headers = subprocess.check_output(["llvm-objdump-19", "-h", binary], text=True)
    size, start = (int(word, 16) for word in re.findall(r" \.text +(\w+) (\w+)", headers)[0])
    generator = random.Random(1)
    return [hex(start + generator.randrange(size)) for _ in range(ADDRESS_COUNT)]


def calls_in(line: str) -> list[tuple[str, str, int, int]]:
    symbols = json.loads(line)["Symbol"]
    return [(s["FunctionName"], s["FileName"], s["Line"], s["Column"]) for s in symbols]


def percent_agreed(our_output: Path, peer_output: Path) -> float:
    """Of the addresses to which the peer gives a name or a line."""
    with open(our_output) as ours, open(peer_output) as peers:
        pairs = zip(map(calls_in, ours), map(calls_in, peers), strict=True)
        agreed = [our == peer for our, peer in pairs if peer[0][0] or peer[0][2]]
    return 100 * sum(agreed) / len(agreed)


def commands(bench: Bench, binary: Path) -> tuple[Command, Command]:
    return ([bench.unspool, "symbolize", "--json", "-e", binary],
            [PEER, "--output-style=JSON", "-e", binary])


def compare_with_release(bench: Bench, what: str, command: Command, queries: Path,
                         rounds: int) -> None:
    """By the clock, and with an empty disk cache."""
    release_command = [build_release() / "unspool", *command[1:]]
    ours, release = in_turn(command, release_command, rounds=rounds, stdin=queries)
    bench.note(f"{what}: {median(ours.wall):.3f} s and {median(ours.cpu):.3f} s of CPU; "
               f"the release {median(release.wall):.3f} s and {median(release.cpu):.3f} s")
    bench.at_least(f"{what}, cold: times as fast as the release",
                   times_as_fast(ours.wall, release.wall), 1.3)


def compare_in_bulk(bench: Bench, binary: Path, runs: int, rounds: int,
                    has_targets: bool = True) -> None:
    queries, our_output, peer_output = (bench.scratch / name for name in ("in", "ours", "peer"))
    queries.write_text("\n".join(code_addresses(binary)) + "\n")
    our_command, peer_command = commands(bench, binary)
    ours = measure(our_command, runs=runs + 2, stdin=queries, stdout=our_output)
    peer = measure(peer_command, runs=runs, stdin=queries, stdout=peer_output)
    what = f"{ADDRESS_COUNT:,} addresses in {binary.name}"
    bench.note(f"{what}: {ours.wall:.3f} s and {ours.peak_mb:.0f} MB; "
               f"{PEER} {peer.wall:.3f} s and {peer.peak_mb:.0f} MB")
    if has_targets:
        bench.at_least(f"{what}, times as fast", peer.wall / ours.wall, 7)
        bench.at_most(f"{what}, share of peak RSS", ours.peak_mb / peer.peak_mb, 0.3)
    bench.at_least(f"{what}, % the same calls", percent_agreed(our_output, peer_output), 99.9)
    compare_with_release(bench, what, our_command, queries, rounds)


def run(bench: Bench) -> None:
    compare_in_bulk(bench, PYTHON, runs=5, rounds=31)
    compare_in_bulk(bench, LIBC, runs=1, rounds=31, has_targets=False)
    compare_in_bulk(bench, fetch_ceph(), runs=1, rounds=7)
