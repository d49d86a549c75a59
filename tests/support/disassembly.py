"""Real code for each CPU, from its C library, as llvm-objdump reads it."""

import functools
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.run import compile_program, run

COMPILERS = {
    "x86_64": "gcc",
    "x86": "i686-linux-gnu-gcc",
    "aarch64": "aarch64-linux-gnu-gcc",
    "arm": "arm-linux-gnueabihf-gcc",
}
LINE = re.compile(r"^ *([0-9a-f]+): ([0-9a-f ]+?) *\t([a-z]\S*)\t?(.*)$|^[0-9a-f]+ <(.*)>:$", re.M)
CALL = re.compile(r"call[lq]?|blx?(..)?|blr")
FOLDER = tempfile.TemporaryDirectory(prefix="unspool-code-")


class Instruction(NamedTuple):
    address: int  # with its Thumb bit
    code: bytes
    mnemonic: str
    operands: str
    function: str

    @property
    def is_call(self):
        is_branch = self.mnemonic in ("ble", "blo", "bls", "blt")
        return bool(CALL.fullmatch(self.mnemonic)) and not is_branch


def disassemble(path, cpu, *options):
    listing = run("llvm-objdump-19", "-d", *options, path).stdout
    instructions, function = [], ""
    for address, units, mnemonic, operands, label in LINE.findall(listing):
        if label:
            function = label
            continue
        units = units.split()
        if cpu == "arm" and int(address, 16) & 1:  # it keeps the Thumb bit of an ifunc
            continue
        code = b"".join(bytes.fromhex(unit)[::-1] for unit in units)
        is_thumb = cpu == "arm" and len(units[0]) == 4
        instructions.append(
            Instruction(int(address, 16) + is_thumb, code, mnemonic, operands, function)
        )
    return instructions


@functools.cache
def c_library(cpu):
    """A static program's path and instructions. Its symbols tell code from data."""
    path = Path(FOLDER.name) / cpu
    compile_program("empty_main.c", path, "-static", compiler=COMPILERS[cpu])
    return path, disassemble(path, cpu)
