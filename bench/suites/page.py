"""The flame graph of a profile with 100,000 distinct stacks, in headless Chromium."""

import random
import subprocess
import sys
import time

from harness import ROOT, Bench

sys.path.append(str(ROOT / "tests"))
from support.browser import chromium  # noqa: E402
from support.made_recording import write_recording  # noqa: E402

STACKS, FUNCTIONS, RUNS = 100_000, 20_000, 3

# Clicks, and gives the milliseconds until the frame after next, by when the result is painted.
CLICK = """
    const [selector, index, done] = arguments;
    const started = performance.now();
    document.querySelectorAll(selector)[index].click();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
"""


def distinct_stacks() -> set[tuple[int, ...]]:
    """From 20 to 60 deep. Each function has a few callees, of which one is the usual."""
    chance = random.Random(1)
    stacks: set[tuple[int, ...]] = set()
    while len(stacks) < STACKS:
        stack = [0]
        for branch in chance.choices(range(4), (80, 12, 5, 3), k=chance.randrange(20, 60)):
            stack.append((stack[-1] * 7919 + branch * 104729 + 1) % FUNCTIONS)
        stacks.add(tuple(stack))
    return stacks


def run(bench: Bench) -> None:
    names = [b"engine::component_%d::function_%d" % (i % 97, i) for i in range(FUNCTIONS)]
    samples = [(1, 1, stack) for stack in distinct_stacks()]
    arguments = write_recording(bench.scratch, names, {(1, 1): b"program"}, samples)
    page = bench.scratch / "page.html"
    subprocess.run([bench.unspool, "report", "-o", page, *arguments], check=True,
                   stdout=subprocess.DEVNULL)
    bench.note(f"{page.stat().st_size / 1e6:.1f} MB of HTML")

    opening, zooming, inverting = [], [], []
    with chromium() as driver:
        for _ in range(RUNS):
            driver.get("about:blank")
            started = time.perf_counter()
            driver.get(page.as_uri())
            driver.execute_async_script(CLICK, "#title", 0)
            opening.append(time.perf_counter() - started)
            zooms = [driver.execute_async_script(CLICK, ".box", i) for i in (5, 12, 20, 0)]
            zooming.append(max(zooms))
            inverting.append(driver.execute_async_script(CLICK, "#callees", 0))
    bench.at_most("seconds to open", min(opening), 2)
    bench.at_most("milliseconds for the slowest of four zooms", min(zooming), 100)
    bench.note(f"{min(inverting):.0f} ms to switch to callees first")
