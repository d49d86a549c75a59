"""What an agent makes of processes that come, go and change. `--cgroup` and `--all` watch more than
a test's own processes, so they run only in a virtual machine, in .ci/test_machine_agent.py."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.agent import agent_of, busy_service, labelled_stacks, profiles_in, run_watched
from support.profiles import PARANOIA, needs_perf_events, own_part, started
from support.run import UNSPOOL, compile_program, run, unspool, wait_for
from support.saved_profiles import stacks_of
from support.scenes import sections

pytestmark = needs_perf_events

SHF_COMPRESSED = 0x800
USER = ({"user": 65534, "group": 65534, "extra_groups": []}
        if os.geteuid() == 0 and PARANOIA <= 2 else {})


def build_worker(output, function, *flags):
    return compile_program("worker.c", output, f"-DWORK={function}", *flags)


def test_an_ordinary_user_gets_whole_named_stacks():
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o777)
        program = shutil.copy(UNSPOOL, home)
        with started(build_worker(home / "worker", "serve"), "60000", **USER) as service:
            with agent_of(service.pid, "--dir", home / "profiles", program=program,
                          **USER) as agent:
                agent.await_metric("unspool_samples_total", 50)
                assert "TracerPid:\t0\n" in Path(f"/proc/{service.pid}/status").read_text()
        assert own_part(stacks_of(home / "profiles"), "serve") == ["main", "serve"]


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["with id", "without id"])
def test_a_binary_that_is_replaced_or_deleted_keeps_its_own_names(tmp_path, flags):
    for version in ("old", "new"):
        build_worker(tmp_path / version, f"in_{version}", "-g", *flags)
    run_watched(tmp_path, "cp old app; ./app 600 & sleep 0.3; mv new app; ./app 400 & sleep 0.3; "
                          "rm app; wait")
    found = {(dict(labels)["pid"], frame)
             for labels, stack in labelled_stacks(*profiles_in(tmp_path / "profiles"))
             for frame in stack if frame in ("in_old", "in_new")}
    assert sorted(frame for _, frame in found) == ["in_new", "in_old"] and len(dict(found)) == 2


def test_the_time_that_went_unsampled_is_stated(tmp_path):
    """At 19 Hz a process of 10 ms ends before its first sample. The shell knows the truth."""
    build_worker(tmp_path / "worker", "work")
    agent, output = run_watched(
        tmp_path, "for i in {1..150}; do ./worker 10; done >/dev/null; ./worker 500; times", hz=19)
    used = sum(60 * int(minutes) + float(seconds)
               for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", output))
    unsampled = used - stacks_of(tmp_path / "profiles").total() / 19
    stated = re.search(r"([\d.]+) s of [\d.]+ s of CPU time went unsampled", agent.log)
    assert unsampled > 1.4 and float(stated[1]) == pytest.approx(unsampled, rel=0.1)
    share = re.search(r"(\d+)% of the CPU time was not sampled",
                      unspool("report", tmp_path / "profiles").stdout)
    assert int(share[1]) == pytest.approx(100 * unsampled / used, rel=0.1)


def test_processes_that_have_ended_leave_nothing_behind(tmp_path):
    """Each has a binary and a name of its own, and generated code, whose map is held open."""
    build_worker(tmp_path / "worker", "work", "-DWITH_PERF_MAP", "-Wl,--build-id=none")
    script = ("echo ready; while read -r; do for i in {1..60}; do cp worker w$i; ./w$i 8; rm w$i; "
              "done >/dev/null; echo done; done")
    with started("bash", "-c", script, stdin=subprocess.PIPE, cwd=tmp_path) as shell:
        with agent_of(shell.pid, "--module-budget", "0") as agent:
            def held():
                maps = Path(f"/proc/{agent.process.pid}/maps").read_text()
                files = map(os.path.realpath, Path(f"/proc/{agent.process.pid}/fd").iterdir())
                return maps.count(f"{tmp_path}/w") + sum("/perf-" in path for path in files)

            print(file=shell.stdin, flush=True)
            wait_for(held)
            assert shell.stdout.readline() == "done\n"
            wait_for(lambda: not held())


def test_libraries_that_were_unloaded_are_let_go(tmp_path):
    library = build_worker(tmp_path / "plugin.so", "work", "-shared", "-fPIC")
    script = f"""if True:
        import _ctypes, mmap, select
        handle = _ctypes.dlopen("{library}")
        print("ready", flush=True)
        while not select.select([0], [], [], 0)[0]:
            pass
        _ctypes.dlclose(handle)
        while True:
            mmap.mmap(-1, 1 << 20, prot=mmap.PROT_EXEC).close()"""
    with started("/usr/bin/python3", "-c", script, stdin=subprocess.PIPE) as process:
        with agent_of(process.pid, "--module-budget", "0", "--frames", "native") as agent:
            maps = Path(f"/proc/{agent.process.pid}/maps")
            wait_for(lambda: "plugin.so" in maps.read_text())
            print(file=process.stdin, flush=True)
            wait_for(lambda: "plugin.so" not in maps.read_text())


def test_debug_data_that_does_not_fit_costs_only_lines(tmp_path):
    build_worker(tmp_path / "worker", "work", "-g")
    agent, _ = run_watched(tmp_path, "./worker 200", "--debug-data", "1")
    assert own_part(stacks_of(tmp_path / "profiles"), "work") == ["main", "work"]
    assert agent.log.count("/worker: the ") == 1 and "more than --debug-data" in agent.log


def mark_compressed(path, name):
    image = bytearray(path.read_bytes())
    index = [section[0] for section in sections(path)].index(name)
    flags_offset = int.from_bytes(image[40:48], "little") + 64 * index + 8
    image[flags_offset:flags_offset + 8] = SHF_COMPRESSED.to_bytes(8, "little")
    path.write_bytes(image)


def test_a_debug_file_that_would_expand_to_a_gigabyte_is_passed_over(tmp_path):
    worker = build_worker(tmp_path / "worker", "work", "-g")
    run("sh", "-c", "head -c 1G /dev/zero | zstd -q -1 >zeros", cwd=tmp_path)
    header = (2).to_bytes(8, "little") + (1 << 30).to_bytes(8, "little") + (1).to_bytes(8, "little")
    (tmp_path / "section").write_bytes(header + (tmp_path / "zeros").read_bytes() + bytes(1 << 20))
    run("llvm-objcopy-19", f"--update-section=.debug_info={tmp_path}/section", worker)
    mark_compressed(worker, ".debug_info")
    with started(worker, "60000") as service, agent_of(service.pid) as agent:
        wait_for(lambda: "more than --debug-data" in agent.log)
        assert agent.status_mb("VmHWM") < 500


def test_a_library_that_is_cut_short_stops_nothing(tmp_path):
    build_worker(tmp_path / "worker.so", "work", "-shared", "-fPIC", "-g")
    build_worker(tmp_path / "other", "in_other")
    run("gcc", "-o", "host", "./worker.so", cwd=tmp_path)
    run_watched(tmp_path, "ulimit -c 0; ./host 5000 & sleep 0.5; : >worker.so; wait; ./other 200")
    assert own_part(stacks_of(tmp_path / "profiles"), "in_other") == ["main", "in_other"]


@pytest.mark.parametrize("arguments, message", [
    ("--dir x", "give one of --pid, --cgroup and --all"),
    ("--pid 1 --all --dir x", "give one of --pid, --cgroup and --all"),
    ("--pid 1", "say where the profiles go"),
    ("--pid 1 --http :0 --keep 1G", "--keep needs --dir"),
    ("--pid 1 --dir x --keep lots", "--keep takes a number of bytes"),
    ("--pid 1 --dir x --interval 0", "--interval takes"),
    ("--pid 1 --dir x --label region", "--label takes KEY=VALUE"),
    ("--pid 1 --dir x --label a-b=c", "--label takes KEY=VALUE"),
    ("--pid 1 --dir x --label thread=1", "cannot set process, thread"),
    ("--pid 1 --dir x --label a=1 --label a=2", "one key twice"),
    ("--pid 1 --dir x --otlp-token y", "need --otlp"),
    ("--pid 1 --http nowhere", "is not an address"),
    ("--dir x -- true", "starts no command"),
])
def test_wrong_usage(tmp_path, arguments, message):
    assert message in unspool("agent", *arguments.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_used_is_told_at_once(tmp_path):
    errors = unspool("agent", "--pid", 2**31 - 1, "--http", ":0", status=1).stderr
    assert "no such process" in errors
    (tmp_path / "file").touch()
    with busy_service() as service:
        errors = unspool("agent", "--pid", service.pid, "--dir", tmp_path / "file", status=1).stderr
    assert f"{tmp_path}/file" in errors
