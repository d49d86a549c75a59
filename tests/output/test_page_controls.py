"""The page's address, keys, scrolling, search and narrow screens."""

import pytest
from selenium.webdriver import Keys
from support.page import Page, write_pprof
from support.run import unspool

DEEP = [f"level{i}" for i in range(120)]
LONG_NAME = "engine::render::Pipeline<Vertex,Fragment>::submit_all_pending_commands"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A profile with a deep stack, a function that is far below a pixel wide, and long names."""
    folder = tmp_path_factory.mktemp("large")
    unspool("report", "-o", folder / "out.html", write_pprof(folder / "in.pb", [
        (["main", *DEEP, "left"], 30_000),
        (["main", *DEEP, "right"], 20_000),
        (["main", f"{LONG_NAME}@libengine-renderer.so.12 src/render/pipeline.cpp:1234"], 50_000),
        (["main", "rare", "rarer", "needle"], 1),
        (["main", "a" * 60 + "!"], 1),
    ]))
    return folder / "out"


def controls(page):
    return page.driver.execute_script("""
        return [document.querySelector('#views [aria-pressed=true]').id, search.value,
                threads.selectedOptions[0].text.split(':')[0], reset.disabled];
    """)


def test_the_address_keeps_the_view_the_zoom_the_search_and_the_filter(driver, made):
    page = Page(driver, made[0])
    history = [(controls(page), page.row(1), page.row(2))]
    for step in (lambda: page.choose("threads", "game (7)"), page.one("#callees").click,
                 lambda: page.box("copy").click(), lambda: page.type("/", "pars", Keys.ENTER)):
        step()
        history.append((controls(page), page.row(1), page.row(2)))
    assert history[-1][:2] == (["callees", "pars", "game (7)", False], [["copy", 100]])
    shared = page.address()
    driver.refresh()
    assert (controls(page), page.row(1), page.row(2)) == history[-1]
    for move, expected in [*((driver.back, each) for each in history[-2::-1]),
                           *((driver.forward, each) for each in history[1:])]:
        move()
        assert (controls(page), page.row(1), page.row(2)) == expected
    driver.get("about:blank")
    driver.back()
    assert (controls(page), page.row(1), page.row(2)) == history[-1]
    page = Page(driver, made[0], shared)
    assert (controls(page), page.row(1), page.row(2)) == history[-1] and page.all(".match")


def test_an_address_that_does_not_fit_shows_the_whole_profile(driver, made):
    page = Page(driver, made[0], "#view=x&zoom=..%&thread=y&state=z&value=v&range=9-1&sort=%00")
    assert controls(page) == ["callers", "", "All processes and threads", True]
    assert page.row(1) == [["game", 92], ["helper", 8]]


def test_keys_work_after_any_control_was_clicked(driver, made):
    page = Page(driver, made[0])
    for control in ("#theme", "#callers", "#threads option", "#track", "#reset", "#title"):
        page.type(Keys.DOWN, Keys.ENTER)
        page.one(control).click()
        page.type(Keys.DOWN, Keys.DOWN, Keys.ENTER)
        assert page.text(".selected") == "start" and "zoom=" in page.address(), control
        page.type("2", "1")
    page.type("3", Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.text("#function-name") == "render"


def test_a_control_that_is_reached_with_tab_keeps_its_keys(driver, made):
    page = Page(driver, made[0])
    page.one("#function").click()
    page.type("1", Keys.TAB, Keys.DOWN)
    assert controls(page)[2] == "game (7)"
    page.type(Keys.TAB, Keys.TAB, *[Keys.DOWN] * 10)
    assert page.text("#totals").startswith("50 samples")


@pytest.mark.parametrize("key", [Keys.BACKSPACE, Keys.ESCAPE], ids=["backspace", "escape"])
def test_zooming_out_keeps_the_frame_in_sight(driver, large, key):
    page = Page(driver, large)
    driver.execute_script("graph.scrollTop = 9999")
    page.await_text("#graph", "right")
    page.box("right").click()
    assert "zoom=" in page.address()
    driver.refresh()
    assert page.text(".selected") == "right"
    driver.execute_script("graph.scrollTop = 0")
    page.type(key)
    box, graph = page.one(".selected").rect, page.one("#graph").rect
    assert page.text(".selected") == "right" and box["width"] < graph["width"] / 2
    assert graph["y"] <= box["y"] <= graph["y"] + graph["height"] - box["height"]


@pytest.mark.parametrize("view", ["callers", "callees"])
def test_a_match_that_is_narrower_than_a_pixel_is_seen_and_can_be_clicked(driver, large, view):
    page = Page(driver, large, f"#view={view}&search=rarer")
    pin = page.one("#graph .pin")
    assert page.text("#matched") == "<0.1% matched" and pin.rect["width"] >= 3
    page.actions().click(pin).perform()
    assert page.text(".selected.match") == "rarer"


def test_wrong_and_endless_regular_expressions_get_an_error(driver, large):
    page = Page(driver, large)
    page.type("/", "/(left/")
    assert "Invalid regular expression" in page.text("#matched.error")
    page.type(Keys.ESCAPE, "/", "/^(a+)+$/", Keys.ENTER, "3")
    assert page.one("#table").is_displayed()
    page.await_text("#matched", "takes too long")
    page.type("/", "/^LEFT/i")
    page.await_text("#matched", "30.0% matched")


@pytest.mark.parametrize("width", [800, 390])
def test_nothing_is_cut_off_on_a_narrow_screen(driver, large, width):
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        page = Page(driver, large, "#view=functions")
        assert page.link(LONG_NAME).rect["width"] > width / 2
        assert driver.execute_script("""
            return [...document.querySelectorAll('#rows td, #rows button, header button')]
                .filter((part) => part.getBoundingClientRect().right > arguments[0] ||
                    part.scrollWidth > part.clientWidth + 1 ||
                    part.scrollHeight > part.clientHeight + 1)
                .map((part) => part.textContent);
        """, width) == []
    finally:
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
