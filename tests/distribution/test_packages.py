"""Each package installs in a bare Debian root, and then profiles a program or prints a trace. The
git repository holds the last commit, so commit a change before testing it here."""

import platform
import re
import shutil

import pytest

from support.run import CACHE, ROOT, run

BUILD_TOOLS = ("git", "gcc", "libc6-dev", "cmake", "make")
BUSY = "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done"


def assert_profiles(root, tool):
    said = root.shell(f"{tool} record -o profile.folded -o profile.html -- sh -c '{BUSY}'", "user")
    stacks = (root.path / "home/user/profile.folded").read_text().splitlines()
    whole = [stack for stack in stacks if "__libc_start_main" in stack]
    assert "Wrote" in said and len(whole) > 0.8 * len(stacks) > 5


def assert_names_a_crash(root, library):
    said = root.shell(f"LD_PRELOAD={library} UNSPOOL_CRASH_DIR=dumps sh -c 'kill -SEGV $$'", "user",
                      status=139)
    assert re.search(r"\d  0x\w+  kill in libc\.so\.6", said), said


def assert_cpp_example_runs(root, examples, flags):
    root.install("g++", "pkg-config")
    said = root.shell(f"c++ -g -O2 {examples}/exceptions.cpp {flags} && ./a.out", "user")
    assert re.search(r" read_port.* at .*exceptions\.cpp:\d+", said), said


def assert_python_package_works(root, venv):
    assert_profiles(root, f"{venv}/bin/unspool")
    assert_names_a_crash(root, f"$PWD/{venv}/lib/libunspool-crash.so")
    shutil.copy(ROOT / "examples/crash_summary.py", root.path / "srv")
    said = root.shell(f"{venv}/bin/python /srv/crash_summary.py dumps/*.dmp", "user")
    assert said.startswith("Signature: ") and "kill, line 0" in said


def test_the_deb(root):
    root.install(root.add_package("*.deb"))
    assert_profiles(root, "unspool")
    assert_names_a_crash(root, "libunspool-crash.so")
    assert_cpp_example_runs(root, "/usr/share/doc/unspool/examples",
                            "$(pkg-config --cflags --libs unspool)")
    assert root.shell("dpkg --verify unspool; dpkg --purge unspool >/dev/null; "
                      "find /usr -iname '*unspool*'") == ""


def test_the_archive(root):
    root.shell(f"mkdir tool && tar -xf {root.add_package('*-linux-*.tar.gz')} -C tool "
               "--strip-components 1", "user")
    assert_profiles(root, "tool/bin/unspool")
    assert_names_a_crash(root, "$PWD/tool/lib/libunspool-crash.so")
    assert_cpp_example_runs(root, "tool/share/doc/unspool/examples",
                            "$(PKG_CONFIG_PATH=tool/lib/pkgconfig pkg-config --cflags --libs "
                            "unspool) -Wl,-rpath,$PWD/tool/lib")
    licences = {path.stem for path in (root.path / "home/user/tool").rglob("licences/*.txt")}
    assert {"libzstd", "libjansson", "llvm-19", "libstdc++-12", "zlib1g"} <= licences


