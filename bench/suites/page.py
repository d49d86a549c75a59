"""The flame graph of a profile with 100,000 distinct stacks, in headless Chromium, against the
last release's."""

import random
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from harness import ROOT, Bench, build_release
from selenium.webdriver import Chrome

sys.path.append(str(ROOT / "tests"))
from support.browser import chromium  # noqa: E402
from support.made_recording import write_recording  # noqa: E402

STACKS, FUNCTIONS, ROUNDS = 100_000, 20_000, 7
# Each zoom is a click in a row, at a share of the width: three times in, and all the way out.
ZOOMS = [(4, 0.1), (6, 0.7), (8, 0.1), (0, 0.5)]

# Clicks, and gives the milliseconds until the frame after next, by when the result is painted.
CLICK = """
    const [id, row, share, done] = arguments;
    const {left, top, width} = document.getElementById(id).getBoundingClientRect();
    const [clientX, clientY] = [left + share * width, top + 18 * row + 9];
    const target = document.elementFromPoint(clientX, clientY);
    const started = performance.now();
    target.dispatchEvent(new MouseEvent('click', {clientX, clientY, bubbles: true}));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
"""


class Visit(NamedTuple):
    """All in milliseconds."""

    opening: float
    zooms: list[float]
    callees_first: float
    table: float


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


def visit(driver: Chrome, page: Path) -> Visit:
    def click(name: str, row: int = 0, share: float = 0.5) -> float:
        return float(driver.execute_async_script(CLICK, name, row, share))

    def zoom(row: int, share: float) -> float:
        time.sleep(0.2)  # lets the previous frame be drawn, as a person would
        selection = driver.find_element("id", "details").text
        milliseconds = click("boxes", row, share)
        if driver.find_element("id", "details").text == selection:
            raise RuntimeError(f"{page}: a click in row {row} did not zoom")
        return milliseconds

    driver.get("about:blank")
    started = time.perf_counter()
    driver.get(page.as_uri())
    click("title")
    opening = 1000 * (time.perf_counter() - started)
    return Visit(opening, [zoom(*place) for place in ZOOMS], click("callees"), click("functions"))


def best_of(visits: tuple[Visit, ...]) -> Visit:
    """Each step's least time, since the wait for the next frame adds up to 17 ms at random."""
    openings, zooms, callees_first, tables = zip(*visits)
    each_zoom = [min(same) for same in zip(*zooms)]
    return Visit(min(openings), each_zoom, min(callees_first), min(tables))


def run(bench: Bench) -> None:
    names = [b"engine::component_%d::function_%d" % (i % 97, i) for i in range(FUNCTIONS)]
    samples = [(1, 1, stack) for stack in distinct_stacks()]
    arguments = write_recording(bench.scratch, names, {(1, 1): b"program"}, samples)
    pages = [bench.scratch / "ours.html", bench.scratch / "release.html"]
    for unspool, page in zip((bench.unspool, build_release() / "unspool"), pages):
        subprocess.run([unspool, "report", "-o", page, *arguments], check=True,
                       stdout=subprocess.DEVNULL)

    with chromium() as driver:
        rounds = [[visit(driver, page) for page in pages] for _ in range(ROUNDS)]
    ours, theirs = (best_of(visits) for visits in zip(*rounds))
    for page, best in zip(pages, (ours, theirs)):
        bench.note(f"{page.stem}: {page.stat().st_size / 1e6:.1f} MB; "
                   f"{best.opening:.0f} ms to open, "
                   f"{min(best.zooms):.0f} to {max(best.zooms):.0f} ms to zoom, "
                   f"{best.callees_first:.0f} ms for callees first, "
                   f"{best.table:.0f} ms for the table")
    bench.at_most("time to open, over the release's", ours.opening / theirs.opening, 1)
    bench.at_most("time for four zooms, over the release's",
                  sum(ours.zooms) / sum(theirs.zooms), 0.5)
    bench.at_most("time for the slowest of them, over the release's",
                  max(ours.zooms) / max(theirs.zooms), 0.5)
