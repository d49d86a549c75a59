"""Reads the tables that unspool and pprof print, and the boxes of a picture."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from support.run import run

SVG = "{http://www.w3.org/2000/svg}"


def table(text, first_heading):
    """Each row as a dictionary by heading. A module, in parentheses, is left out."""
    lines = text.splitlines()
    starts = [at for at, line in enumerate(lines) if line.split()[:1] == [first_heading]]
    if not starts:
        return []
    headings, *rows = (re.split(r"  +", line.strip())
                       for line in lines[starts[0]:lines.index("", starts[0])])
    return [dict(zip(headings, cells)) for cells in rows]


def number(cell):
    return float(cell.rstrip("%").replace(",", ""))


def pprof_top(*arguments):
    """The flat and the cumulative number of samples, by function."""
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=1000",
               "-symbolize=none", "-sample_index=samples", *arguments).stdout
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(.*?)(?: \((?:partial-)?inline\))?$",
                      text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


class Box(NamedTuple):
    title: str
    left: float
    top: float
    width: float
    colour: tuple


def boxes(path):
    found = []
    for group in ElementTree.parse(path).iter(f"{SVG}g"):
        shape = group.find(f"{SVG}rect").attrib
        colour = tuple(int(part) for part in re.findall(r"\d+", shape["fill"]))
        found.append(Box(group.find(f"{SVG}title").text, float(shape["x"]), float(shape["y"]),
                         float(shape["width"]), colour))
    return found
