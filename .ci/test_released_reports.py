"""What the release's crash handler prints is named by today's tool."""

import pytest
from support.reports import build, failure_of, marks_in, read
from support.run import CACHE, ROOT, UNSPOOL, run

RELEASE = "0d0f31a"


@pytest.fixture(scope="module")
def library():
    """Unoptimised, and without the rest of the release, which would take half a minute."""
    source = CACHE / f"handler-{RELEASE}"
    if not (source / "build" / "build.ninja").exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = run("git", "-C", ROOT, "archive", RELEASE, text=False).stdout
        run("tar", "-xC", source, input=archive, text=False)
        run("cmake", "-S", source, "-B", source / "build", "-GNinja", "-DCMAKE_BUILD_TYPE=None",
            "-DUNSPOOL_DEPENDENCIES=OFF")
    run("ninja", "-C", source / "build", "unspool_crash", timeout=600)
    return source / "build" / "libunspool-crash.so"


@pytest.mark.parametrize("strip, namer, shown", [
    ("--strip-all", "/none", "/app+0x"),
    ("--strip-all", UNSPOOL, " app+0x"),
    ("--strip-debug", UNSPOOL, " main in app\n"),
])
@pytest.mark.parametrize("way, marks", [
    ("use", ["peek", "use", "fail", "main"]),
    ("abort", ["give_up", "fail", "main"]),
])
def test_report_of_the_release(library, strip, namer, shown, way, marks):
    program = build(strip=strip)
    text = failure_of(program.shipped, way, LD_PRELOAD=library, UNSPOOL_PROGRAM=namer)
    assert shown in text and "Report 2" not in text
    assert marks_in(read(text, "--symbols", program.kept.parent)["crashing_thread"]) == marks
