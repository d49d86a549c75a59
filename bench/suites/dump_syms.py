"""`dump-syms` of Debian's kernel, whose code holds megabytes of padding, against that of an
ordinary C program."""

import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness import CACHE, Bench, measure

PYTHON = Path("/usr/bin/python3.11d")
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


def seconds_per_megabyte(bench: Bench, binary: Path, runs: int) -> float:
    cost = measure([bench.unspool, "dump-syms", binary, "-o", bench.scratch / "out.sym"], runs=runs)
    megabytes = dwarf_megabytes(binary)
    bench.note(f"{binary.name}, with {megabytes:.0f} MB of DWARF: {cost.cpu:.2f} s of CPU and "
               f"{cost.peak_mb:.0f} MB; {1e3 * cost.cpu / megabytes:.0f} ms for each MB")
    return cost.cpu / megabytes


def run(bench: Bench) -> None:
    kernel = seconds_per_megabyte(bench, fetch_vmlinux(), runs=1)
    python = seconds_per_megabyte(bench, PYTHON, runs=3)
    bench.at_most("Time for each byte of DWARF, vmlinux over python3.11d", kernel / python, 2)
