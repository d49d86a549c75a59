"""What the page says of profiles whose every sample is known."""

import re

import pytest
from selenium.webdriver import Keys
from support.made_recording import write_recording
from support.page import Page, data_in, write_pprof
from support.profiles import needs_perf_events
from support.run import unspool
from support.saved_profiles import stacks_of
from support.tables import table

# `memcpy` is in 26 of 80 samples, but innermost in only 2, and is both called and inlined.
STACKS = [
    (["main m.c:1", "load m.c:20", "memcpy s.c:5"], 2),
    (["main m.c:1", "load m.c:21", "memcpy s.c:6", "move s.c:40"], 14),
    (["main m.c:2", "save m.c:30", "+memcpy s.c:6", "move s.c:40"], 9),
    (["main m.c:2", "save m.c:30", "+memcpy s.c:7", "fault@kernel"], 1),
    (["main m.c:3", "init@libone.so"], 5),
    (["main m.c:3", "init@libtwo.so"], 5),
    (["main m.c:4", "walk w.c:1", "walk w.c:1", "walk w.c:2", "+likely w.h:9"], 7),
    # Line 50 is the hottest, though line 51 has the heaviest single stack.
    *((["main m.c:5", "spin m.c:50"], 8, {"thread": name}) for name in "abc"),
    (["main m.c:5", "spin m.c:51"], 13),
]
MEMORY = [("samples", "count")] + [
    (f"{measure}_{kind}", unit) for measure in ("alloc", "inuse", "peak")
    for kind, unit in (("objects", "count"), ("space", "bytes"))]


def show(driver, folder, stacks, *options, address="", **columns):
    profile = write_pprof(folder / "in.pb", stacks, **columns)
    printed = unspool("report", "--top", 100, *options, "-o", folder / "out.html", profile).stdout
    return Page(driver, folder / "out", address), printed


def test_a_function_has_all_its_callers_callees_and_lines(driver, tmp_path):
    page, _ = show(driver, tmp_path, STACKS)
    page.actions().double_click(page.box("memcpy")).perform()
    assert "Total 26 samples, 32.5% · Self 2 samples, 2.5%" in page.text("#function-facts")
    assert page.cells("caller-rows") == [["16 20.0%", "load"], ["10 12.5%", "save"]]
    assert page.cells("callee-rows") == [["23 28.8%", "move"], ["1 1.2%", "fault"]]
    assert dict(page.row(1, "caller-graph")) == pytest.approx({"load": 62, "save": 38}, abs=1)
    assert page.row(1, "callee-graph")[0] == ["move", pytest.approx(88, abs=1)]
    assert [row[:3] for row in page.cells("line-rows")] == [
        ["s.c"], ["", "23 28.8%", "6"], ["2 2.5%", "2 2.5%", "5"], ["", "1 1.2%", "7"]]
    page.link("save", "caller-rows").click()
    assert page.text("#function-name") == "save"


def test_a_recursive_function_has_its_outer_caller_too(driver, tmp_path):
    page, _ = show(driver, tmp_path, STACKS, address="#view=functions")
    page.link("walk").click()
    assert sorted(page.cells("caller-rows")) == [["7 8.8%", "main"], ["7 8.8%", "walk"]]
    assert sorted(row[:3] for row in page.cells("line-rows")[1:]) == [
        ["", "7 8.8%", "1"], ["7 8.8%", "7 8.8%", "2"]]


def test_callees_first_joins_inlined_and_called_and_gives_all_callers(driver, tmp_path):
    page, _ = show(driver, tmp_path, STACKS, address="#view=callees")
    assert [box for box in page.row(2) if box[0] == "memcpy"] == [["memcpy", 29]]
    page.type(Keys.DOWN, *[Keys.RIGHT] * 5, Keys.ENTER)
    assert page.text("#details").startswith("memcpy\n26 samples, 32.5% · game · 38.5% inlined")
    assert page.row(2) == [["load", 62], ["save", 38]]
    page.one("#own").click()
    assert "\n2 samples" in page.text("#details") and page.row(2) == [["load", 100]]


@pytest.mark.parametrize("options", [[], ["--inline-rows", "--sort", "total"]])
def test_the_table_is_the_printed_one(driver, tmp_path, options):
    page, printed = show(driver, tmp_path, STACKS, *options, address="#view=functions")
    expected = re.findall(r"^ *(\S+%) +(\S+%)  (\w+)  \((.*)\)$", printed, re.M)
    shown = [(own.split()[1], total.split()[1], name, module)
             for own, total, name, module, _ in page.cells()]
    assert shown[:len(expected)] == expected and [row[2] for row in expected].count("init") == 2
    assert ("likely" in page.column(3)) == bool(options)


def test_the_footer_has_the_hottest_line_and_keeps_the_selection(driver, tmp_path):
    page, _ = show(driver, tmp_path, STACKS)
    page.type(*[Keys.DOWN] * 3)
    selection = page.text("#details")
    assert selection == "spin\n37 samples, 46.2% · game · hottest line m.c:50 (64.9%)"
    page.actions().move_to_element(page.box("save")).perform()
    assert page.text("#tooltip").startswith("save\n10 samples")
    assert page.text("#details") == selection


