"""Profiles that other tools write, with `go tool pprof` as the judge."""

import os

import pytest
from support.golang import go
from support.run import PROGRAMS, compile_program, run, tool, unspool
from support.saved_profiles import (assert_same_shares, made_pprof, our_shares, pprof_shares,
                                    pprof_tool, pprof_traces, stacks_of)


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    go("go", "build", "-o", "service", PROGRAMS / "profiles_itself.go", cwd=folder)
    run(folder / "service", cwd=folder)
    return folder


@pytest.mark.parametrize("kind", ["cpu", "heap", "allocs", "block", "mutex", "goroutine"])
def test_go_profiles_give_the_table_that_pprof_gives(go_profiles, kind):
    path = go_profiles / f"{kind}.pprof"
    assert_same_shares(our_shares(path), pprof_shares(path))
    assert "complete" not in unspool("report", path).stdout


def test_a_go_heap_profile_has_exact_bytes_in_each_column(go_profiles):
    def megabytes(value, function):
        stacks = stacks_of("--value", value, go_profiles / "heap.pprof")
        return sum(size for stack, size in stacks.items() if stack[-1] == function) >> 20

    assert (megabytes("allocated", "main.keep"), megabytes("in-use", "main.keep")) == (4, 3)
    assert (megabytes("allocated", "main.discard"), megabytes("in-use", "main.discard")) == (6, 0)


@pytest.mark.parametrize("extension", [".pb.gz", ".html"])
def test_go_labels_and_lines_survive_a_conversion(go_profiles, extension, tmp_path):
    unspool("report", "-o", tmp_path / f"middle{extension}", go_profiles / "cpu.pprof")
    unspool("report", "-o", tmp_path / "last.pb.gz", tmp_path / f"middle{extension}")
    ours = {"".join(line for line in trace.splitlines(True) if not line.endswith(":  service\n")): n
            for trace, n in pprof_traces(tmp_path / "last.pb.gz").items()}
    assert any("tenant:  blue" in trace for trace in ours)
    assert ours == pprof_traces(go_profiles / "cpu.pprof")


def test_go_profiles_merge_as_pprof_merges_them(go_profiles):
    paths = [go_profiles / "block.pprof", go_profiles / "mutex.pprof"]
    assert_same_shares(our_shares(*paths), pprof_shares(*paths))


@pytest.fixture(scope="module")
def gperftools_profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gperftools")
    program = compile_program("inlined_spin.c", folder / "program", "-g")
    run(program, env=os.environ | {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": folder / "cpu"})
    return folder / "cpu"


def test_gperftools_addresses_get_names_from_the_binary(gperftools_profile, tmp_path):
    stacks = stacks_of(gperftools_profile)
    assert stacks.most_common(1)[0][0][-3:] == ("main", "outer", "inner")
    raw = pprof_tool("-raw", gperftools_profile).split("Locations")[0]
    assert sum(stacks.values()) == sum(int(line.split()[0]) for line in raw.splitlines()
                                       if line.startswith(" "))
    pprof_tool("-proto", f"-output={tmp_path / 'bare.pb.gz'}", gperftools_profile)
    converted = stacks_of(tmp_path / "bare.pb.gz")
    assert sum(converted.values()) == sum(stacks.values())
    assert converted.most_common(1)[0][0][-2:] == ("outer", "inner")


def test_without_the_binary_gperftools_frames_are_offsets(gperftools_profile, tmp_path):
    moved = tmp_path / "moved"
    moved.write_bytes(gperftools_profile.read_bytes().replace(b"/program\n", b"/missing\n"))
    assert stacks_of(moved).most_common(1)[0][0][-1].startswith("missing+0x")
    assert "/missing: the file was not found" in unspool("report", moved).stdout


def test_any_allocation_may_fail_while_addresses_are_named(gperftools_profile, tmp_path):
    done = run(tool("starve"), "saved", gperftools_profile, tmp_path, gperftools_profile.parent)
    assert int(done.stdout) > 100


def test_a_gperftools_heap_profile_has_its_totals(tmp_path):
    variables = {"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": tmp_path / "sort"}
    run("sort", PROGRAMS / "inlined_spin.c", env=os.environ | variables)
    path = sorted(tmp_path.glob("sort.*.heap"))[-1]
    heading = path.read_text().split("@")[0].translate(str.maketrans(":[]", "   ")).split()
    assert sum(stacks_of(path).values()) == int(heading[3]) > 0
    assert sum(stacks_of("--value", "allocated", path).values()) == int(heading[5])


@pytest.mark.parametrize("is_packed", [True, False])
def test_pprof_as_node_writes_it_with_no_mappings(tmp_path, is_packed):
    path = tmp_path / "node.pb"
    path.write_bytes(made_pprof({("run", "fib"): [3, 3000], ("run",): [1, 1000]},
                                [("sample", "count"), ("wall", "microseconds")], is_packed))
    assert stacks_of(path) == {("[unknown]", "run", "fib"): 3, ("[unknown]", "run"): 1}
    assert_same_shares(our_shares(path), pprof_shares(path))
