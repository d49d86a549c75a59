"""`report` on Intel PT recordings, which are made by single-stepping a real program."""

import json
import random
import re
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
from support import stepping
from support.profiles import read_folded
from support.pt_recording import Recording, record_run
from support.run import BUILD, ROOT, compile_program, run, unspool


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    # Loading the C++ runtime as a library would take millions of steps.
    flags = ["-g", "-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections"]
    program = compile_program("traced.cpp", folder / "traced", *flags, compiler="g++")
    libraries = [
        compile_program("traced_library.c", folder / name, "-shared", f"-DROUNDS={rounds}")
        for name, rounds in [("first.so", 3), ("second.so", 5)]
    ]
    child = compile_program("empty_main.c", folder / "child", "-static-pie", compiler="gcc")
    events = stepping.step_through(folder, program, *libraries, child)
    steps = [step for step in events if isinstance(step, stepping.Step) and step.kind is not None]
    stacks = Counter((step.tid, *step.stack) for step in steps)
    recording = record_run(events)
    return SimpleNamespace(
        folder=folder,
        events=events,
        steps=steps,
        stacks=stacks,
        inner_parts={(s[0], s[-n:]) for s in stacks for n in range(1, len(s))},
        recording=recording,
        path=recording.write(folder / "per_cpu.data"),
    )


def read_places(path):
    """Instruction counts by thread and stack. A mark is a string, and code a file and offset."""
    counts = Counter()
    for thread in json.loads(path.read_text())["threads"]:
        frames, functions, strings = (thread[k] for k in ("frameTable", "funcTable", "stringArray"))
        tid, stacks = int(str(thread["tid"]).split(".")[0]), []  # after an exec it has a suffix
        for frame, prefix in zip(thread["stackTable"]["frame"], thread["stackTable"]["prefix"]):
            function = frames["func"][frame]
            place = strings[functions["name"][function]]
            if (resource := functions["resource"][function]) >= 0:
                place = strings[thread["resourceTable"]["name"][resource]], frames["address"][frame]
            stacks.append((*((tid,) if prefix is None else stacks[prefix]), place))
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            counts[stacks[stack]] += weight
    return counts


def report(recording, **options):
    output = recording.with_suffix(".json")
    summary = unspool("report", "--no-inline", "-o", output, recording, **options).stdout
    counts = read_places(output)
    assert f"{counts.total():,} instructions, " in summary
    return counts, summary


def assert_nothing_is_wrong(counts, traced):
    """Each stack is a real one, or after its mark the inner part of one."""
    for (tid, first, *rest), count in counts.items():
        if isinstance(first, str):
            assert (tid, tuple(rest)) in traced.inner_parts
        else:
            assert count <= traced.stacks[(tid, first, *rest)]


def position_of(traced, is_wanted, occurrence=0):
    events = enumerate(traced.events)
    return [i for i, e in events if isinstance(e, stepping.Step) and is_wanted(e)][occurrence]


def entering(traced, function):
    symbols = run("nm", traced.folder / "traced").stdout
    place = "traced", int(re.search(rf"^(\w+) T {function}$", symbols, re.MULTILINE)[1], 16)
    return lambda step: step.stack[-1] == place


def test_each_stack_of_a_trace_per_cpu_is_the_steppers(traced):
    mapped = [event.mapping for event in traced.events if isinstance(event, stepping.Mapped)]
    assert len({m.start for m in mapped if m.path.endswith(("first.so", "second.so"))}) == 1
    assert len({step.tid for step in traced.steps}) == 3
    counts, summary = report(traced.path)
    assert counts == traced.stacks
    assert re.search(rf"^{len(traced.steps):,} instructions, .* 100.0% complete", summary, re.M)
    assert "gap" not in summary


def test_a_trace_without_times_finds_its_mappings(traced, tmp_path):
    end = position_of(traced, entering(traced, "run_library"), 1)
    first = traced.events[0].tid
    events = [event for event in traced.events[:end] if event.tid == first]
    recording = record_run(events, per_cpu=False, has_times=False)
    recording.unit_of(first).leave(traced.events[end].pc)
    expected = Counter(
        (first, *e.stack) for e in events if isinstance(e, stepping.Step) and e.kind is not None
    )
    assert report(recording.write(tmp_path / "timeless.data"))[0] == expected


