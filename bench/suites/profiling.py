"""`report`, on recordings of Python and of two compilers, against samply and perf script."""

import mmap
import struct
import subprocess
from pathlib import Path
from statistics import median

from harness import ROOT, Bench, Command, conda_program, in_turn, measure, times_as_fast

STACK_COPY = 32768
SAMPLES = 15_200  # of that size, they make 500 MB
ROUNDS, RUNS, REPEATS = 9, 5, 10
RICH_OUTPUTS = ["x.html", "x.pb.gz", "x.json"]
EXIT, SAMPLE, FINISHED_ROUND = 4, 9, 68  # perf's types of records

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


def write_repeated(recording: Path, repeated: Path) -> None:
    """The same process, with all its samples taken again and again: a longer recording of the same
    distinct stacks."""
    time_at, header_size = 24, 104  # the time follows a record's header, pc and thread
    with (open(recording, "rb") as source, open(repeated, "wb") as out,
          mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as data):
        start, size = struct.unpack_from("<QQ", data, 40)
        records, at = [], start
        while at < start + size:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            records.append((kind, at, length))
            at += length
        times = [struct.unpack_from("<Q", data, at + time_at)[0]
                 for kind, at, _ in records if kind == SAMPLE]
        span = max(times) - min(times) + 1
        out.write(data[:start])
        for repeat in range(REPEATS):
            block = bytearray()  # perf too writes a round at a time
            for kind, at, length in records:
                if kind in (SAMPLE, FINISHED_ROUND) or (repeat == 0 and kind != EXIT):
                    block += data[at:at + length]
                if kind == SAMPLE:
                    time = struct.unpack_from("<Q", data, at + time_at)[0] + repeat * span
                    struct.pack_into("<Q", block, len(block) - length + time_at, time)
                if kind == FINISHED_ROUND:
                    out.write(block)
                    block.clear()
            out.write(block)
        growth = out.tell() - start - size
        # Each feature that the header's last 32 bytes list has an offset and a size here.
        features = bytearray(data[start + size:])
        listed = int.from_bytes(data[header_size - 32:header_size], "little")
        for index in range(listed.bit_count()):
            offset = struct.unpack_from("<Q", features, 16 * index)[0]
            struct.pack_into("<Q", features, 16 * index, offset + growth)
        out.write(features)
        out.seek(48)
        out.write(struct.pack("<Q", size + growth))


def report(bench: Bench, recording: Path, output: str, *options: str) -> Command:
    return [bench.unspool, "report", *options, "-o", bench.scratch / output, recording]


def samply(bench: Bench, recording: Path) -> Command:
    return [conda_program("samply", "samply"), "import", "--save-only", "-o",
            bench.scratch / "samply.json", recording]


def compare_folded(bench: Bench, name: str, recording: Path) -> None:
    """The peers give no inlined calls, so the targets are for `--no-inline`."""
    commands = [report(bench, recording, "x.folded", "--no-inline"), samply(bench, recording),
                report(bench, recording, "inlined.folded")]
    ours, theirs, inlined, alone, floor, perf = in_turn(
        *commands, report(bench, recording, "x.folded", "--no-inline", "--jobs=1"),
        [bench.program("report_floor"), recording],
        ["perf", "script", "--no-inline", "-i", recording], rounds=ROUNDS)
    bench.note(f"ms of CPU: report {1000 * median(ours.cpu):.0f}, with one job "
               f"{1000 * median(alone.cpu):.0f}, samply {1000 * median(theirs.cpu):.0f}, perf "
               f"script {1000 * median(perf.cpu):.0f}; the floor, which maps the file and visits "
               f"its records, {1000 * median(floor.cpu):.0f}")
    bench.at_least(f"{name}: .folded, cold, times as fast as samply in CPU time",
                   times_as_fast(ours.cpu, theirs.cpu), 5)
    bench.at_least(f"{name}: .folded, cold, times as fast as perf script in CPU time",
                   times_as_fast(ours.cpu, perf.cpu), 15)
    bench.note(f"with inlines: {times_as_fast(inlined.cpu, theirs.cpu):.2f} times samply, and "
               f"{times_as_fast(inlined.cpu, perf.cpu):.2f} times perf script")
    ours, theirs, inlined = in_turn(*commands, rounds=ROUNDS, is_warm=True)
    bench.at_least(f"{name}: .folded, warm, times as fast as samply by the clock",
                   times_as_fast(ours.wall, theirs.wall), 8)
    bench.note(f"with inlines: {times_as_fast(inlined.wall, theirs.wall):.2f} times samply")


def compare_rich_outputs(bench: Bench, name: str, recording: Path) -> None:
    for state, is_warm, target in (("cold", False, 2.5), ("warm", True, 4)):
        theirs, *ours = in_turn(samply(bench, recording),
                                *(report(bench, recording, output) for output in RICH_OUTPUTS),
                                rounds=ROUNDS, is_warm=is_warm)
        for output, times in zip(RICH_OUTPUTS, ours):
            bench.at_least(f"{name}: {output[1:]}, {state}, times as fast as samply by the clock",
                           times_as_fast(times.wall, theirs.wall), target)


def compare_lengths(bench: Bench, name: str, recording: Path) -> None:
    repeated = bench.scratch / "repeated.data"
    write_repeated(recording, repeated)
    short, long = (measure(report(bench, path, f"{path.stem}.folded", "--no-inline"), RUNS)
                   for path in (recording, repeated))
    once, again = ({stack: int(count) for stack, _, count in
                    (line.rpartition(b" ") for line in lines.read_bytes().splitlines())}
                   for lines in (path.with_suffix(".folded") for path in (recording, repeated)))
    if sum(again.values()) != REPEATS * sum(once.values()):
        raise RuntimeError(f"{repeated} does not have {REPEATS} times the samples")
    bench.note(f"{len(once):,} distinct stacks in {short.peak_mb:.1f} MB; at ten times the length, "
               f"{len(again):,} in {long.peak_mb:.1f} MB")
    bench.at_most(f"{name}: peak MB of report", short.peak_mb, 48)
    bench.at_most(f"{name}: peak memory, long over short", long.peak_mb / short.peak_mb, 1.1)
    bench.at_most(f"{name}: time a byte, long over short", long.cpu / short.cpu / REPEATS, 1.1)
    if name == "Python":
        inlined = measure(report(bench, repeated, "inlined.folded"), RUNS)
        bench.at_most("Python: long report with inlines over without", inlined.cpu / long.cpu, 2)
    repeated.unlink()


def run(bench: Bench) -> None:
    recording = bench.scratch / "perf.data"
    for name, workload in (("Python", python), ("GCC", gcc), ("clang", clang)):
        frequency = round(SAMPLES / measure(workload(bench, 1), runs=1).cpu)
        size = record(workload(bench, 1), frequency, recording)
        bench.note(f"{name}: {size:.0f} MB at {frequency} Hz")
        compare_folded(bench, name, recording)
        compare_rich_outputs(bench, name, recording)
        compare_lengths(bench, name, recording)
        recording.unlink()
