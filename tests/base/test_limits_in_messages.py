"""USP_DIGITS_OF spells whatever it is given, so a limit whose header is not included, or that is no
plain number, would reach users as a name or an expression."""

import re

from support.run import ROOT, UNSPOOL, run


def test_each_limit_in_a_message_becomes_a_number():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    limits = set(re.findall(r"USP_DIGITS_OF\(\s*([A-Z0-9_]+)\s*\)", source))
    assert len(limits) > 30
    text = run("readelf", "--string-dump=.rodata", UNSPOOL).stdout
    for limit in limits:
        values = re.findall(rf"^#define {limit} (.*?)(?: */\*.*)?$", source, re.MULTILINE)
        assert values and all(value.isdecimal() for value in values), limit
        assert limit not in text