@pytest.mark.parametrize("per_cpu", [True, False])
def test_perf_and_unspool_both_decode_what_was_stepped(traced, tmp_path, per_cpu):
    recording = record_run(traced.events, per_cpu=per_cpu)
    path = recording.write(tmp_path / "perf.data", recording.whole_chunks())
    assert report(path)[0] == traced.stacks
    lines = run("perf", "script", "--itrace=i1ie", "-Ftid,ip", "-i", path).stdout.splitlines()
    decoded = sorted((line.split() for line in lines), key=lambda words: int(words[0]))
    expected = sorted(traced.steps, key=lambda step: step.tid)
    assert decoded == [[str(step.tid), f"{step.pc:x}"] for step in expected]


@pytest.mark.parametrize("per_cpu", [True, False])
def test_a_trace_of_the_kernel_too_gives_its_user_part(traced, tmp_path, per_cpu):
    recording = record_run(traced.events, per_cpu=per_cpu, traces_kernel=True)
    counts, summary = report(recording.write(tmp_path / "perf.data"))
    assert counts == traced.stacks and "gap" not in summary


def test_a_return_from_the_kernel_ends_a_gap(traced, tmp_path):
    """There is no second PSB at which decoding could go on."""
    path = record_run(traced.events, traces_kernel=True, psb_period=2**30).write(tmp_path / "gap")
    path.write_bytes(path.read_bytes().replace(b"/first.so\0", b"/other.so\0"))
    counts, summary = report(path)
    assert re.search(r"\d gaps?: binary missing", summary)
    assert any(place[0] == "second.so" for stack in counts for place in stack[1:])
    assert_nothing_is_wrong(counts, traced)


def test_a_chunk_whose_record_is_damaged_costs_only_itself(traced, tmp_path):
    chunks = traced.recording.chunks()
    chunks[12] = bytes(8) + chunks[12][8:]
    counts, summary = report(traced.recording.write(tmp_path / "damaged.data", chunks))
    assert f"{len(chunks[12]):,} bytes of the recording are unreadable" in summary
    assert 0.8 < counts.total() / len(traced.steps) < 1
    assert_nothing_is_wrong(counts, traced)


def test_names_and_call_counts(traced, tmp_path):
    outputs = [tmp_path / f"profile.{kind}" for kind in ("folded", "html", "pb.gz")]
    options = ["--inline-rows", *(f"--output={path}" for path in outputs)]
    summary = unspool("report", *options, traced.path).stdout
    stacks = read_folded(outputs[0])
    assert stacks.total() == len(traced.steps)
    own = {stack[stack.index("main") + 1:] for stack in stacks if "main" in stack}
    assert ("jumper", "leaf", "inlined_work") in own
    assert ("catcher", "leaf", "inlined_work") in own
    assert ("run_library", "library_work", "leaf") in own
    assert {s[-3:] for s in stacks if "worker" in s and "inlined_work" in s} == {
        ("worker", "leaf", "inlined_work")
    }
    instructions = sum(count for stack, count in stacks.items() if stack[-1] == "fibonacci")
    assert re.search(rf" {instructions:,} +1,973  fibonacci ", summary)
    assert re.search(r" -  inlined_work ", summary)

    pprof = run("go", "tool", "pprof", "-top", "-sample_index=calls", "-nodefraction=0", outputs[2])
    calls = {row[-1]: row[0] for row in map(str.split, pprof.stdout.splitlines())}
    leaf_calls = sum(map(entering(traced, "leaf"), traced.steps))
    assert [calls[name] for name in ("leaf", "tail_caller", "jumper", "handler")] == [
        str(leaf_calls), "200", "71", "1"
    ]
    assert '"instructions"' in outputs[1].read_text()


def test_a_pipe_gives_the_same(traced):
    expected = unspool("report", traced.path, text=False).stdout
    for data in (traced.recording.piped(), traced.path.read_bytes()):
        assert unspool("report", "-", input=data, text=False).stdout == expected


