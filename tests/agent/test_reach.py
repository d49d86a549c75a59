"""An agent that runs as root reads no more on a process's behalf than that process could. In each
case the only file that names the process's function is a separate one, in some place."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.agent import agent_of
from support.profiles import samples_in, started
from support.run import compile_program, run
from support.saved_profiles import stacks_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="watching another user needs root")

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
SECRET = "secret_function"


@pytest.fixture
def home():
    """A folder that all may enter. root/ is to be a process's root, and holds a stripped program
    that links to `worker.debug`, which lies outside."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "root").mkdir(0o755)
        program = compile_program("worker.c", folder / "root" / "worker", "-g", "-static",
                                  f"-DWORK={SECRET}")
        run("objcopy", "--only-keep-debug", program, folder / "worker.debug")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/worker.debug", program)
        yield folder


def watch(home, *command, **identity):
    """Returns the stacks and the agent's log."""
    shutil.rmtree(home / "profiles", ignore_errors=True)
    with started(*command, "60000", **identity) as process:
        with agent_of(process.pid, "--dir", home / "profiles", interval=0.1) as agent:
            agent.await_metric("unspool_samples_total", 20)
    return stacks_of(home / "profiles"), agent.log


def is_named(home, *command, **identity):
    return samples_in(watch(home, *command, **identity)[0], SECRET) > 0


def is_named_in_own_root(home):
    return is_named(home, "chroot", f"--userspec={NOBODY}:{NOBODY}", home / "root", "/worker")


def test_a_debug_file_is_used_only_if_the_user_may_read_it(home):
    program, debug_file = home / "root" / "worker", home / "root" / "worker.debug"
    (home / "worker.debug").rename(debug_file)
    assert is_named(home, program, **AS_NOBODY)
    run("setfacl", "-m", f"user:{NOBODY}:-", debug_file)
    assert not is_named(home, program, **AS_NOBODY)
    run("setfacl", "-b", debug_file)
    debug_file.chmod(0o640)
    stacks, log = watch(home, program, **AS_NOBODY)
    assert not samples_in(stacks, SECRET) and "the process's user may not read it" in log
    assert is_named(home, program, **{**AS_NOBODY, "extra_groups": [0]})
    assert is_named(home, program)


def test_a_link_into_a_closed_folder_is_not_followed(home):
    (home / "closed").mkdir(0o700)
    (home / "worker.debug").rename(home / "closed" / "worker.debug")
    (home / "root" / "worker.debug").symlink_to("../closed/worker.debug")
    assert not is_named(home, home / "root" / "worker", **AS_NOBODY)
    (home / "closed").chmod(0o711)
    assert is_named(home, home / "root" / "worker", **AS_NOBODY)


@pytest.mark.parametrize("target", ["{home}/worker.debug", "../worker.debug", "worker.debug"])
def test_a_link_does_not_lead_out_of_the_root(home, target):
    (home / "root" / "worker.debug").symlink_to(target.format(home=home))
    assert not is_named_in_own_root(home)


def test_a_link_is_resolved_within_the_root(home):
    (home / "root" / "store").mkdir()
    (home / "worker.debug").rename(home / "root" / "store" / "names")
    (home / "root" / "worker.debug").symlink_to("/../store/./names")
    assert is_named_in_own_root(home)


def test_a_pipe_in_a_debug_file_s_place_stops_nothing(home):
    os.mkfifo(home / "root" / "worker.debug")
    assert not is_named_in_own_root(home)


def test_what_root_s_process_may_read_is_not_lent_to_another_s(home):
    (home / "worker.debug").rename(home / "root" / "worker.debug")
    (home / "root" / "worker.debug").chmod(0o600)
    (home / "root" / "renamed").symlink_to("worker")
    script = ("echo ready; read -r; ./worker 200; "
              f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups ./renamed 200")
    with started("sh", "-c", script.replace("read -r", "read -r _"), stdin=subprocess.PIPE,
                 cwd=home / "root") as shell:
        with agent_of(shell.pid, "--dir", home / "profiles") as agent:
            shell.communicate("\n")
            agent.end(None)
    stacks = stacks_of(home / "profiles")
    assert samples_in(stacks, "renamed") > 50
    assert {stack[0] for stack in stacks if SECRET in stack} == {"worker"}


def test_a_split_unit_is_sought_only_in_the_root(home):
    """The program names its .dwo file by an absolute path, and only that has its inlined calls."""
    compile_program("worker.c", home / "worker", "-g", "-gsplit-dwarf", "-static")
    (home / "worker").rename(home / "root" / "worker")
    (dwo,) = home.glob("*.dwo")

    def has_inlined_calls():
        return samples_in(watch(home, "chroot", home / "root", "/worker")[0], "count_up") > 0

    assert not has_inlined_calls()
    inside = home / "root" / dwo.relative_to("/")
    inside.parent.mkdir(parents=True)
    shutil.copy(dwo, inside)
    assert has_inlined_calls()


def watch_generated_code(home, write_map, *arguments, **identity):
    """Returns whether the code was named, and the agent's log."""
    program = compile_program("generates_code.c", home / "jit")
    with (started(program, *arguments, stdin=subprocess.PIPE, **identity) as process,
          agent_of(process.pid, "--dir", home / "profiles", interval=0.1) as agent):
        print(file=process.stdin, flush=True)
        address, pid = process.stdout.readline().split()
        write_map(home / "map", f"{address} 10 {SECRET}\n")
        perf_map = Path(f"/tmp/perf-{pid}.map")
        perf_map.symlink_to(home / "map")
        try:
            agent.await_metric("unspool_samples_total", agent.metric("unspool_samples_total") + 150)
            agent.end()
        finally:
            perf_map.unlink()
    return samples_in(stacks_of(home / "profiles"), SECRET) > 0, agent.log


@pytest.mark.parametrize("mode, is_used", [(0o644, True), (0o600, False)])
@pytest.mark.parametrize("arguments, identity", [((), AS_NOBODY), ((str(NOBODY),), {})],
                         ids=["never root", "forked by root"])
def test_a_perf_map_is_used_only_if_the_user_may_read_it(home, arguments, identity, mode, is_used):
    def write_map(path, line):
        path.write_text(line)
        path.chmod(mode)

    assert watch_generated_code(home, write_map, *arguments, **identity)[0] == is_used


def test_a_perf_map_cannot_fill_the_memory(home):
    is_used, log = watch_generated_code(home, lambda path, line: path.write_text(line * 10**6))
    assert not is_used and "is larger than the agent has room for" in log


def test_a_process_that_gains_privileges_is_not_lost_in_silence(home):
    program = compile_program("worker.c", home / "privileged")
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    script = f"echo ready; read -r _; exec {program} 60000"
    with started("sh", "-c", script, stdin=subprocess.PIPE) as shell, agent_of(shell.pid) as agent:
        print(file=shell.stdin, flush=True)
        agent.end(None, status=1)
    assert f"process {shell.pid}: is no longer sampled" in agent.log
