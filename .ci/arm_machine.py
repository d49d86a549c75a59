"""A whole aarch64 machine in QEMU, with Debian's kernel, that runs some commands and powers off."""

import base64
import io
import shutil
import tarfile
from pathlib import Path

from support.hosts import HOSTS, build_for
from support.run import CACHE, run

DOWNLOADS = CACHE / "arm-machine-2"
# Where the packages below are unpacked: what the agent needs, and a Python for it to watch.
SYSROOT = DOWNLOADS / "sysroot"
PACKAGES = ("libdeflate-dev libbpf1 libelf1 zlib1g python3.11-minimal libpython3.11-minimal "
            "libexpat1").split()
LIBRARIES = {"aarch64-linux-gnu": "ld-linux-aarch64.so.1",
             "arm-linux-gnueabihf": "ld-linux-armhf.so.3"}

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mkdir /dev/pts; mount -t devpts none /dev/pts
export PATH=/bin
cd /out
for script in /scripts/*; do
    name=${script##*/}
    timeout 90 sh "$script" >"$name.out" 2>"$name.err" </dev/null
    echo $? >"$name.status"
done
echo BEGIN-RESULTS; tar -cz . | base64; echo END-RESULTS
poweroff -f
"""


def download():
    """Debian's arm64 packages, through a package list of our own."""
    if (DOWNLOADS / "vmlinuz").exists():
        return
    shutil.rmtree(DOWNLOADS, ignore_errors=True)
    (DOWNLOADS / "lists" / "partial").mkdir(parents=True)
    settings = ["APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Sandbox::User=root",
                f"Dir::State::Lists={DOWNLOADS}/lists", f"Dir::Cache={DOWNLOADS}",
                "Dir::State::status=/dev/null"]
    options = [f"-o{setting}" for setting in settings]
    run("apt-get", *options, "update", timeout=600)
    needs = run("apt-cache", *options, "depends", "linux-image-cloud-arm64").stdout.split()
    kernel = next(word for word in needs[1:] if word.startswith("linux-image-"))
    for names, folder in ((PACKAGES, SYSROOT),
                          ([kernel, "busybox-static"], DOWNLOADS / "unpacked")):
        run("apt-get", *options, "download", *names, cwd=DOWNLOADS, timeout=600)
        for package in DOWNLOADS.glob("*.deb"):
            run("dpkg-deb", "-x", package, folder)
            package.unlink()
    shutil.copy(next(DOWNLOADS.glob("unpacked/**/bin/busybox")), DOWNLOADS)
    shutil.copy(next(DOWNLOADS.glob("unpacked/boot/vmlinuz*")), DOWNLOADS / "vmlinuz")
    shutil.rmtree(DOWNLOADS / "unpacked")


def make_root(root):
    """The start of a file system: a shell, unspool, and the C libraries for both kinds of
    program."""
    download()
    for name in "bin dev lib out proc scripts sys tmp".split():
        (root / name).mkdir(parents=True)
    shutil.copy(DOWNLOADS / "busybox", root / "bin")
    host = HOSTS["aarch64"]._replace(flags="-O1", settings=(
        "-DUNSPOOL_WITH_LIBDEFLATE=ON", "-DUNSPOOL_WITH_LIBBPF=ON",
        f"-DCMAKE_INCLUDE_PATH={SYSROOT}/usr/include",
        f"-DCMAKE_LIBRARY_PATH={SYSROOT}/usr/lib/aarch64-linux-gnu"))
    shutil.copy(build_for("aarch64-machine", "unspool", host=host) / "unspool", root / "bin")
    for triple, loader in LIBRARIES.items():
        (root / "lib" / triple).mkdir()
        shutil.copy(f"/usr/{triple}/lib/{loader}", root / "lib")
        for name in ("libc.so.6", "libm.so.6", "libgcc_s.so.1"):
            shutil.copy(f"/usr/{triple}/lib/{name}", root / "lib" / triple)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    return root


def run_scripts(root, scripts):
    """Returns the folder that they ran in, with NAME.out, NAME.err and NAME.status for each."""
    for name, text in scripts.items():
        (root / "scripts" / name).write_text(text + "\n")
    run("sh", "-c", "find . | cpio -o -H newc --quiet >../initrd", cwd=root)
    done = run("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "2",
               "-m", "1024", "-nographic", "-nic", "none", "-no-reboot", "-kernel",
               DOWNLOADS / "vmlinuz", "-initrd", root.parent / "initrd", "-append",
               "console=ttyAMA0 loglevel=1 panic=-1", timeout=900)
    console = done.stdout
    assert "END-RESULTS" in console, console[-4000:] + done.stderr
    packed = base64.b64decode(console.split("BEGIN-RESULTS")[1].split("END-RESULTS")[0])
    results = Path(root.parent / "results")
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(results)
    return results


def outcome(results, name, status=0):
    """What a script printed, and its errors."""
    errors = (results / f"{name}.err").read_text()
    assert int((results / f"{name}.status").read_text()) == status, errors
    return (results / f"{name}.out").read_text(), errors