def test_one_sample_is_singular(driver, tmp_path):
    page, _ = show(driver, tmp_path, [(["main"], 1)])
    assert page.text("#totals").startswith("1 sample ·") and "1 sample," in page.text("#details")


def test_the_stacks_of_another_tool_are_not_called_complete(driver, tmp_path):
    unspool("report", "-o", tmp_path / "out.html", "-", input="main;work 3\n")
    assert "complete" not in Page(driver, tmp_path / "out").text("#totals")


def test_the_state_filters_the_graph_the_table_and_the_legend(driver, tmp_path):
    page, printed = show(driver, tmp_path, [
        (["main", "work@libwork.so"], [10, 10**7], {"state": "running"}),
        (["main", "read@libc.so"], [30, 3 * 10**7], {"state": "waiting"}),
    ], columns=[("samples", "count"), ("wall", "nanoseconds")], address="#view=functions")
    assert [row[2:5] for row in page.cells()[:2]] == [
        [row["Running"], row["Waiting"], row["Function"]] for row in table(printed, "Self")]
    assert "libc.so 75.0%" in page.text("#legend")
    page.choose("states", "running 25.0%")
    assert "libwork.so 100.0%" in page.text("#legend") and "libc" not in page.text("#legend")
    assert page.column(5) == ["work", "main"]
    page.type("1")
    page.choose("states", "waiting")
    assert page.row(3) == [["read", 100]]


def test_the_choice_of_column(driver, tmp_path):
    page, printed = show(driver, tmp_path, [
        (["main", "churn"], [9, 900, 9 << 20, 0, 0, 1, 1024]),
        (["main", "leak"], [1, 1, 1 << 20, 1, 1 << 20, 1, 3072]),
    ], "--value", "in-use", columns=MEMORY)
    assert page.row(3) == [["leak", 100]] and page.text("#totals").startswith("1.00 MiB")
    page.choose("column", "Allocated")
    assert page.row(3) == [["churn", 90], ["leak", 10]]
    page.choose("column", "Peak")
    assert page.row(3) == [["leak", 75], ["churn", 25]]
    page.type("3")
    assert page.cells()[0][2:6] == [
        table(printed, "Self")[0][key] for key in ("Allocated", "In use", "Peak", "Function")]
    for column, _ in MEMORY:
        assert stacks_of("--value", column, tmp_path / "out.html") == stacks_of(
            "--value", column, tmp_path / "in.pb")


