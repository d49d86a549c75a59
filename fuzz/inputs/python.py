"""The memory of a CPython process of each version, with two frames in two runs of its loop."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

RUNTIME, INTERPRETER, THREAD, CODE, NAME, LINES, COPIES = 64, 512, 608, 832, 1088, 1184, 1248
INNER, OUTER = 1280, 1408  # frames
INNER_ANCHOR, OUTER_ANCHOR, STACK_END = 1552, 1680, 1792
WALK = [(100, 1520), (10, 1536), (100, 1648), (20, 1664), (200, STACK_END)]  # pc and sp

Words = dict[int, int]


def with_frame_objects(minor: int) -> Words:
    instruction = 104 if minor == 9 else 96
    return {
        RUNTIME + 32: INTERPRETER, INTERPRETER + 8: THREAD, THREAD + 24: INNER,
        THREAD + 176: STACK_END, OUTER_ANCHOR: THREAD,
        INNER + 24: OUTER, INNER + 32: CODE, INNER + instruction: 2, OUTER + 32: CODE,
        CODE + 40: 1, CODE + 104: NAME, CODE + 112: NAME, CODE + 120: LINES, NAME + 48: ord("f"),
    }


def with_c_frames(minor: int) -> Words:
    offsets = {11: (16, 8, 16, 48, 32), 12: (72, 0, 8, 8, 0)}
    thread, current, outer, previous, code = offsets[minor]
    return {
        RUNTIME + 40: INTERPRETER, INTERPRETER + thread: THREAD, THREAD + 56: INNER_ANCHOR,
        INNER_ANCHOR + current: INNER, INNER_ANCHOR + outer: OUTER_ANCHOR,
        OUTER_ANCHOR + current: OUTER,
        INNER + previous: OUTER, INNER + code: CODE, INNER + 56: CODE + 194, OUTER + code: CODE,
        CODE + 68: 1, CODE + 72: 1, CODE + 92: 7, CODE + 112: NAME, CODE + 128: NAME,
        CODE + 136: LINES, NAME + (48 if minor == 11 else 40): ord("f"),
    }


def with_shims(minor: int) -> Words:
    """Its table of offsets describes the structures of 3.12."""
    thread, frame, code = (19, 28, 34) if minor == 13 else (22, 31, 39)
    table = {5: 440, 9: 72, thread + 2: 8, thread + 4: 56, frame + 1: 8, frame + 3: 56,
             frame + 5: 70, code + 1: 112, code + 3: 128, code + 4: 136, code + 5: 68,
             code + 9: 192, **({38: 40, 49: 144} if minor == 14 else {})}
    return {
        **with_c_frames(12), **{RUNTIME + 8 * index: value for index, value in table.items()},
        RUNTIME + 440: INTERPRETER, THREAD + 56: INNER,
        INNER + 8: INNER_ANCHOR, INNER_ANCHOR + 8: OUTER, INNER_ANCHOR + 70: 3,
        OUTER + 8: OUTER_ANCHOR, OUTER_ANCHOR + 70: 3,
        INNER + 40: 1, CODE + 144: COPIES, COPIES + 16: CODE + 192,
    }


def build(folder: Path) -> Iterator[Input]:
    for minor in range(9, 15):
        form = with_frame_objects if minor < 11 else with_c_frames if minor < 13 else with_shims
        objects = {NAME + 16: 1, NAME + 32: 0x64, LINES + 16: 4, LINES + 32: 0x04ef02e8}
        memory = bytearray(2048)
        for address, word in {**form(minor), **objects}.items():
            struct.pack_into("<I", memory, address, word)
        head = bytes([minor, 0, len(WALK)]) + b"".join(struct.pack("<BH", *row) for row in WALK)
        memory[:len(head)] = head
        (folder / f"3.{minor}").write_bytes(memory)
        yield Input(folder / f"3.{minor}", "Python's memory", ["python"])
