"""`symbolize` of a single address, against the release, llvm-symbolizer and the tool's own start.

The time depends on where the address lies, so each figure is the median over some addresses.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Bench, Command, Times, build_release, in_turn, measure, times_as_fast

from suites import dwarf, pdb

ADDRESS_COUNT = 15


class Case(NamedTuple):
    binary: Path
    addresses: Sequence[str]
    cold_rounds: int
    over_peer: float  # the least speed, as a multiple of llvm-symbolizer's
    of_version: float  # the least warm speed, as a share of that of `unspool --version`


def symbolize(unspool: Path, case: Case, address: str) -> Command:
    return [unspool, "symbolize", "--json", "-e", case.binary, address]


def milliseconds(times: Sequence[Times]) -> str:
    return f"{1e3 * median(median(one.wall) for one in times):.2f} ms"


def compare_cold(bench: Bench, case: Case, release: Path) -> None:
    results = [in_turn(symbolize(bench.unspool, case, address), symbolize(release, case, address),
                       [bench.unspool, "--version"], rounds=case.cold_rounds)
               for address in case.addresses]
    ours, released, version = zip(*results)
    ratios = [times_as_fast(our.wall, their.wall) for our, their in zip(ours, released)]
    floor = median(times_as_fast(our.wall, their.wall) for our, their in zip(version, released))
    what = f"{case.binary.name}, cold"
    bench.note(f"{what}: {milliseconds(ours)}; the release {milliseconds(released)}. By address, "
               f"{min(ratios):.2f} to {max(ratios):.2f} times as fast; --version {floor:.2f}")
    bench.at_least(f"{what}: times as fast as the release", median(ratios), 2)

    address = case.addresses[0]
    our, peer = in_turn(symbolize(bench.unspool, case, address),
                        [dwarf.PEER, "--output-style=JSON", "-e", case.binary, address],
                        rounds=case.cold_rounds)
    bench.at_least(f"{what}: times as fast as {dwarf.PEER}", times_as_fast(our.wall, peer.wall),
                   case.over_peer)


def compare_warm(bench: Bench, case: Case) -> None:
    """The disk cache holds no answers, so the addresses that filled it have no advantage."""
    version: Command = [bench.unspool, "--version"]
    look_ups = [symbolize(bench.unspool, case, address) for address in case.addresses]
    times = in_turn(*(command for look_up in look_ups for command in (look_up, version)),
                    rounds=31, is_warm=True)
    ours, starts = times[0::2], times[1::2]
    shares = [times_as_fast(our.wall, start.wall) for our, start in zip(ours, starts)]
    what = f"{case.binary.name}, warm"
    bench.note(f"{what}: {milliseconds(ours)}; --version {milliseconds(starts)}. By address, "
               f"{min(shares):.2f} to {max(shares):.2f} of its speed")
    bench.at_least(f"{what}: share of the speed of --version", median(shares), case.of_version)
    bench.at_most(f"{what}: peak MB",
                  max(measure(look_up, runs=1, is_warm=True).peak_mb for look_up in look_ups), 64)


def run(bench: Bench) -> None:
    release = build_release() / "unspool"
    ceph, windows_python = dwarf.fetch_ceph(), pdb.fetch_python()
    cases = [
        Case(dwarf.PYTHON, dwarf.code_addresses(dwarf.PYTHON), 21, 5, 2 / 3),
        Case(windows_python, pdb.code_addresses(windows_python), 21, 5, 2 / 3),
        # The sections of these two are compressed.
        Case(dwarf.LIBC, dwarf.code_addresses(dwarf.LIBC), 11, 2, 2 / 3),
        Case(ceph, dwarf.code_addresses(ceph), 1, 2, 1 / 3),
    ]
    for case in cases:
        case = case._replace(addresses=case.addresses[:ADDRESS_COUNT])
        compare_cold(bench, case, release)
        compare_warm(bench, case)