def write_phases(folder, count):
    """A sample each millisecond: a quarter in `early`, and then two functions in turn."""
    samples = [(7, 7, (0, 1 if i < count // 4 else 2 + i % 2)) for i in range(count)]
    return write_recording(folder, [b"main", b"early", b"even", b"odd"], {(7, 7): b"game"}, samples)


def test_a_range_of_time_is_selected_by_dragging(driver, tmp_path):
    recording = write_phases(tmp_path, 1000)
    unspool("report", "-o", tmp_path / "out.html", *recording)
    page = Page(driver, tmp_path / "out")
    width = page.one("#track").size["width"]
    page.actions().move_to_element_with_offset(page.one("#track"), -width * 3 // 8, 0) \
        .click_and_hold().move_by_offset(width // 4, 0).release().perform()
    since, until = (int(time) / 1e6 for time in re.search(r"range=(\d+)-(\d+)",
                                                          driver.current_url).groups())
    assert (since, until) == pytest.approx((0.125, 0.375), abs=0.005)
    stacks = stacks_of(f"--since=+{since}s", f"--until=+{until}s", *recording)
    assert page.text("#totals").startswith(f"{sum(stacks.values())} samples")
    assert page.row(4)[0] == ["early", pytest.approx(50, abs=2)]
    page.one("#all-time").click()
    assert page.text("#totals").startswith("1,000 samples")


def test_a_long_recording_has_a_bounded_page_whose_ranges_are_estimates(driver, tmp_path):
    recording = write_phases(tmp_path, 140_000)
    unspool("report", "-o", tmp_path / "out.html", *recording)
    unspool("report", "-o", tmp_path / "beside.html", "-o", tmp_path / "all.json", *recording)
    for name in ("out.html", "beside.html"):
        assert len(data_in(tmp_path / name)["times"]["starts"]) <= 65_536
        assert stacks_of(tmp_path / name) == stacks_of(*recording)
    late = stacks_of("--since=+70s", tmp_path / "out.html")
    assert list(late.values()) == pytest.approx([35_000] * 2, rel=0.04)
    assert "estimates" not in unspool("report", "--focus", "odd", tmp_path / "out.html").stdout
    for arguments in (["--since=+70s", "-o", tmp_path / "late.html", tmp_path / "out.html"],
                      ["--focus", "odd", tmp_path / "late.html"]):
        assert "The numbers are estimates" in unspool("report", *arguments).stdout
    assert Page(driver, tmp_path / "late").text("#totals").startswith("about ")
    unspool("diff", "--since=+70s", "-o", tmp_path / "change.html", *[tmp_path / "out.html"] * 2)
    assert data_in(tmp_path / "change.html")["comparison"]["variances"][0] >= 2 * 70_000
    page = Page(driver, tmp_path / "out", "#range=0-70000000")
    assert re.match(r"about (69,9|70,0)\d\d samples", page.text("#totals"))
    assert dict(page.row(4)) == pytest.approx({"early": 50, "even": 25, "odd": 25}, abs=1)


def test_a_wait_is_cut_to_the_range(driver, waited):
    data = data_in(waited.with_suffix(".html"))
    half = data["durationNs"] // 2000
    page = Page(driver, waited, f"#state=waiting&range=0-{half}")
    stacks = stacks_of("--state=waiting", f"--until=+{half / 1e6}s", f"{waited}.html")
    expected = sum(stacks.values())
    assert max(data["times"]["spans"]) > 0 and expected > 0
    shown = re.search(r"([\d,]+) samples?", page.text("#totals"))[1]
    assert int(shown.replace(",", "")) == pytest.approx(expected, abs=3)


def test_a_comparison_is_coloured_by_change(driver, tmp_path):
    counts = {"grown": (2000, 8000), "shrunk": (3000, 4000), "steady": (4000, 8020),
              "gone": (1000, 0)}
    for side, name in enumerate(("before", "after")):
        write_pprof(tmp_path / name, [(["main", key], both[side]) for key, both in counts.items()])
    printed = unspool("diff", "-o", tmp_path / "out.html", tmp_path / "before",
                      tmp_path / "after").stdout
    page = Page(driver, tmp_path / "out")

    def redness(name):
        colour = page.box(name).value_of_css_property("background-color")
        red, _, blue, _ = re.findall(r"\d+", colour)
        return int(red) - int(blue)

    assert redness("gone") < redness("shrunk") < -30 < redness("steady") < 30 < redness("grown")
    assert redness("main") == redness("steady")
    page.choose("column", "before")
    assert page.row(3) == [["steady", 40], ["shrunk", 30], ["grown", 20], ["gone", 10]]
    page.box("grown").click()
    assert "+20.0 points: from 2,000 samples, 20.0% to 8,000 samples" in page.text("#details")
    page.type("3")
    assert [(row[2].replace("−", "-"), row[3]) for row in page.cells()[:3]] == [
        (row["Change"], row["Function"]) for row in table(printed, "Change")]
    page.link("gone").click()
    assert page.cells("caller-rows") == [["1,000 10.0%", "0 0.0%", "main"]]
    assert "unspool diff" in unspool("report", tmp_path / "out.html", status=1).stderr


@pytest.mark.parametrize("heavy", [1, 50], ids=["even samples", "some heavy samples"])
def test_boxes_and_rows_agree_at_the_edge_of_chance(driver, tmp_path, heavy):
    """Each function grows by 0.3% more than the one before, and only the later ones are clear."""
    for name, growths in (("before", [0] * 40), ("after", range(5_580, 6_220, 16))):
        rest = 4_000_000 - sum(growths)
        stacks = [(["main", f"f{i}"], [1_400_000 + growth] * 2) for i, growth in enumerate(growths)]
        write_pprof(tmp_path / name, [*stacks, (["main", "rest"], [rest // heavy, rest])],
                    [("samples", "count"), ("page-faults", "count")])
    printed = unspool("diff", "-o", tmp_path / "out.html", tmp_path / "before",
                      tmp_path / "after").stdout
    grown = {row["Function"] for row in table(printed, "Change")} - {"rest"}
    page = Page(driver, tmp_path / "out")
    assert 0 < len(grown) < 40 and len(page.all(".box[class*=more]")) == len(grown)


@needs_perf_events
def test_a_real_program_has_its_hot_lines_only_with_the_option(driver, tmp_path):
    source = tmp_path / "src" / "job.py"
    source.parent.mkdir()
    hot = "for _ in range(9_000_000): pass  # </script><img src=x>"
    source.write_text(f"password = 1\n\n\n\ndef spin():\n    {hot}\nspin()\n")
    unspool("record", "--source", source.parent, "-o", tmp_path / "out.html", "--",
            "/usr/bin/python3", source)
    page = Page(driver, tmp_path / "out", "#view=functions")
    page.link("spin (job.py)").click()
    assert page.text(".hottest .line") == "6" and page.text(".hottest .code").strip() == hot
    assert page.all("img") == [] and "password" not in (tmp_path / "out.html").read_text()
    unspool("report", "-o", tmp_path / "again.html", tmp_path / "out.html")
    assert "9_000_000" not in (tmp_path / "again.html").read_text()


def test_an_empty_profile_says_so_in_every_view(driver, tmp_path):
    page, _ = show(driver, tmp_path, STACKS, "--focus", "absent")
    page.type(*(view + Keys.DOWN + Keys.ENTER + Keys.ESCAPE for view in "1234"), "/", "a")
    assert page.one("#empty").is_displayed()
