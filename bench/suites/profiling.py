"""Unwinding and `report`, on recordings of Python and of two compilers, against their peers."""

import array
import subprocess
from pathlib import Path

from harness import ROOT, Bench, Command, Cost, conda_program, measure

STACK_COPY = 32768
SAMPLES = 15_200  # of that size, they make 500 MB
RUNS = 5

OPTIONS = ["-std=c++17", "-w", "-O2"]
HEADERS = "algorithm deque functional future map memory regex string unordered_map variant vector"
UNIT = """
namespace unit@ {
struct Key {
    std::string name;
    int rank;
    bool operator<(const Key &other) const {
        return std::tie(name, rank) < std::tie(other.name, other.rank);
    }
};
using Value = std::variant<int, std::string, std::vector<Key>>;
std::size_t count(std::map<Key, Value> &table, std::deque<Key> keys, const std::regex &filter) {
    std::stable_sort(keys.begin(), keys.end());
    std::unordered_map<std::string, std::shared_ptr<Key>> seen;
    std::function<void(const Key &)> add = [&](const Key &key) {
        if (std::regex_search(key.name, filter))
            table[*(seen[key.name] = std::make_shared<Key>(key))] = std::vector<Key>(@, key);
    };
    std::for_each(keys.begin(), keys.end(), add);
    return std::async([&] { return table.size(); }).get();
}
}
"""


def python(bench: Bench, scale: int) -> Command:
    return ["/usr/bin/python3", ROOT / "bench/workloads/busy.py", str(5 * scale)]


def large_source(bench: Bench, scale: int) -> Path:
    source = bench.scratch / "large.cpp"
    includes = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    source.write_text(includes + "".join(UNIT.replace("@", str(n)) for n in range(4 * scale)))
    return source


def clang(bench: Bench, scale: int) -> Command:
    return ["clang++-19", "-c", *OPTIONS, large_source(bench, scale), "-o", bench.scratch / "out"]


def gcc(bench: Bench, scale: int) -> Command:
    """Without its driver, so that the recording is of one process."""
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    usual = ["-quiet", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE"]
    return [compiler, *usual, *OPTIONS, large_source(bench, scale), "-o", bench.scratch / "out"]


def record(command: Command, frequency: int, recording: Path) -> float:
    """Returns the recording's size in MB."""
    options = ["-qN", "-ecpu-clock:u", f"-F{frequency}", f"--call-graph=dwarf,{STACK_COPY}"]
    subprocess.run(["perf", "record", *options, "-o", recording, "--", *command], check=True)
    return recording.stat().st_size / 1e6


def read_stacks(path: Path) -> list[bytes]:
    words = array.array("Q", path.read_bytes())
    stacks, at = [], 0
    while at < len(words):
        start, at = at + 1, at + 1 + words[at]
        stacks.append(words[start:at].tobytes())
    return stacks


def first_pass(bench: Bench, unwinder: str, recording: Path) -> tuple[float, list[bytes]]:
    stacks = bench.scratch / "stacks"
    command: Command = [bench.program("unwind"), unwinder, recording, stacks]
    runs = [subprocess.check_output(command).split() for _ in range(3)]
    frames, seconds = int(runs[0][0]), min(float(run[1]) for run in runs)
    bench.note(f"{unwinder}: {frames:,} frames, {1e9 * seconds / frames:.0f} ns each")
    return seconds, read_stacks(stacks)


def compare_unwinders(bench: Bench, name: str, recording: Path) -> None:
    seconds, stacks = first_pass(bench, "unspool", recording)
    first_pass(bench, "unspool-singly", recording)
    for peer in ("libunwind", "libdw"):
        peer_seconds, peer_stacks = first_pass(bench, peer, recording)
        same = sum(ours == theirs for ours, theirs in zip(stacks, peer_stacks, strict=True))
        bench.at_least(f"{name}: unwinding, times as fast as {peer}", peer_seconds / seconds, 12)
        bench.at_least(f"{name}: % of stacks the same as {peer}'s", 100 * same / len(stacks), 99.9)


def report(bench: Bench, recording: Path, *options: str) -> Command:
    return [bench.unspool, "report", *options, "-o", bench.scratch / "x.folded", recording]


def compare_reports(bench: Bench, name: str, recording: Path, cpu: float) -> None:
    samply = [conda_program("samply", "samply"), "import", "--save-only", "-o"]
    peers: list[tuple[str, Command, int]] = [
        ("samply import", [*samply, bench.scratch / "samply.json", recording], 4),
        ("perf script", ["perf", "script", "--no-inline", "-i", recording], 12),
    ]
    for peer, command, target in peers:
        cost = measure(command, runs=3)
        bench.note(f"{peer}: {cost.cpu:.2f} s of CPU, {cost.peak_mb:.0f} MB")
        bench.at_least(f"{name}: CPU time of {peer} over that of report", cost.cpu / cpu, target)


def compare_lengths(bench: Bench, name: str, recording: Path, short: Cost, growth: float) -> Cost:
    long = measure(report(bench, recording, "--no-inline"), RUNS)
    bench.note(f"{growth:.1f} times as long: {long.cpu:.3f} s of CPU, {long.peak_mb:.1f} MB")
    bench.at_most(f"{name}: peak memory, long over short", long.peak_mb / short.peak_mb, 1.1)
    bench.at_most(f"{name}: time a byte, long over short", long.cpu / short.cpu / growth, 1.1)
    return long


def run(bench: Bench) -> None:
    recording = bench.scratch / "perf.data"
    # The last is how much more work takes ten times as long: a larger file has the same headers.
    for name, workload, scale in (("Python", python, 10), ("GCC", gcc, 0), ("clang", clang, 12)):
        frequency = round(SAMPLES / measure(workload(bench, 1), runs=1).cpu)
        size = record(workload(bench, 1), frequency, recording)
        bench.note(f"{name}: {size:.0f} MB at {frequency} Hz")
        compare_unwinders(bench, name, recording)
        short = measure(report(bench, recording, "--no-inline"), RUNS)
        bench.note(f"report: {short.cpu:.3f} s of CPU")
        compare_reports(bench, name, recording, short.cpu)
        bench.at_most(f"{name}: peak MB of report", short.peak_mb, 48)
        recording.unlink()
        if not scale:
            continue
        growth = record(workload(bench, scale), frequency, recording) / size
        long = compare_lengths(bench, name, recording, short, growth)
        if workload is python:
            inlined = measure(report(bench, recording), RUNS)
            bench.at_most("Python: report with inlines over without", inlined.cpu / long.cpu, 2)
        recording.unlink()
