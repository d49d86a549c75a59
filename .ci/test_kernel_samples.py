"""`report` on real samples of the kernel, which only root may take and name. Deferred call chains
need Linux 6.19."""

import os
from pathlib import Path

import pytest
from support.profiles import perf_record, samples_in, split_records, through, weights
from support.run import compile_program, run

CALLCHAIN_DEFERRED = 22
COPY = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000"]
EXECS = ["sh", "-c", "for i in $(seq 300); do /bin/true; done"]


def record_deferred(path, *command):
    library = compile_program("defers_chains.c", path.with_suffix(".so"), "-shared", "-fPIC")
    options = ["-q", "--no-bpf-event", "-F10000", "-g", "-e", "cpu-clock", "-o", "-"]
    piped = run("perf", "record", *options, "--", *command, text=False,
                env=os.environ | {"LD_PRELOAD": str(library)}).stdout
    assert any(kind == CALLCHAIN_DEFERRED for kind, _ in split_records(piped))
    path.write_bytes(piped)


def test_kernel_frames_follow_the_users(tmp_path):
    path = tmp_path / "perf.data"
    perf_record(path, *COPY, event="cpu-clock")
    stacks, _ = weights(path)
    assert {stack[1][:11] for stack in through(stacks, "read_zero")} != {"[incomplete"}
    assert all("__libc_start_main" in stack for stack in through(stacks, "read_zero"))

    # The list of another boot, in which the kernel lay elsewhere.
    lines = (line.split(" ", 1) for line in Path("/proc/kallsyms").read_text().splitlines())
    moved = "".join(f"{int(address, 16) - 0x200000:x} {rest}\n" for address, rest in lines)
    (tmp_path / "kallsyms").write_text(moved)
    moved_stacks, _ = weights(path, "--kallsyms", tmp_path / "kallsyms")
    assert samples_in(moved_stacks, "read_zero") == samples_in(stacks, "read_zero")


@pytest.mark.parametrize("call_graph", ["dwarf", "fp", "deferred"])
def test_samples_in_execve_have_no_false_user_frame(tmp_path, call_graph):
    path = tmp_path / "perf.data"
    if call_graph == "deferred":
        record_deferred(path, *EXECS)
    else:
        perf_record(path, *EXECS, event="cpu-clock",
                    options=["-F10000", f"--call-graph={call_graph}"])
    stacks, _ = weights(path)
    # In its last steps, execve has already given the thread the new program's registers.
    in_new_program = [stack for stack in through(stacks, "load_elf_binary") if stack[0] == "true"]
    first_frames = {stack[1] for stack in in_new_program}
    assert first_frames - {"_start"} == {"entry_SYSCALL_64_after_hwframe"}


@pytest.mark.parametrize("call_graph", ["dwarf", "fp"])
def test_the_old_pc_is_no_frame_in_a_new_program_at_the_same_addresses(tmp_path, call_graph):
    program = compile_program("execs_itself.c", tmp_path / "program", "-static")
    perf_record(tmp_path / "perf.data", program, "1000", event="cpu-clock",
                options=["-F10000", f"--call-graph={call_graph}"])
    stacks = through(weights(tmp_path / "perf.data")[0], "create_elf_tables")
    assert {stack[1] for stack in stacks} == {"entry_SYSCALL_64_after_hwframe"}


def test_deferred_chains_give_the_stacks_that_immediate_ones_do(tmp_path):
    record_deferred(tmp_path / "deferred.data", *COPY)
    perf_record(tmp_path / "immediate.data", *COPY, event="cpu-clock", options=["-g"])
    deferred, immediate = (through(weights(tmp_path / f"{name}.data")[0], "read_zero")
                           for name in ("deferred", "immediate"))
    assert deferred == immediate and all("read" in stack for stack in deferred)
