"""The flame graph as a picture."""

from xml.etree import ElementTree

import pytest
from support.run import unspool
from support.tables import SVG, boxes


def draw(folder, stacks, *options):
    unspool("report", *options, "-o", folder / "x.svg", "-", input=stacks)
    return boxes(folder / "x.svg")


def test_boxes_lie_under_their_callers_in_order_of_name(tmp_path):
    drawn = draw(tmp_path, "main;render;copy 30\nmain;parse;copy 10\nmain;parse 40\nmain 20\n")
    main = drawn[1]
    assert [(box.title, (box.left - main.left) / main.width, box.width / main.width,
             (box.top - main.top) / 16) for box in drawn[1:]] == [
        (title, pytest.approx(left, abs=0.001), pytest.approx(width, abs=0.001), row)
        for title, left, width, row in [
            ("main (100 samples, 100.00%)", 0, 1, 0),
            ("parse (50 samples, 50.00%)", 0, 0.5, 1),
            ("render (30 samples, 30.00%)", 0.5, 0.3, 1),
            ("copy (30 samples, 30.00%)", 0.5, 0.3, 2),
            ("copy (10 samples, 10.00%)", 0, 0.1, 2)]]


def test_names_stay_text(tmp_path):
    name = "</text><script>alert(1)</script>&amp ]]> \"' \x1b \udcff \uffff ｆ"
    drawn = draw(tmp_path, f"main;{name} 9\nmain;{'é' * 5000} 1\n")
    cleaned = name.translate({0x1b: 0xfffd, 0xdcff: 0xfffd, 0xffff: 0xfffd})
    assert [box.title for box in drawn[2:]] == [f"{cleaned} (9 samples, 90.00%)",
                                                f"{'é' * 298}.. (1 sample, 10.00%)"]
    elements = list(ElementTree.parse(tmp_path / "x.svg").iter())
    tags = {each.tag.removeprefix(SVG) for each in elements}
    assert tags == {"svg", "g", "title", "rect", "text"}
    assert elements[-1].text == "é" * 14 + ".."


def test_a_huge_profile_makes_a_small_picture(tmp_path):
    narrow = "".join(f"main;f{index} 1\n" for index in range(20_000))
    drawn = draw(tmp_path, narrow + "main" + ";recurse" * 50_000 + " 20000\n")
    assert len(drawn) == 1000 and "cut after 1000 frames" in (tmp_path / "x.svg").read_text()