def test_the_archive_and_the_wheel_run_on_glibc_2_28(root, tmp_path):
    """The root's own libc is replaced, for the tool and for the programs that it watches."""
    prefix = CACHE / "tools" / "oldest-libgcc"
    if not prefix.exists():
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
            "--override-channels", "libgcc", timeout=900)
    sysroot = CACHE / f"tools/sysroot-2.28/{platform.machine()}-conda-linux-gnu/sysroot"
    old = root.path / "srv/old"
    shutil.copytree(sysroot / "lib64", old / "lib64", ignore=shutil.ignore_patterns("*.a", "gconv"),
                    symlinks=True)
    shutil.copy(prefix / "lib/libgcc_s.so.1", old / "lib64")
    run("tar", "-xf", root.path / root.add_package("*-linux-*.tar.gz")[1:], "-C", old,
        "--strip-components", 1)
    run("gcc", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", "-O2", "-g", f"-I{old}/include",
        ROOT / "examples/crash_reporter.c", "-o", old / "program", f"-L{old}/lib", "-lunspool",
        "-Wl,-rpath,/lib,--allow-shlib-undefined", "-pthread")
    said = root.shell("""cd /srv/old; mkdir -p proc dev tmp
        mount -t proc proc proc; mount --rbind /dev dev
        chroot . /lib64/libc.so.6 | head -1
        chroot . /program || true
        chroot . /bin/unspool record --alloc --alloc-interval 1 -o - -- /bin/unspool inspect program
        """)
    assert "version 2.28" in said and re.search(r" serve .*crash_reporter\.c:\d+", said), said
    assert re.search(r"^unspool;.*__libc_start_main;.* \d+$", said, re.MULTILINE), said

    shutil.unpack_archive(root.path / root.add_package("*.whl")[1:], tmp_path / "wheel", "zip")
    for path in (tmp_path / "wheel").rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            needed = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", path).stdout)
            assert max(map(int, needed)) <= 28, path


def test_the_wheel(root):
    root.install("python3-venv")
    wheel = root.add_package("*.whl")
    root.shell(f"python3 -m venv venv && venv/bin/pip install --no-index {wheel}", "user")
    assert_python_package_works(root, "venv")


def test_pip_builds_from_a_git_url(root):
    root.install(*BUILD_TOOLS, "python3-venv", "python3-dev")
    root.shell(f"python3 -m venv venv && venv/bin/pip install git+{root.add_repository()}", "user")
    assert_python_package_works(root, "venv")


def test_pip_builds_without_isolation_and_with_all_optional_libraries(root):
    listed = (ROOT / "scripts/packages.txt").read_text()
    root.install("git", "python3-venv", "python3-pip", "python3-dev",
                 *re.findall(r"^build +(.*)", listed, re.MULTILINE))
    root.shell("python3 -m venv --system-site-packages --without-pip venv", "user")
    root.shell("venv/bin/python -m pip install --no-build-isolation --no-index "
               f"git+{root.add_repository()}", "user")
    assert_python_package_works(root, "venv")


def test_a_cmake_project_fetches_from_a_git_url(root):
    root.install(*BUILD_TOOLS, "g++")
    (root.path / "srv/app").mkdir()
    shutil.copy(ROOT / "examples/exceptions.cpp", root.path / "srv/app")
    (root.path / "srv/app/CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app CXX)
        include(FetchContent)
        FetchContent_Declare(unspool GIT_REPOSITORY {root.add_repository()} GIT_TAG HEAD)
        FetchContent_MakeAvailable(unspool)
        add_executable(app exceptions.cpp)
        target_link_libraries(app unspool::unspool)
    """)
    said = root.shell("cmake -S /srv/app -B build -DCMAKE_BUILD_TYPE=Debug && "
                      "cmake --build build --parallel $(nproc) && build/app", "user")
    assert re.search(r" read_port.* at .*exceptions\.cpp:\d+", said), said[-2000:]


@pytest.mark.parametrize("user, files", [("root", "$(xargs <tests/quick.txt)"), ("user", "")],
                         ids=["root", "user"])
def test_make_demo_and_make_test_set_themselves_up(root, user, files):
    """The whole suite takes so long that only the user runs it."""
    root.install("git", "make", "sudo")
    (root.path / "etc/sudoers.d/user").write_text("user ALL=(ALL) NOPASSWD: ALL\n")
    said = root.shell(f"git clone -q {root.add_repository()} && cd unspool && make demo", user)
    assert "The flame graph is at" in said and "busy.py" in said
    said = root.shell(f'cd unspool && make test PYTEST_FLAGS="{files}"', user, timeout=3600)
    assert "100% tests passed" in said and re.search(r"^\d+ passed", said, re.MULTILINE)
