"""A program that uses the library from one thread needs no lock in its allocator."""

from support.run import run, tool
from support.symbols import debug_file_of_libc


def test_while_sections_are_decompressed_and_stored(tmp_path):
    done = run(tool("look_up_with_own_allocator"), debug_file_of_libc(), tmp_path)
    assert int(done.stdout) > 10 and len(list(tmp_path.glob("*.usp-entry"))) == 1
