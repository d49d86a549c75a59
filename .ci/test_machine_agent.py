"""The agent on a cgroup and on a whole machine, which is a virtual one of the test's own."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml
from arm_machine import SYSROOT, make_root, outcome, run_scripts
from support.agent import labelled_stacks, profiles_in
from support.run import ROOT, compile_program, run
from support.saved_profiles import stacks_of
from support.stacks import TARGETS

EXAMPLES = ROOT / "examples" / "fleet"
UNIT = (EXAMPLES / "unspool-agent.service").read_text()
CAPABILITIES = " ".join(re.findall(r"^AmbientCapabilities=(.*)", UNIT, re.M)).split()
CONTAINER = "0123456789abcdef" * 4
POD = "6f1c2a3e-1111-4222-8333-944445555666"
WEB = "/system.slice/web.service"
IN_POD = (f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice"
          f"/cri-containerd-{CONTAINER}.scope")

# Every script starts with these. An agent has begun once it has made its folder.
FUNCTIONS = """
enter() { mkdir -p /sys/fs/cgroup$1; echo 0 >/sys/fs/cgroup$1/cgroup.procs; }
begin() {
    folder=$1; shift
    "$@" --dir $folder --interval 1 --no-cache & agent=$!
    until ls $folder/*.pb.gz >/dev/null 2>&1 || ! kill -0 $agent; do sleep 0.1; done
}
finish() { kill $agent; wait $agent; }
contained() { exec unshare -m sh -c "mount --bind /images/$1 /app && exec /app/worker $2"; }
"""
# Three programs have one path, and only their own mount namespaces tell them apart.
SERVICES = f"""
(enter {WEB}; exec with_capabilities 0 /app/worker 700) &
web=$!
(enter {IN_POD}; contained pod 700) &
pod=$!
(enter /batch; contained batch 700)
wait $web $pod
"""
# A Python, and a library that only its owner can read and that is then deleted.
PRIVATE = """
chmod -R go= /private
/app/host 60000 >/tmp/ready & private=$!
until [ -s /tmp/ready ]; do sleep 0.1; done
rm -r /private
/usr/bin/python3.11 -Sc '
def called_back(item):
    print(flush=True)
    while True:
        pass
sorted([0], key=called_back)' >/tmp/printed & python=$!
until [ -s /tmp/printed ]; do sleep 0.1; done
"""


def mask_of(names):
    header = Path("/usr/include/linux/capability.h").read_text()
    return sum(1 << int(re.search(rf"#define {name}\s+(\d+)", header)[1]) for name in names)


def watch_private(name, capabilities):
    return (f"begin {name} with_capabilities {mask_of(capabilities)} unspool agent --all -F 99\n"
            "sleep 1; finish")


SCRIPTS = {
    # The kernel gives cgroups the perf_event controller only once any controller is enabled.
    "0-set-up": "mount -t cgroup2 none /sys/fs/cgroup && chmod 777 /out /tmp && "
                "echo +pids >/sys/fs/cgroup/cgroup.subtree_control && "
                "echo 2 >/proc/sys/kernel/perf_event_paranoid",
    "all": f"begin all unspool agent --all -F 99\n{SERVICES}\nfinish",
    "cgroup": "mkdir -p /sys/fs/cgroup/kubepods.slice\n"
              f"begin cgroup unspool agent --cgroup kubepods.slice -F 99\n{SERVICES}\nfinish",
    "brief": """
        mkdir /sys/fs/cgroup/brief
        begin brief unspool agent --cgroup /sys/fs/cgroup/brief -F 199
        (enter /brief; for i in $(seq 300); do /app/static 10; done >/dev/null)
        finish && cat /sys/fs/cgroup/brief/cpu.stat""",
    "full": """
        mkdir /small; mount -t tmpfs -o size=256k none /small
        /app/worker 60000 & worker=$!
        begin /small/full unspool agent --pid $worker
        cat /dev/zero >/small/filler; sleep 3; rm /small/filler; sleep 1
        kill $worker; wait $agent && cp -r /small/full .""",
    "filled": """
        mkdir /own; mount -t tmpfs -o size=1200k none /own
        for ms in $(seq 100 399); do echo old >/own/20200101T000000.${ms}Z-1ms.pb.gz; done
        unspool agent --pid $$ --dir /own --interval 0.5 & agent=$!
        until [ $(ls /own | grep -vc ^2020) -ge 2 ]; do sleep 0.1; done
        finish && ls /own""",
    "least": PRIVATE + "\n".join([
        watch_private("least", CAPABILITIES),
        *(watch_private(name, set(CAPABILITIES) - {name}) for name in CAPABILITIES),
        "kill $private $python"]),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def install(source, path, *flags):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        compile_program(source, root / path, "-g", *flags, compiler=TARGETS["aarch64"].compiler)

    root = make_root(tmp_path_factory.mktemp("machine") / "root")
    shutil.copytree(SYSROOT, root, symlinks=True, dirs_exist_ok=True)
    install("with_capabilities.c", "bin/with_capabilities")
    install("worker.c", "app/worker", "-DWORK=in_web")
    install("worker.c", "app/static", "-static")
    install("worker.c", "private/libwork.so", "-DWORK=in_library", "-shared", "-fPIC")
    run(TARGETS["aarch64"].compiler, "-o", root / "app" / "host", f"-L{root}/private", "-lwork",
        "-Wl,-rpath,/private")
    for name in ("pod", "batch"):
        install("worker.c", f"images/{name}/worker", f"-DWORK=in_{name}")
    results = run_scripts(root, {name: FUNCTIONS + text for name, text in SCRIPTS.items()})
    outcome(results, "0-set-up")
    return results


def places_of(folder, function):
    """The samples in a function, by their labels. Each stack must be whole."""
    places = Counter()
    for (labels, stack), count in labelled_stacks(*profiles_in(folder)).items():
        if function in stack:
            assert stack[0] == "_start" and stack[stack.index(function) - 1] == "main"
            places[labels] += count
    return places


def only_place(folder, function):
    (labels,) = places_of(folder, function)
    return {key: value for key, value in labels if key not in ("pid", "tid")}


def test_each_program_of_a_machine_has_its_own_labels_and_names(results):
    outcome(results, "all")
    web, pod, batch = (only_place(results / "all", function)
                       for function in ("in_web", "in_pod", "in_batch"))
    names = {"process": "worker", "thread": "worker"}
    assert web == {**names, "cgroup": WEB, "unit": "web.service"}
    assert pod.items() >= {**names, "cgroup": IN_POD, "pod": POD, "container": CONTAINER}.items()
    assert re.fullmatch(r"mnt-\d+", batch.pop("container"))
    assert batch == {**names, "cgroup": "/batch"}


def test_a_machine_s_profile_has_the_kernel_and_not_its_idle_time(results):
    frames = {frame for stack in stacks_of(results / "all") for frame in stack}
    assert "el0_svc" in frames and "do_idle" not in frames


def test_a_cgroup_has_those_below_it_and_no_others(results):
    outcome(results, "cgroup")
    assert only_place(results / "cgroup", "in_pod")["container"] == CONTAINER
    stacks = labelled_stacks(*profiles_in(results / "cgroup"))
    assert not [stack for _, stack in stacks if {"in_web", "in_batch"} & set(stack)]


def test_processes_of_ten_milliseconds_add_up_to_the_time_that_they_used(results):
    used = int(re.search(r"usage_usec (\d+)", outcome(results, "brief")[0])[1]) / 1e6
    sampled = stacks_of(results / "brief").total() / 199
    print(f"{sampled:.2f} s sampled of {used:.2f} s used")
    assert used > 3 and sampled == pytest.approx(used, rel=0.1)
    assert places_of(results / "brief", "work").total() > 0


def test_a_full_disk_loses_nothing_once_there_is_room(results):
    _, log = outcome(results, "full")
    assert "No space left on device" in log and "takes profiles again" in log
    assert f"{stacks_of(results / 'full').total():,} samples in" in log


def test_a_disk_that_is_full_of_old_profiles_gets_new_ones(results):
    names = outcome(results, "filled")[0].split()
    assert len(names) > 280 and names[0] > "20200101T000000.101Z" and names[-1] > "2021"


def is_complete(folder):
    stacks = stacks_of(folder) if profiles_in(folder) else {}
    wanted = [{"in_library"}, {"el0_svc"},
              {"_start", "<module> (<string>)", "called_back (<string>)"}]
    return all(any(frames <= set(stack) for stack in stacks) for frames in wanted)


def test_the_unit_s_capabilities_are_enough(results):
    assert is_complete(results / "least"), outcome(results, "least")[1]


@pytest.mark.parametrize("name", CAPABILITIES)
def test_the_unit_needs_each_of_its_capabilities(results, name):
    assert not is_complete(results / name)


def test_the_daemon_set_asks_for_the_same():
    pod = yaml.safe_load((EXAMPLES / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    added = pod["containers"][0]["securityContext"]["capabilities"]["add"]
    assert [f"CAP_{name}" for name in added] == [*CAPABILITIES, "CAP_IPC_LOCK"] and pod["hostPID"]
