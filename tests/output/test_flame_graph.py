"""The page in Chromium, by clicking and typing."""

import pytest
from selenium.webdriver import Keys
from support.page import Page
from support.profiles import needs_perf_events, read_folded
from support.run import unspool


@pytest.fixture
def page(driver, made):
    return Page(driver, made[0])


def test_widths_follow_the_counts_and_clicks_zoom(page):
    assert page.one("#totals").text.startswith("100 samples · 0.0% complete")
    assert page.row(1) == [["game", 92], ["helper", 8]]
    assert page.row(4) == [["parse", 40], ["render", 40], ["</script>", 12], ["parse", 8]]
    assert len(page.all(".box.incomplete")) == 2
    page.box("render").click()
    assert page.row(4) == [["render", 100]] and page.row(5)[0][1] in (62, 63)
    assert "40 samples, 40.0%" in page.one("#details").text
    page.one("#reset").click()
    assert page.row(1) == [["game", 92], ["helper", 8]]


def test_names_are_only_text_and_nothing_is_fetched(page):
    assert page.all("img") == [] and len(page.all("script")) == 2
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_search_counts_each_sample_once(page):
    page.type("/", "REND")
    assert page.one("#matched").text == "40.0% matched"
    assert [box.text for box in page.all(".match")] == ["render", "render"]
    page.type(Keys.ESCAPE, "/", "/^(parse|copy)$/")
    page.await_text("#matched", "73.0% matched")
    page.type(Keys.ESCAPE)
    assert page.one("#matched").text == "" and page.all(".match") == []


def test_callees_first(page):
    page.one("#callees").click()
    assert page.row(1) == [["copy", 65], ["render", 15], ["</script>", 12], ["parse", 8]]
    assert page.row(2)[:2] == [["parse", 40], ["render", 25]]


def test_the_filter_picks_a_process_or_a_thread(page):
    options = page.all("#threads option")
    assert [option.text.strip()[:8] for option in options[1:3]] == ["game (7)", "game (7)"]
    options[1].click()
    assert page.one("#totals").text.startswith("92 samples") and page.row(1) == [["game", 100]]
    page.all("#threads option")[3].click()
    assert page.row(4) == [["</script>", 100]]


def test_the_table_sorts_and_leads_to_callers(page):
    page.one("#functions").click()
    assert page.column(3) == ["copy", "render", "</script>", "parse", "start"]
    page.one("[data-key=total]").click()
    assert page.column(3) == ["start", "copy", "parse", "render", "</script>"]
    assert page.column(2)[3] == "40 40.0%"
    page.one("[data-key=total]").click()
    assert page.column(3)[-1] == "start"
    page.link("copy").click()
    assert page.cells("caller-rows") == [["40 40.0%", "parse"], ["25 25.0%", "render"]]


def test_the_keyboard_alone(page):
    page.type(*[Keys.DOWN] * 4, Keys.RIGHT)
    assert page.one(".selected").text == "render"
    page.type(Keys.ENTER)
    assert page.row(4) == [["render", 100]]
    page.type(Keys.BACKSPACE)
    assert page.row(3) == [["start", 100]] and len(page.row(4)) == 3
    page.type(Keys.ESCAPE, "2")
    assert page.row(1)[0] == ["copy", 65]
    page.type("3")
    assert page.one("#table").is_displayed()


def test_weights_have_their_unit_beside_the_number_of_samples(driver, weighed_by_faults):
    page = Page(driver, weighed_by_faults)
    assert page.one("#totals").text.startswith("4,000 page-faults · 4 samples · ")
    assert page.row(3) == [["seldom", 90], ["often", 10]]
    page.box("seldom").click()
    assert "3,600 page-faults, 90.0%" in page.one("#details").text


def test_time_is_in_milliseconds(driver, weighed_by_time):
    page = Page(driver, weighed_by_time)
    assert page.one("#totals").text.startswith("6.00 ms · 4 samples · ")
    page.type("3")
    assert page.one("tbody td").text == "4.50 ms 75.0%"


def test_a_thread_that_runs_and_waits_is_listed_once(driver, waited):
    page = Page(driver, waited)
    count = sum(read_folded(f"{waited}.folded").values())
    assert page.one("#totals").text.startswith(f"{count:,} samples · ")
    names = [option.text.rsplit(":", 1)[0] for option in page.all("#threads option")]
    assert len(names) == len(set(names)) >= 4


def test_light_and_dark(page):
    colours = [page.one("body").value_of_css_property("background-color")]
    page.type("t")
    colours.append(page.one("body").value_of_css_property("background-color"))
    assert sorted(colours) == ["rgba(22, 24, 29, 1)", "rgba(255, 255, 255, 1)"]


@needs_perf_events
def test_inlined_calls_modules_and_lines_of_a_real_program(driver, recorded):
    page = Page(driver, recorded[0])
    assert "inlined" in page.box("inner").get_attribute("class")
    assert "inlined" not in page.box("outer").get_attribute("class")
    main, outer, libc = (page.box(name).value_of_css_property("background-color")
                         for name in ("main", "outer", "__libc_start_call_main"))
    assert main == outer != libc
    page.type("3")
    cells = page.cells()[0]
    assert cells[2:4] == ["outer", "program"] and ".c:108 " in cells[4]
    page.one("#inlined").click()
    cells = page.cells()[0]
    assert cells[2:4] == ["inner", "program"] and ".c:102 " in cells[4]


@needs_perf_events
def test_python_has_a_colour_of_its_own(driver, tmp_path):
    script = "def spin():\n    for _ in range(10_000_000): pass\nspin()"
    unspool("record", "-o", tmp_path / "out.html", "--", "/usr/bin/python3", "-c", script)
    page = Page(driver, tmp_path / "out")
    module, spin, native = (page.box(name).value_of_css_property("background-color")
                            for name in ("<module> (<string>)", "spin (<string>)", "Py_RunMain"))
    assert module == spin != native and "[Python]" in page.one("#legend").text
