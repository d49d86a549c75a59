import pytest
from support.browser import chromium
from support.made_recording import CPU_CLOCK, PAGE_FAULTS, write_recording
from support.run import compile_program, unspool

EXTENSIONS = (".folded", ".html", ".pb.gz", ".json", ".json.gz")
AWKWARD = b"</script><img src=x onerror=alert(1)>\"'; \\ \x1b[2J\xff\xe2\x80\xa8 <!--"


def outputs(stem):
    return [word for extension in EXTENSIONS for word in ("-o", f"{stem}{extension}")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def driver(browser):
    yield browser
    assert browser.get_log("browser") == []


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The stem of a real program's profile in every format, and the program."""
    folder = tmp_path_factory.mktemp("recorded")
    program = compile_program("inlined_spin.c", folder / "program", "-g", "-Wl,--build-id")
    unspool("record", *outputs(folder / "out"), "--", program)
    return folder / "out", program


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The stem of a profile of 100 known samples in every format, and its summary."""
    folder = tmp_path_factory.mktemp("made")
    names = [b"start", b"parse", b"render", b"copy", AWKWARD]
    threads = {(7, 7): b"game", (7, 8): b"a\n;</script>\xff", (9, 9): b"helper"}
    stacks = [
        (7, 7, (0, 1, 3), 40),
        (7, 7, (0, 2, 2, 3), 25),
        (7, 7, (0, 2), 15),
        (7, 8, (0, 4), 12),
        (9, 9, (0, 1), 8),
    ]
    samples = [(pid, tid, stack) for pid, tid, stack, count in stacks for _ in range(count)]
    arguments = write_recording(folder, names, threads, samples)
    return folder / "out", unspool("report", *outputs(folder / "out"), *arguments).stdout


def weigh(folder, event, periods):
    """Three light samples in `often`, and a heavy one in `seldom`."""
    samples = [(7, 7, (0,))] * 3 + [(7, 7, (1,))]
    names, threads = [b"often", b"seldom"], {(7, 7): b"game"}
    arguments = write_recording(folder, names, threads, samples, event, periods)
    unspool("report", *outputs(folder / "out"), *arguments)
    return folder / "out"


@pytest.fixture(scope="session")
def weighed_by_faults(tmp_path_factory):
    return weigh(tmp_path_factory.mktemp("faults"), PAGE_FAULTS, [100, 100, 200, 3600])


@pytest.fixture(scope="session")
def weighed_by_time(tmp_path_factory):
    return weigh(tmp_path_factory.mktemp("time"), CPU_CLOCK, [500_000] * 3 + [4_500_000])


@pytest.fixture(scope="session")
def waited(tmp_path_factory, recorded):
    """The stem of a wall profile of a shell that waits for the real program."""
    stem = tmp_path_factory.mktemp("waited") / "out"
    unspool("record", "--wall", *outputs(stem), "--", "sh", "-c", '"$0"; sleep 0.1', recorded[1])
    return stem