def test_a_late_start_gets_its_outer_frames_from_returns(traced, tmp_path):
    start = position_of(traced, entering(traced, "fibonacci"), 100)
    end = position_of(traced, entering(traced, "run_library"))
    tid = traced.events[start].tid
    recording = Recording()
    recording.name(tid, "traced", is_exec=False)
    recording.play(event for event in traced.events[:start] if isinstance(event, stepping.Mapped))
    steps = [step for step in traced.events[start:end] if step.tid == tid]
    recording.play(steps).unit_of(tid).leave(traced.events[end].pc)
    counts, summary = report(recording.write(tmp_path / "late.data"))
    above_main = min(len(step.stack) for step in steps) - 1
    mark = "[incomplete: trace starts here]"
    ran = [step for step in steps if step.kind is not None]
    assert counts == Counter((tid, mark, *step.stack[above_main:]) for step in ran)
    assert "0.0% complete" in summary and "gap" not in summary


def test_an_overflow_is_a_marked_gap(traced, tmp_path):
    start, end = (position_of(traced, entering(traced, "fibonacci"), n) for n in (100, 150))
    tid = traced.events[start].tid
    recording = record_run(traced.events[:start])
    recording.unit_of(tid).overflow(traced.events[end].pc)
    recording.play(event for event in traced.events[start:end] if event.tid != tid)
    counts, summary = report(recording.play(traced.events[end:]).write(tmp_path / "gap.data"))
    assert "  1 gap: trace overflowed\n" in summary
    assert {s[1] for s in counts if isinstance(s[1], str)} == {"[incomplete: trace overflowed]"}
    assert_nothing_is_wrong(counts, traced)
    # The few instructions between the last packet and the overflow are lost with it.
    missed = sum(event.tid == tid for event in traced.events[start:end])
    assert 0 <= len(traced.steps) - missed - counts.total() < 10


def test_a_full_buffer_is_a_marked_gap(traced, tmp_path):
    start, end = (position_of(traced, entering(traced, "fibonacci"), n) for n in (100, 150))
    tid = traced.events[start].tid
    recording = record_run([e for e in traced.events[:start] if e.tid == tid], per_cpu=False)
    unit = recording.unit_of(tid)
    unit.flush()
    recording.lose_trace_here(tid)
    size = len(unit.bytes)
    unit.synchronise(recording.time, traced.events[end].pc)
    recording.play(event for event in traced.events[end:] if event.tid == tid)
    before, after = unit.bytes[:size], unit.bytes[size:]
    chunks = [recording.chunk(tid, 0, before), recording.chunk(tid, size, after)]
    counts, summary = report(recording.write(tmp_path / "full.data", chunks))
    assert "  1 gap: trace lost\n" in summary
    assert_nothing_is_wrong(counts, traced)


def test_snapshots_that_overlap_count_once(traced, tmp_path):
    tid = traced.events[0].tid
    recording = record_run([e for e in traced.events if e.tid == tid], per_cpu=False)
    data = recording.unit_of(tid).bytes
    third = len(data) // 3
    chunks = [recording.chunk(tid, 0, data[: 2 * third]), recording.chunk(tid, 0, data[third:])]
    counts, summary = report(recording.write(tmp_path / "snapshots.data", chunks, is_snapshot=True))
    assert_nothing_is_wrong(counts, traced)
    assert 0.9 < counts.total() / sum(step.tid == tid for step in traced.steps) <= 1


@pytest.mark.parametrize("fault", ["missing", "zeroed", "garbled"])
def test_decoding_goes_on_after_a_damaged_chunk(traced, tmp_path, fault):
    chunks = traced.recording.chunks()
    head, size = chunks[12][:48], len(chunks[12]) - 48
    damaged = {"missing": b"", "zeroed": head + bytes(size), "garbled": head + b"\x02" * size}
    chunks[12] = damaged[fault]
    counts, summary = report(traced.recording.write(tmp_path / "damaged.data", chunks))
    reason = {"missing": "trace lost", "garbled": "trace does not fit the code"}.get(fault, "")
    assert re.search(rf"\d gaps?: {reason}", summary)
    assert 0.8 < counts.total() / len(traced.steps) < 1
    assert any(place[0] == "second.so" for stack in counts for place in stack[1:])
    if fault != "zeroed":  # zeros are padding, so the loss shows only some branches later
        assert_nothing_is_wrong(counts, traced)


