"""`dump-syms` against `llvm-gsymutil --convert`, each with all cores: two C programs, a huge
compressed C++ one, and Debian's kernel, whose code holds megabytes of padding."""

import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from statistics import median

from harness import CACHE, Bench, Command, in_turn, measure, times_as_fast
from suites.dwarf import LIBC, PYTHON, fetch_ceph

PEER = "llvm-gsymutil-19"
KERNEL_PACKAGE = "linux-image-amd64-dbg"


def current_kernel_package() -> str:
    """The package with a version in its name, on which the lasting name depends."""
    dependencies = subprocess.check_output(["apt-cache", "depends", KERNEL_PACKAGE], text=True)
    return re.findall(r"Depends: (linux-image-\S+-dbg)", dependencies)[0]


def unpack_vmlinux(package: Path, destination: Path) -> None:
    """Stops at vmlinux, which comes before gigabytes of modules."""
    command = ["dpkg-deb", "--fsys-tarfile", str(package)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as unpacker:
        with tarfile.open(fileobj=unpacker.stdout, mode="r|") as archive:
            member = next(m for m in archive if m.isfile() and "/vmlinux-" in m.name)
            with archive.extractfile(member) as source, open(destination, "wb") as sink:
                shutil.copyfileobj(source, sink)


def fetch_vmlinux() -> Path:
    kept = CACHE / "inputs" / "vmlinux"
    if not kept.exists():
        package = current_kernel_package()
        print(f"Fetching {package} (850 MB) with apt-get, for {kept}", flush=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as name:
            folder = Path(name)
            subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
            unpack_vmlinux(next(folder.glob("*.deb")), folder / "vmlinux")
            shutil.move(folder / "vmlinux", kept)
    return kept


def dwarf_megabytes(binary: Path) -> float:
    headers = subprocess.check_output(["llvm-objdump-19", "-h", binary], text=True)
    return sum(int(size, 16) for size in re.findall(r" \.debug_\w+ +(\w+) ", headers)) / 1e6


def debug_file(binary: Path) -> Path:
    """The peer does not look for it."""
    notes = subprocess.check_output(["llvm-readelf-19", "-n", binary], text=True)
    folder, name = re.findall(r"Build ID: (\w\w)(\w+)", notes)[0]
    return Path("/usr/lib/debug/.build-id") / folder / f"{name}.debug"


def compare(bench: Bench, binary: Path, rounds: int, dwarf: Path | None = None) -> float:
    """Returns our CPU time."""
    our_command: Command = [bench.unspool, "dump-syms", binary, "-o", bench.scratch / "out.sym"]
    peer_command: Command = [PEER, "--convert", dwarf or binary, "-o", bench.scratch / "out.gsym"]
    ours, peer = in_turn(our_command, peer_command, rounds=rounds)
    bench.note(f"{binary.name}: {median(ours.wall):.2f} s, {median(ours.cpu):.2f} s of CPU and "
               f"{measure(our_command, runs=1).peak_mb:.0f} MB; "
               f"{PEER} {median(peer.wall):.2f} s and {median(peer.cpu):.2f} s of CPU")
    bench.at_least(f"{binary.name}, times as fast", times_as_fast(ours.wall, peer.wall), 1)
    bench.at_least(f"{binary.name}, times as fast in CPU time",
                   times_as_fast(ours.cpu, peer.cpu), 1)
    return median(ours.cpu)


def run(bench: Bench) -> None:
    vmlinux = fetch_vmlinux()
    python = compare(bench, PYTHON, rounds=15) / dwarf_megabytes(PYTHON)
    compare(bench, LIBC, rounds=15, dwarf=debug_file(LIBC))
    kernel = compare(bench, vmlinux, rounds=3) / dwarf_megabytes(vmlinux)
    compare(bench, fetch_ceph(), rounds=1)
    bench.at_most("Time for each byte of DWARF, vmlinux over python3.11d", kernel / python, 2)
