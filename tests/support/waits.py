"""Reads profiles of tests/programs/waits.c, and of other programs that wait."""

import re
from collections import Counter

from support.stacks import build

CALLS_OF_WAYS = {"on_mutex": "[futex]", "on_pipe": "[read]", "on_sleep": "[clock_nanosleep]"}


def build_waits(cpu="x86_64"):
    return build("waits.c", cpu, "-D_GNU_SOURCE")


def waits_of(stacks, *functions):
    """The samples of the whole stacks that hold all the functions, by their last frame."""
    calls = Counter()
    for stack, count in stacks.items():
        if set(functions) <= set(stack) and not stack[1].startswith("[incomplete"):
            calls[stack[-1]] += count
    return calls


def lost_samples(summary):
    found = re.search(r"([\d,]+) more were lost", summary)
    return int(found[1].replace(",", "")) if found else 0


def assert_measured(samples, truth, summary):
    """Within 10%. A sampler that is kept from running loses samples, and says how many. It then
    gives up to 50 of them to the stack that it finds afterwards."""
    lost = lost_samples(summary)
    allowance = 0.1 * truth + (lost + 50 if lost else 0)
    assert abs(samples - truth) <= allowance, (samples, truth, summary)