def test_a_packet_that_a_loss_cut_is_part_of_the_loss(traced, tmp_path):
    chunks = traced.recording.chunks()
    for lost in range(4, len(chunks)):
        path = traced.recording.write(tmp_path / "lost.data", chunks[:lost] + chunks[lost + 1:])
        summary = unspool("report", "--no-inline", path).stdout
        assert not re.search(r"gaps?: (?!trace lost)", summary)


def test_padding_does_not_complete_a_packet_that_the_end_of_a_trace_cut(tmp_path):
    events = stepping.step_through_brief_run(tmp_path)
    tid = events[0].tid
    recording = record_run([e for e in events if e.tid == tid], per_cpu=False)
    data = recording.units[tid].bytes
    counts = []
    for size in range(30, len(data)):
        path = recording.write(tmp_path / "cut.data", [recording.chunk(tid, 0, data[:size])])
        summary = unspool("report", "--no-inline", path).stdout
        assert not re.search(r"gaps?: (?!trace lost)", summary), size
        counts.append(int(re.search(r"([\d,]+) instructions, ", summary)[1].replace(",", "")))
    assert counts == sorted(counts) and counts[-1] > 1000


def test_a_missing_binary_is_a_counted_gap(traced, tmp_path):
    path = tmp_path / "missing.data"
    path.write_bytes(traced.path.read_bytes().replace(b"/first.so\0", b"/other.so\0"))
    counts, summary = report(path)
    assert re.search(r"\d gaps?: binary missing", summary) and "other.so" in summary
    assert any(place[0] == "second.so" for stack in counts for place in stack[1:])
    assert_nothing_is_wrong(counts, traced)

    shutil.copy(traced.folder / "first.so", tmp_path / "other.so")
    assert "100.0% complete" in unspool("report", "--symbols", tmp_path, path).stdout


def test_what_cannot_be_decoded_is_refused(traced, tmp_path):
    recording = record_run(traced.events[:1000], has_times=False)
    assert "--per-thread" in unspool("report", recording.write(tmp_path / "a"), status=1).stderr
    recording.traces_kernel, recording.traces_user = True, False
    assert "intel_pt//u" in unspool("report", recording.write(tmp_path / "b"), status=1).stderr


def test_damaged_recordings_never_crash(traced, tmp_path):
    whole = record_run(traced.events[:20000], psb_period=256).write(tmp_path / "whole").read_bytes()
    generator = random.Random(8)
    for attempt in range(60):
        data = bytearray(whole[: generator.randrange(len(whole))] if attempt % 4 == 0 else whole)
        for _ in range(generator.choice([1, 10, 50])):
            data[generator.randrange(len(data))] = generator.randrange(256)
        (tmp_path / "damaged").write_bytes(data)
        done = unspool("report", "--no-inline", tmp_path / "damaged", status=None, timeout=20)
        assert done.returncode in (0, 1) and "Sanitizer" not in done.stderr, attempt
        assert "runtime error" not in done.stderr, attempt


def test_a_build_without_libipt_says_so(traced, tmp_path):
    """Links the tool again, with the two files that the option changes."""
    sources = [ROOT / "src/source/pt" / name for name in ("packets.c", "packets_absent.c")]
    flags = ["-DUSP_HAVE_LIBIPT=0", f"-I{ROOT}/src", f"-I{ROOT}/include"]
    run("gcc", "-c", *flags, *sources, cwd=tmp_path)
    link = run("ninja", "-C", BUILD, "-t", "commands", "-s", "unspool").stdout
    link = re.sub(r"\S+/pt/(packets\w*)\.c\.o", rf"{tmp_path}/\1.o", link)
    run("sh", "-c", link.replace("-o unspool", f"-o {tmp_path}/unspool"), cwd=BUILD)
    assert "install libipt-dev" in run(tmp_path / "unspool", "report", traced.path, status=1).stderr
