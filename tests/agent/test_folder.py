"""An agent's folder, and `report` of it."""

import gzip
import resource
import shutil
import signal
import time
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from support.agent import agent_of, labelled_stacks, profiles_in
from support.profiles import needs_perf_events, own_part, summarised_count
from support.run import unspool, wait_for
from support.saved_profiles import made_pprof, pprof_tool, stacks_of

pytestmark = needs_perf_events


@pytest.fixture(scope="module")
def kept(service, tmp_path_factory):
    """The folder, the agent's log, and the times before its start and after its end."""
    folder = tmp_path_factory.mktemp("kept") / "new" / "folder"
    before = datetime.now(timezone.utc)
    with agent_of(service, "--dir", folder, "--label", "region=north east") as agent:
        agent.await_metric("unspool_profiles_total", 5)
    return folder, agent.log, before, datetime.now(timezone.utc)


def test_pprof_reads_the_same_stacks_as_report(kept):
    theirs = Counter()
    for (labels, stack), count in labelled_stacks(*profiles_in(kept[0])).items():
        assert dict(labels)["region"] == "north east" and dict(labels)["thread"]
        theirs[(dict(labels)["process"], *stack)] += count
    assert theirs == stacks_of(kept[0])
    assert own_part(theirs, "serve") == ["main", "prefork", "serve"]
    assert f"{theirs.total():,} samples in {len(profiles_in(kept[0]))} profiles" in kept[1]


def test_the_names_tell_the_times_and_leave_no_gap(kept):
    folder, _, end, after = kept
    for number, path in enumerate(profiles_in(folder)):
        start_text, length = path.name.removesuffix("ms.pb.gz").split("-")
        start = datetime.strptime(start_text, "%Y%m%dT%H%M%S.%f%z")
        assert start >= end - timedelta(milliseconds=5)
        assert number == 0 or start <= end + timedelta(milliseconds=5)
        end = start + timedelta(milliseconds=int(length))
    assert end <= after
    assert "Time: " in pprof_tool("-raw", path)


def test_sigterm_writes_the_open_interval(service, tmp_path):
    with agent_of(service, "--dir", tmp_path, interval=3600) as agent:
        agent.get("/debug/pprof/profile?seconds=1").read()
    (path,) = profiles_in(tmp_path)
    assert own_part(stacks_of(path), "serve") == ["main", "prefork", "serve"]


def test_sigkill_leaves_only_whole_files(service, tmp_path):
    for delay in (0, 0.03, 0.07):
        with agent_of(service, "--dir", tmp_path, interval=0.1) as agent:
            agent.await_metric("unspool_delivered_profiles_total", 1)
            time.sleep(delay)
            agent.end(signal.SIGKILL)
    assert len(profiles_in(tmp_path)) >= 3
    for path in tmp_path.iterdir():
        assert gzip.decompress(path.read_bytes())


def test_only_the_latest_files_are_kept_and_only_its_own_are_removed(service, tmp_path):
    others = [tmp_path / "notes.txt", tmp_path / "20200101-mine.pb.gz"]
    earlier = [tmp_path / "20200101T000000.000Z-15000ms.pb.gz",
               tmp_path / ".unspool-2147483647-0.tmp"]
    for path in others + earlier:
        path.write_bytes(bytes(10000))
    with agent_of(service, "--dir", tmp_path, "--keep", "16K", "--frames", "native",
                  interval=0.1) as agent:
        agent.await_metric("unspool_delivered_profiles_total", 6)
        written = agent.metric("unspool_delivered_profiles_total")
    own = sorted(set(tmp_path.iterdir()) - set(others))
    assert all(path.exists() for path in others) and not any(path.exists() for path in earlier)
    assert 0 < len(own) < written and sum(path.stat().st_blocks * 512 for path in own) <= 16384


def test_a_full_disk_loses_nothing_once_there_is_room(service, tmp_path):
    with agent_of(service, "--dir", tmp_path, "--no-cache") as agent:
        _, most = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (100, most))
        agent.await_metric("unspool_queued_profiles", 3)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (most, most))
        wait_for(lambda: "takes profiles again" in agent.log)
    assert agent.log.count("cannot be written") == 1 and "dropped" not in agent.log
    assert f"{stacks_of(tmp_path).total():,} samples in" in agent.log
    assert sorted(tmp_path.iterdir()) == profiles_in(tmp_path)


def test_a_folder_that_is_removed_is_made_again(service, tmp_path):
    with agent_of(service, "--dir", tmp_path / "folder") as agent:
        agent.await_metric("unspool_delivered_profiles_total", 1)
        (tmp_path / "folder").rename(tmp_path / "moved")
    assert profiles_in(tmp_path / "folder")


@pytest.fixture
def quarter(tmp_path):
    """Fifteen files of a minute each, across the end of a leap day. Each has one function."""
    start = datetime(2028, 2, 29, 23, 50)
    for minute in range(15):
        name = f"{start + timedelta(minutes=minute):%Y%m%dT%H%M%S}.000Z-60000ms.pb.gz"
        (tmp_path / name).write_bytes(gzip.compress(made_pprof({(f"in_{minute}",): (1, 1000)})))
    return tmp_path


def minutes_in(*arguments):
    return sorted(int(stack[-1].removeprefix("in_")) for stack in stacks_of(*arguments))


@pytest.mark.parametrize("options, minutes", [
    ((), range(15)),
    (("--since", "10m", "--until", "5m"), range(5, 10)),
    (("--since", "5m"), range(10, 15)),
    (("--until", "+100s"), range(2)),
    (("--since", "+61s", "--until", "+62s"), [1]),
    (("--since", "1s"), [14]),
    (("--since", "2d"), range(15)),
])
def test_a_range_of_time_picks_whole_intervals(quarter, options, minutes):
    assert minutes_in(quarter, *options) == list(minutes)
    assert minutes_in(*profiles_in(quarter), *options) == list(minutes)


def test_the_dates_of_a_range_are_told(quarter):
    errors = unspool("report", quarter, "--since", "2m").stderr
    assert "120 s from 2028-03-01 00:03:00 UTC" in errors


def test_a_sum_that_is_saved_beside_its_parts_is_not_counted_again(quarter):
    unspool("report", quarter, "-o", quarter / "sum.pb.gz")
    assert stacks_of(quarter).total() == 15


def test_the_kernel_s_addresses_stay_secret(kept):
    assert "0xffff" not in pprof_tool("-raw", *profiles_in(kept[0]))


def test_a_range_without_intervals_is_an_error(quarter):
    errors = unspool("report", quarter, "--since", "+1h", status=1).stderr
    assert "no interval lies in that range" in errors


def test_a_damaged_file_costs_only_itself(quarter):
    profiles_in(quarter)[0].write_bytes(b"")
    (quarter / "notes.txt").write_text("not a profile")
    done = unspool("report", quarter)
    assert summarised_count(done.stdout) == 14
    assert done.stderr.count("warning") == 1 and "T235000" in done.stderr


def test_the_folders_of_several_machines_are_merged_and_compared(quarter, tmp_path_factory):
    fleet = tmp_path_factory.mktemp("fleet")
    for host in ("north", "south"):
        shutil.copytree(quarter, fleet / host)
    assert set(stacks_of(fleet, "--since", "2m").values()) == {2}
    assert "in_14" not in unspool("diff", "--since", "2m", fleet / "north", fleet / "south").stdout


def test_an_empty_folder_is_an_error(tmp_path):
    assert "holds no .pb.gz files" in unspool("report", tmp_path, status=1).stderr
