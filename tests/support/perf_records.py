"""Piped perf recordings, record by record, for hardware and kernels that are not at hand.

The layouts are those of perf_event_open(2) and linux/perf_event.h.
"""

import struct
from dataclasses import dataclass

MMAP, COMM, EXIT, FORK, SAMPLE, CALLCHAIN_DEFERRED = 1, 3, 4, 7, 9, 22
HEADER_ATTR, FINISHED_ROUND, EVENT_UPDATE, HEADER_FEATURE = 64, 68, 78, 80
KERNEL, USER, EXEC, EXACT_IP = 1, 2, 1 << 13, 1 << 14
HARDWARE, SOFTWARE, CACHE = 0, 1, 3

ALWAYS_SAMPLED = 0x10107  # the identifier, pc, thread, time and period
READ, CALLCHAIN, BRANCH_STACK, USER_STATE = 1 << 4, 1 << 5, 1 << 11, 3 << 12
TIME_ENABLED, READ_ID, GROUP, READ_LOST = 1, 4, 8, 16
INHERIT, EXCLUDE_USER, EXCLUDE_KERNEL, SAMPLE_ID_ALL = 1 << 1, 1 << 4, 1 << 5, 1 << 18
ANY_BRANCH, CALL_STACK, HW_INDEX, BRANCH_COUNTERS = 1 << 3, 1 << 11, 1 << 17, 1 << 19
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
BP_SP_IP, ABI_64 = 7 << 6, 2

PID, KERNEL_CODE = 7, 0xFFFFFFFF81000000


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


@dataclass
class Event:
    id: int = 1
    name: str | None = None
    type: int = HARDWARE
    config: int = 0
    fields: int = CALLCHAIN
    flags: int = 0
    read_format: int = 0
    branch_type: int = 0

    def attributes(self):
        return struct.pack(
            "<II5Q24xQQI4x", self.type, 96, self.config, 1, ALWAYS_SAMPLED | self.fields,
            self.read_format, self.flags | SAMPLE_ID_ALL, self.branch_type, BP_SP_IP, 1024)


class Recording:
    """Of one x86_64 process. Each record is later than the one before."""

    def __init__(self, *events):
        self.events, self.time = events or [Event()], 1000
        self.records = [record(HEADER_ATTR, e.attributes() + words(e.id)) for e in self.events]
        self.records += [record(EVENT_UPDATE, words(2, e.id) + e.name.encode() + b"\0")
                         for e in self.events if e.name]
        self.records.append(record(HEADER_FEATURE, struct.pack("<QI8s", 6, 8, b"x86_64")))

    def _add(self, kind, body, misc=USER, tid=PID):
        self.time += 1000
        origin = struct.pack("<IIQQ", PID, tid, self.time, self.events[0].id)
        self.records.append(record(kind, body + bytes(-len(body) % 8) + origin, misc))

    def name(self, name, is_exec=False):
        self._add(COMM, struct.pack("<II", PID, PID) + name.encode() + b"\0", EXEC * is_exec)

    def map(self, start, size, offset, path, mode=USER):
        fields = struct.pack("<II3Q", PID, PID, start, size, offset)
        self._add(MMAP, fields + f"{path}\0".encode(), mode)

    def task(self, kind, tid):
        self._add(kind, struct.pack("<4IQ", PID, PID, tid, PID, 0), tid=tid)

    def deferred_chain(self, cookie, chain, tid=PID):
        self._add(CALLCHAIN_DEFERRED, words(cookie, len(chain), *chain), tid=tid)

    def sample(self, pc, chain=(), *, event=None, tid=PID, period=1, is_precise=False, counts=(),
               branches=(), registers=(), stack=b""):
        """`counts` are the words of the read format, `branches` are pairs of source and target,
        and `registers` are bp, sp and ip."""
        event = event or self.events[0]
        self.time += 1000
        body = struct.pack("<QQIIQQ", event.id, pc, PID, tid, self.time, period) + words(*counts)
        if event.fields & CALLCHAIN:
            body += words(len(chain), *chain)
        if event.fields & BRANCH_STACK:
            body += words(len(branches)) + words(0) * bool(event.branch_type & HW_INDEX)
            body += b"".join(words(*branch, 0) for branch in branches)
            body += words(1) * len(branches) * bool(event.branch_type & BRANCH_COUNTERS)
        if event.fields & USER_STATE:
            body += words(ABI_64, *registers, 1024) + stack.ljust(1024, b"\0") + words(len(stack))
        mode = KERNEL if pc >= KERNEL_CODE else USER
        self.records.append(record(SAMPLE, body, mode | EXACT_IP * is_precise))

    def __bytes__(self):
        return b"PERFILE2" + words(16) + b"".join(self.records)

    def write(self, folder):
        (folder / "made.data").write_bytes(bytes(self))
        return folder / "made.data"


def specimens():
    """By name, a small recording of each kind that perf cannot make on every machine."""
    code = 0x401000
    core, atom = Event(1, "cpu_core/cycles/", config=4 << 32), Event(2, config=10 << 32)
    leader = Event(fields=READ | CALLCHAIN, read_format=GROUP | READ_ID, flags=INHERIT)
    made = {
        "hybrid": Recording(core, atom),
        "group": Recording(leader, Event(2, config=1)),
        "deferred": Recording(),
        "branches": Recording(Event(fields=CALLCHAIN | BRANCH_STACK, branch_type=CALL_STACK)),
        "precise": Recording(Event(fields=USER_STATE)),
    }
    for recording in made.values():
        recording.name("made", is_exec=True)
        recording.map(code, 0x1000, 0x1000, "/made")
    for turn in range(1, 4):
        made["hybrid"].sample(code, event=atom if turn % 2 else core)
        made["group"].sample(code, counts=[2, turn, 1, 2 * turn, 2], tid=PID + turn % 2)
        made["deferred"].sample(KERNEL_CODE, [CONTEXT_KERNEL, KERNEL_CODE, CONTEXT_DEFERRED, turn])
        made["deferred"].deferred_chain(turn & 5, [code, code + 16])
        made["branches"].sample(code, [CONTEXT_USER, code], branches=[(code + 16, code)] * turn)
        made["precise"].sample(code + turn, is_precise=True, registers=[0, 0x7000, code + turn],
                               stack=words(code + 16) * 4)
    for recording in made.values():
        recording.task(EXIT, PID)
    return {name: bytes(recording) for name, recording in made.items()}
