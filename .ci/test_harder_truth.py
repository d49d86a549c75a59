"""The true stacks of Go, hand-written assembly and MinGW, each held to its floor."""

import json
from pathlib import Path

import pytest
from support.minidump import THREAD, THREADS, Minidump
from support.run import BUILD, ROOT, run, unspool

TRUTH = ROOT.parent / "shared" / "truth" / "truth"
TABLE = TRUTH.with_name("harder.tsv")
ROWS = [line.split() for line in TABLE.read_text().splitlines() if not line.startswith("#")]
FLOORS = {f"{platform}/{name}": float(floor) for name, platform, floor, *_ in filter(None, ROWS)}
# The emulator lets each callee on Windows x64 overwrite the 32 bytes above its return address. Go
# reserves no such space, so in some of this case's states a return address no longer exists.
OVERWRITTEN = "windows-x86_64/esbuild"


def truth(verb, case, *options):
    return run(TRUTH, verb, "--cases", TABLE, case, *options, timeout=900).stdout


@pytest.mark.parametrize("case", [case for case in FLOORS if case != OVERWRITTEN])
def test_floor(case):
    command = f"{BUILD}/unspool stack --json --symbols {{symbols}} {{dump}}"
    assert "1 of 1 cases reach their floor" in truth("score", case, "--run", command)


def holds_in_order(stack, addresses):
    words = iter(memoryview(stack).cast("Q"))
    return all(address in words for address in addresses)


def is_exact(thread, true_stack):
    found = [int(frame["offset"], 16) for frame in thread["frames"] if frame["trust"] != "scan"]
    return len(found) >= len(true_stack) and all(
        0 <= address - frame <= 1 for address, frame in zip(true_stack, found))


def test_floor_among_the_states_that_still_hold_their_return_addresses(capsys):
    folder = Path(truth("make", OVERWRITTEN).split()[-1])
    true_stacks = json.loads((folder / "truth.json").read_text())["stacks"]
    dump = Minidump((folder / "threads.dmp").read_bytes())
    stacks = [dump.at(size, at) for _, _, _, size, at, _, _ in dump.entries(THREADS, THREAD)]
    report = unspool("stack", "--json", "--symbols", folder / "bin", folder / "threads.dmp").stdout
    scores = [is_exact(thread, true_stack) for thread, true_stack, stack
              in zip(json.loads(report)["threads"], true_stacks, stacks, strict=True)
              if holds_in_order(stack, true_stack[1:])]
    with capsys.disabled():
        print(f"\n{OVERWRITTEN}: {sum(scores)} of {len(scores)} exact; the other "
              f"{len(stacks) - len(scores)} states have lost a return address")
    assert len(scores) >= 0.97 * len(stacks)
    assert 100 * sum(scores) / len(scores) >= FLOORS[OVERWRITTEN]
