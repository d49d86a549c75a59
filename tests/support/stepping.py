"""Single-steps a real program, and keeps a shadow stack for each thread by its stack pointer."""

import re
import struct
from collections import namedtuple
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support.run import compile_program, run

ENTRY = struct.Struct("<IIQQQ8sQ")
STEP, MAPPINGS, SIGNAL = range(3)
CLONE, EXECVE, CLONE3 = 56, 59, 435

PLAIN, BRANCH, CALL, INDIRECT_CALL, INDIRECT_JUMP, RETURN, SYSTEM_CALL = range(7)
PREFIXES = bytes([0x2E, 0x3E, 0x64, 0x66, 0x67, 0xF2, 0xF3, *range(0x40, 0x50)])

Mapping = namedtuple("Mapping", "start end offset path")
Mapped = namedtuple("Mapped", "tid mapping")


@dataclass(slots=True)
class Step:
    tid: int
    pc: int
    sp: int
    ax: int
    kind: int | None  # None if a signal came before it could run
    size: int  # of a conditional branch
    top: int  # the word at sp
    next: "Step | None" = None  # of its thread
    child: "Step | None" = None  # the first of the thread or process that it starts
    stack: tuple = ()  # (file name, offset) of each open call, then of itself

    def starts_thread(self):
        return self.child.sp != self.sp

    def is_exec(self):
        return self.kind == SYSTEM_CALL and self.ax == EXECVE


@cache
def classify(code):
    opcode = code.lstrip(PREFIXES).ljust(2, b"\0")
    prefixes = len(code) - len(code.lstrip(PREFIXES))
    if opcode[0] >> 4 == 7 or 0xE0 <= opcode[0] <= 0xE3:
        return BRANCH, prefixes + 2
    if opcode[0] == 0x0F and opcode[1] >> 4 == 8:
        return BRANCH, prefixes + 6
    if opcode[0] == 0xFF:
        return {2: INDIRECT_CALL, 4: INDIRECT_JUMP}.get(opcode[1] >> 3 & 7, PLAIN), 0
    if opcode[:2] == b"\x0f\x05":
        return SYSTEM_CALL, 0
    return {0xE8: CALL, 0xC2: RETURN, 0xC3: RETURN}.get(opcode[0], PLAIN), 0


def code_mappings(text):
    rows = re.findall(r"^(\w+)-(\w+) r.x. (\w+) \S+ \d+ +(\S+)", text, re.MULTILINE)
    return {Mapping(*(int(field, 16) for field in row[:3]), row[3]) for row in rows}


def read_log(log):
    """Each Step and Mapped, in order. An instruction that repeats itself is one step."""
    events, first, last, mapped, at = [], {}, {}, {}, 0
    while at < len(log):
        entry, tid, pc, sp, ax, code, top = ENTRY.unpack_from(log, at)
        at += ENTRY.size
        if entry == MAPPINGS:
            now = code_mappings(log[at: at + pc].decode())
            events += [Mapped(tid, mapping) for mapping in sorted(now - mapped.get(tid, set()))]
            mapped[tid] = now
            at += pc
        elif entry == SIGNAL:
            last[tid].kind = None
        elif tid not in last or last[tid].pc != pc:
            step = Step(tid, pc, sp, ax, *classify(code), top)
            if tid in last:
                last[tid].next = step
            events.append(step)
            first.setdefault(tid, step)
            last[tid] = step
    for step in events:
        if isinstance(step, Step) and step.kind == SYSTEM_CALL and step.ax in (CLONE, CLONE3):
            step.child = first.get(step.next.ax)
    return events


def add_stacks(events):
    """A call is over once sp has passed its return address. The files load from offset 0."""
    mappings, calls = {events[0].tid: []}, {events[0].tid: [(2**64, ())]}

    def place(tid, address):
        found = next(m for m in reversed(mappings[tid]) if m.start <= address < m.end)
        return Path(found.path).name, address - found.start + found.offset

    for event in events:
        if isinstance(event, Mapped):
            mappings[event.tid].append(event.mapping)
            continue
        tid, after, open_calls = event.tid, event.next, calls[event.tid]
        event.stack = (*open_calls[-1][1], place(tid, event.pc))
        if event.kind in (CALL, INDIRECT_CALL):
            open_calls.append((after.sp, (*open_calls[-1][1], place(tid, after.top - 1))))
        elif event.kind is None:
            open_calls.append((event.sp - 1, event.stack))
        elif event.is_exec():
            del open_calls[1:]
        elif event.kind in (RETURN, INDIRECT_JUMP, SYSTEM_CALL) and after:
            while open_calls[-1][0] < after.sp:
                open_calls.pop()
        if event.child:
            child, is_thread = event.child.tid, event.starts_thread()
            mappings[child] = mappings[tid] if is_thread else list(mappings[tid])
            calls[child] = open_calls[: 1 if is_thread else None]


def step_through(folder, *command):
    stepper = compile_program("logs_steps.c", folder / "logs_steps")
    # Lock elision would start transactions, which single-stepping aborts.
    run(stepper, folder / "steps", *command, env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-RTM"})
    events = read_log((folder / "steps").read_bytes())
    add_stacks(events)
    return events


def step_through_brief_run(folder):
    """Of a program that needs no library, and is left in the folder as `traced_briefly`."""
    flags = ["-g", "-O1", "-nostdlib", "-static-pie", "-fno-stack-protector", "-Wl,-e,start"]
    program = compile_program("traced_briefly.c", folder / "traced_briefly", *flags)
    return step_through(folder, program)
