"""What profiling costs a WebAssembly guest, and how long instrumenting takes."""

import os
import subprocess
from pathlib import Path

from harness import CACHE, ROOT, Bench, Command, conda_program, least_walls, measure

WORKLOADS = ROOT / "bench" / "workloads"
NODE: Command = ["node", "--no-warnings", ROOT / "tests" / "programs" / "wasm" / "run.js"]
GO_VERSION = "1.26"  # Debian's cannot build for WASI
RUNS = 7
LARGE_PROGRAM = 'package main\nimport _ "net/http/pprof"\nimport _ "go/types"\nfunc main() {}\n'


def build_go(source: Path, output: Path) -> Path:
    prefix = CACHE / f"go-{GO_VERSION}"
    if not (prefix / "bin" / "go").exists():
        create: Command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, f"go-nocgo={GO_VERSION}"], check=True)
    variables = {key: value for key, value in os.environ.items() if not key.startswith("GO")}
    variables.update(GOOS="wasip1", GOARCH="wasm", GOCACHE=str(CACHE / "go"), GOFLAGS="-trimpath",
                     CGO_ENABLED="0")
    subprocess.run([prefix / "bin" / "go", "build", "-o", output, source], env=variables,
                   check=True)
    return output


def slowdown(bench: Bench, engine: Command, module: Path, *arguments: str) -> float:
    """In per cent, for the whole command: instrumenting, compiling and naming are included."""
    record: Command = [bench.unspool, "wasm", "record", "-F100", "-o", bench.scratch / "p.pb.gz"]
    plain, profiled = least_walls([*engine, module, *arguments],
                                  [*record, module, "--", *engine, "{}", *arguments], runs=RUNS)
    return 100 * (profiled / plain - 1)


def run(bench: Bench) -> None:
    c_guest = bench.scratch / "compress.wasm"
    subprocess.run(["clang-19", "--target=wasm32-wasi", "-O2", "-g", "-o", c_guest,
                    WORKLOADS / "wasm_compress.c"], check=True)
    go_guest = build_go(WORKLOADS / "wasm_json.go", bench.scratch / "json.wasm")
    wasmer: Command = [conda_program("wasmer", "wasmer"), "run", "--cranelift"]

    for name, engine in (("node", NODE), ("wasmer", wasmer)):
        bench.at_most(f"C compression on {name} at 100 Hz, % slower",
                      slowdown(bench, engine, c_guest, "compress", "150"), 15)
        bench.at_most(f"Go's JSON encoder on {name} at 100 Hz, % slower",
                      slowdown(bench, engine, go_guest, "600"), 15)
        worst = slowdown(bench, engine, c_guest, "fibonacci", "42")
        bench.note(f"The worst case on {name}, a tiny recursive function: {worst:.0f}% slower")

    (bench.scratch / "large.go").write_text(LARGE_PROGRAM)
    large = build_go(bench.scratch / "large.go", bench.scratch / "large.wasm")
    megabytes = large.stat().st_size / 1e6
    cost = measure([bench.unspool, "wasm", "instrument", large, "-o", bench.scratch / "out.wasm"])
    bench.at_most(f"Instrumenting a module of {megabytes:.1f} MB, seconds for 10 MB",
                  cost.wall * 10 / megabytes, 1)
