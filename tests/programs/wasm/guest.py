"""Work whose profile is known. Tests find lines by the comments on them."""


def heavy():
    for i in range(90000): i + i  # line: heavy  # noqa: E701


def light():
    for i in range(30000): i + i  # line: light  # noqa: E701


class Größe:
    def split(self, rounds):
        for _ in range(rounds):
            heavy()  # line: calls heavy
            light()  # line: calls light


def allocate(rounds):
    kept = [None] * rounds
    for i in range(rounds):
        kept[i] = bytes(100000)  # line: keeps
        bytes(300000)  # line: drops
    return kept
