"""Bare Debian roots, in which nothing of the checkout or of this machine can be seen."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.run import BUILD, CACHE, ROOT, run

# The mounts are in a namespace of the command's own, and so end with it. After a mere chroot, the
# kernel would refuse the user namespaces that some tests and Chromium's sandbox need.
ENTER = """set -e; mount --bind "$1" "$1"; cd "$1"; shift
    mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
    pivot_root . mnt; cd /; umount --lazy mnt; exec "$@" """


class Root:
    def __init__(self, path):
        self.path = path

    def shell(self, script, user="root", timeout=900, status=0):
        """Runs in the user's home. Returns standard output and standard error together."""
        return run("unshare", "--mount", "sh", "-c", ENTER, "-", self.path, "runuser", "--login",
                   user, "-c", f"set -e; exec 2>&1; {script}", timeout=timeout,
                   status=status).stdout

    def install(self, *packages):
        self.shell("DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "
                   + " ".join(packages))

    def add_package(self, pattern):
        """Copies in one of the files that `make dist` has made, and returns its path there."""
        package = max((BUILD / "dist").glob(pattern), key=os.path.getmtime)
        return "/srv/" + Path(shutil.copy(package, self.path / "srv")).name

    def add_repository(self):
        run("git", "clone", "-q", "--bare", "--no-local", ROOT, self.path / "srv/unspool.git")
        (self.path / "etc/gitconfig").write_text("[safe]\n\tdirectory = *\n")
        return "file:///srv/unspool.git"


@pytest.fixture(scope="session")
def base():
    """This machine's release of Debian, from this machine's mirror."""
    release = re.search(r"^VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text(), re.M)[1]
    folder = CACHE / "roots" / release
    if not (folder / "home/user").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                     f"Codename: {release}").stdout.split()[0]
        run("debootstrap", "--variant=minbase", release, folder, mirror, timeout=1800)
        run("chroot", folder, "useradd", "--create-home", "--shell", "/bin/bash", "user")
    return folder


@pytest.fixture
def root(base, tmp_path):
    run("cp", "-a", base, tmp_path / "root")
    shutil.copy("/etc/hosts", tmp_path / "root/etc")
    shutil.copytree("/etc/apt/apt.conf.d", tmp_path / "root/etc/apt/apt.conf.d", dirs_exist_ok=True)
    made = Root(tmp_path / "root")
    made.shell("apt-get update -qq")
    yield made
    run("rm", "-rf", "--one-file-system", made.path)
