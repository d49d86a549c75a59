"""Reads the manual's Markdown pages: their commands, the output that they promise, and their links.

A fenced block marked `console` is a session that the tests run. A line that starts with "$ " is a
command, which a final backslash continues. The lines after it are its output, from both streams,
and "..." stands for lines that are left out.

A command must end with status 0, unless the next one is `echo $?`, whose output gives the status.

Counts, times, addresses and a table's minor rows differ from run to run, and every line that holds
one of them has a digit. So a command must print just these parts of its output:
  - each line that has no digit, apart from its spacing;
  - each term that the prose quotes in backticks, between this block and the next block or heading.
To have a culprit checked, quote it. Leave unquoted what depends on the machine or on timing.
"""

import re
from typing import NamedTuple

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`([^`]+)`")
SHOW_STATUS = "echo $?"


class Block(NamedTuple):
    language: str
    text: str
    explanation: str  # the prose that follows it


class Command(NamedTuple):
    text: str
    status: int
    lines: list  # that it must print
    terms: list  # that its output must hold

    def missing_from(self, output):
        printed = {squeeze(line) for line in output.splitlines()}
        return ([line for line in self.lines if line not in printed]
                + [term for term in self.terms if not holds(output, term)])


def squeeze(text):
    return " ".join(text.split())


def holds(text, term):
    """As whole words: `strcmp` is in neither `__strcmp_evex` nor `strcmp@plt`."""
    return re.search(rf"(?<![\w@]){re.escape(term)}(?![\w@])", squeeze(text)) is not None


def prose(page):
    return FENCE.sub("", page)


def quoted(text):
    return [squeeze(term) for term in CODE_SPAN.findall(text)]


def blocks(page):
    for fence in FENCE.finditer(page):
        indent, language, text = fence.groups()
        after = re.split(r"^(?: *```|#)", page[fence.end():], maxsplit=1, flags=re.MULTILINE)[0]
        yield Block(language, re.sub(f"(?m)^{indent}", "", text), after)


def session(page):
    """The commands of all of a page's console blocks, in order."""
    shown = []
    for block in blocks(page):
        if block.language == "console":
            before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.MULTILINE)
            assert not before, f"a console block starts without a command: {before}"
            shown += [(text, output, quoted(block.explanation))
                      for text, output in zip(parts[::2], parts[1::2])]
    commands = []
    for (text, output, terms), following in zip(shown, [*shown[1:], None]):
        status = int(following[1]) if following and following[0] == SHOW_STATUS else 0
        lines = [squeeze(line) for line in output.splitlines() if not re.search(r"\d", line)]
        commands.append(Command(text, status, [line for line in lines if line not in ("", "...")],
                                [term for term in terms if holds(output, term)]))
    return commands


def links(page):
    """The targets that are on no other site."""
    targets = re.findall(r"\]\(([^)\s]+)\)", CODE_SPAN.sub("", prose(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """Those of the headings, as GitHub spells them."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        found.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
    repeats = [f"{name}-{found[:i].count(name)}" for i, name in enumerate(found)
               if name in found[:i]]
    return {*found, *repeats}
