"""What the agent costs on a tree that keeps two cores busy with native, Python, JVM and node
programs, and what BPF costs Python under `record`. AGENT_SECONDS sets how long the tree is watched.

The agent writes to a folder, serves, and sends to a receiver of each kind. It starts with an empty
disk cache, and its start counts. BPF needs root."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import mean

from agents import agent_running, cpu_seconds, group_running, status_mb
from harness import ROOT, Bench, Command, empty_disk_cache
from overheads import is_whole, percent_of, read_folded, seconds_in_turn, slowdowns_of

SECONDS = float(os.environ.get("AGENT_SECONDS", 120))
WARM_UP_SECONDS = 3
CORES = 2
ROUNDS, TURNS = 15, 128
WORKLOADS = ROOT / "bench" / "workloads"
WITNESSES = {"native": "bench_fixed_wor", "Python": "(busy.py)", "Java": "SteadyWork.",
             "JavaScript": "(steady_node.js)"}


class Receiver(BaseHTTPRequestHandler):
    sizes: dict[str, list[int]] = {}

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        protocol = "Pyroscope" if "/ingest" in self.path else "OTLP"
        self.sizes.setdefault(protocol, []).append(len(body))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def busy_tree(bench: Bench) -> Command:
    subprocess.run(["javac", "-d", bench.scratch, WORKLOADS / "SteadyWork.java"], check=True)
    programs: list[Command] = [
        [bench.program("fixed_work"), "3000"],
        ["/usr/bin/python3", WORKLOADS / "busy.py", "3000"],
        ["java", "-Xmx256m", "SteadyWork", "3000"],
        ["node", WORKLOADS / "steady_node.js"],
    ]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:CORES]))
    script = " & ".join(shlex.join(map(str, program)) for program in programs) + " & wait"
    return ["taskset", "-c", cores, "sh", "-c", script]


def judge_profiles(bench: Bench) -> None:
    folded = bench.scratch / "all.folded"
    subprocess.run([bench.unspool, "report", "-o", folded, bench.scratch / "profiles"], check=True,
                   stdout=subprocess.DEVNULL)
    stacks = read_folded(folded)
    shares = Counter({name: percent_of(stacks, lambda stack: frame in stack)
                      for name, frame in WITNESSES.items()})
    bench.note(f"{sum(stacks.values()):,} samples: "
               + ", ".join(f"{share:.0f}% {name}" for name, share in shares.items()))
    bench.at_least("% of stacks that are whole", percent_of(stacks, is_whole), 97)
    files = sorted((bench.scratch / "profiles").iterdir())
    sizes = {"a file": [path.stat().st_size for path in files], **Receiver.sizes}
    bench.note("Bytes for each interval of 15 s: "
               + ", ".join(f"{mean(each[:-1]):,.0f} for {name}" for name, each in sizes.items()))


def run_agent(bench: Bench) -> None:
    empty_disk_cache()
    with (ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver,
          group_running(busy_tree(bench), bench.scratch) as tree):
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{receiver.server_port}"
        time.sleep(WARM_UP_SECONDS)
        command: Command = [bench.unspool, "agent", "--pid", str(tree.pid), "--http", ":0", "--dir",
                            bench.scratch / "profiles", "--pyroscope", url, "--otlp", url]
        with agent_running(command, bench.scratch / "log") as agent:
            time.sleep(SECONDS / 2)
            first_half = cpu_seconds(agent.pid)
            time.sleep(SECONDS / 2 + 1)
            used, peak_mb = cpu_seconds(agent.pid), status_mb(agent.pid, "VmHWM:")
        receiver.shutdown()
    for line in (bench.scratch / "log").read_text().splitlines()[1:]:
        bench.note(line)
    judge_profiles(bench)
    bench.note(f"In the second half it takes {200 * (used - first_half) / SECONDS / CORES:.2f}%")
    bench.at_most("the agent's share of two cores, in per cent", 100 * used / SECONDS / CORES, 0.5)
    bench.at_most("its peak memory, in MB", peak_mb, 100)


def run_record(bench: Bench) -> None:
    log = bench.scratch / "record.log"

    def start(profiler: Command) -> "subprocess.Popen[str]":
        with open(log, "a") as errors:
            return subprocess.Popen(
                [*profiler, "/usr/bin/python3", "-B", WORKLOADS / "python_in_turns.py"], text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)

    record: Command = [bench.unspool, "record", "-F1000", "-o", bench.scratch / "out.folded"]
    profilers: list[Command] = [[], record, [*record, "--frames=native"]]
    mixed, native = slowdowns_of([seconds_in_turn(start, profilers, TURNS) for _ in range(ROUNDS)])
    if "by stopping them" in log.read_text() or "[Python]" not in log.read_text():
        sys.exit(f"BPF was not used:\n{log.read_text()}")
    bench.note(f"Under record with BPF, Python is slower by {mixed}, "
               f"and with native frames alone by {native}")
    bench.at_most("Python's slowdown at 1 kHz with BPF, in per cent", mixed.usual, 3)


def run(bench: Bench) -> None:
    run_agent(bench)
    if os.geteuid() == 0:
        run_record(bench)
    else:
        bench.note("BPF's cost to Python is not measured: that needs root")
