"""Turns a stepped run into what `perf record -e intel_pt//u` would have written for it."""

import platform
import struct
from pathlib import Path

from support import stepping
from support.pt_packets import MTC_PERIOD, TICKS_PER_CRYSTAL_TICK, TraceUnit

COMM, EXIT, FORK, MMAP2, AUX, ITRACE_START, SWITCH = 3, 4, 7, 10, 11, 12, 14
HEADER_ATTR, AUXTRACE_INFO, AUXTRACE, TIME_CONV, HEADER_FEATURE = 64, 70, 71, 79, 80
USER, EXEC, SWITCH_OUT = 2, 1 << 13, 1 << 13
NONE = 2**32 - 1

PT_TYPE, PT_ID, DUMMY_ID = 8, 100, 200
TSC_BIT, MTC_BIT, MTC_PERIOD_SHIFT, BRANCH_BITS = 1 << 10, 1 << 9, 14, 1 << 13 | 1
SAMPLE_TYPE, SAMPLE_TIME, SAMPLE_CPU = 0x10003, 4, 0x80
EXCLUDE_USER, EXCLUDE_KERNEL, SAMPLE_ID_ALL, CONTEXT_SWITCH = 1 << 4, 1 << 5, 1 << 18, 1 << 26
CLOCK = SHIFT, MULTIPLIER, ZERO = 10, 642, 2**64 - 10**9
CPUS, KERNEL_TICKS, KERNEL_CODE = 4, 1000, 0xFFFFFFFF81000000


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(data):
    return data + bytes(-len(data) % 8)


def text(string):
    data = padded(string.encode() + b"\0")
    return struct.pack("<I", len(data)) + data


class Recording:
    """A thread loses its CPU at each system call and after each `quantum` of steps."""

    def __init__(self, per_cpu=True, has_times=True, psb_period=2048, quantum=997,
                 traces_kernel=False):
        self.per_cpu, self.has_times = per_cpu, has_times
        self.psb_period, self.quantum = psb_period, quantum
        self.traces_kernel, self.traces_user = traces_kernel, True
        self.time = 3 << 56  # beyond what a packet holds
        self.units = {}  # by CPU or thread
        self.records = []
        self.free_cpus, self.cpu_of, self.steps_left = list(range(CPUS)), {}, {}
        self.pid_of = {}

    def _add(self, kind, body, tid, misc=0):
        self.time += KERNEL_TICKS
        origin = struct.pack("<II", self.pid_of[tid], tid)
        if self.has_times:
            origin += struct.pack("<Q", (ZERO + (self.time * MULTIPLIER >> SHIFT)) % 2**64)
        if self.per_cpu:
            origin += struct.pack("<Q", self.cpu_of.get(tid, 0))
        self.records.append(record(kind, padded(body) + origin + struct.pack("<Q", DUMMY_ID), misc))
        self.time += KERNEL_TICKS

    def _ids(self, tid):
        return struct.pack("<II", self.pid_of[tid], tid)

    def task(self, kind, tid, parent):
        ids = self.pid_of[tid], self.pid_of[parent], tid, parent
        self._add(kind, struct.pack("<4IQ", *ids, 0), parent)

    def name(self, tid, name, is_exec=True):
        self.pid_of.setdefault(tid, tid)
        self._add(COMM, self._ids(tid) + name.encode() + b"\0", tid, EXEC if is_exec else 0)

    def map(self, tid, mapping):
        start, end, offset, path = mapping
        fields = struct.pack("<3Q24xII", start, end - start, offset, 5, 2)
        self._add(MMAP2, self._ids(tid) + fields + path.encode() + b"\0", tid, USER)

    def unit_of(self, tid):
        return self.units[self.cpu_of[tid] if self.per_cpu else tid]

    def _switch_in(self, step):
        tid = step.tid
        self.cpu_of[tid], self.steps_left[tid] = self.free_cpus.pop(0), self.quantum
        key = self.cpu_of[tid] if self.per_cpu else tid
        if key not in self.units:
            self.units[key] = TraceUnit(self.psb_period, self.has_times)
            self._add(ITRACE_START, self._ids(tid), tid)
        if self.per_cpu:
            self._add(SWITCH, b"", tid)
        unit = self.unit_of(tid)
        if not self.traces_kernel:
            return unit.enter(self.time, step.pc)
        unit.enter(self.time, KERNEL_CODE)
        self._run_kernel(unit)
        unit.return_from_kernel(self.time, step.pc)

    def _run_kernel(self, unit):
        """Branches, an indirect call and its return, and an interrupt within the kernel."""
        for index in range(self.time % 11):
            unit.condition(index % 3 == 0)
        unit.returns.append(KERNEL_CODE + 0x10)
        unit.target(KERNEL_CODE + 0x2000)
        if unit.wants_psb():
            unit.synchronise(self.time, KERNEL_CODE + 0x2000)
        unit.interrupt(KERNEL_CODE + 0x2004, KERNEL_CODE + 0x30000)
        unit.target(KERNEL_CODE + 0x2004)
        unit.return_to(KERNEL_CODE + 0x10)

    def _enter_kernel(self, unit, interrupted_pc):
        if interrupted_pc:
            unit.interrupt(interrupted_pc, KERNEL_CODE)
        else:
            unit.target(KERNEL_CODE)
        self._run_kernel(unit)

    def switch_out(self, tid, interrupted_pc=None):
        unit = self.unit_of(tid)
        if self.traces_kernel:
            self._enter_kernel(unit, interrupted_pc)
            unit.leave(KERNEL_CODE + 0x20)
        else:
            unit.leave(interrupted_pc)
        if self.per_cpu:
            self._add(SWITCH, b"", tid, SWITCH_OUT)
        self.free_cpus.append(self.cpu_of.pop(tid))

    def _system_call(self, step):
        tid = step.tid
        self.switch_out(tid)
        if step.child:
            child = step.child.tid
            self.pid_of[child] = self.pid_of[tid] if step.starts_thread() else child
            self.task(FORK, child, tid)
        elif step.is_exec():
            self.name(tid, "child")
        elif not step.next:
            self.task(EXIT, tid, tid)

    def run(self, step):
        tid, kind, after = step.tid, step.kind, step.next
        if self.steps_left.get(tid) == 0 and tid in self.cpu_of:
            self.switch_out(tid, step.pc)
        if tid not in self.cpu_of:
            self._switch_in(step)
        elif self.traces_kernel and self.steps_left[tid] % 100 == 50:
            self._enter_kernel(self.unit_of(tid), step.pc)  # and the thread keeps its CPU
            self.unit_of(tid).return_from_kernel(self.time, step.pc)
        self.steps_left[tid] -= 1
        self.time += 1
        unit = self.unit_of(tid)
        if kind == stepping.PLAIN:
            return
        if kind is None:
            return self.switch_out(tid, step.pc)
        if kind == stepping.SYSTEM_CALL:
            return self._system_call(step)
        if kind in (stepping.CALL, stepping.INDIRECT_CALL):
            unit.returns.append(after.top)
        if kind == stepping.BRANCH:
            unit.condition(after.pc != step.pc + step.size)
        elif kind == stepping.RETURN:
            unit.return_to(after.pc)
        elif kind != stepping.CALL:
            unit.target(after.pc)
        if unit.wants_psb():
            unit.synchronise(self.time, after.pc)

    def play(self, events):
        for event in events:
            if isinstance(event, stepping.Mapped):
                self.map(*event)
            else:
                self.run(event)
        return self

    def lose_trace_here(self, key):
        """Says that the buffer was full."""
        self._add(AUX, struct.pack("<3Q", 0, len(self.units[key].bytes), 1), key)

    def chunk(self, key, offset, data):
        tid, cpu = (NONE, key) if self.per_cpu else (key, NONE)
        index = list(self.units).index(key)
        fields = struct.pack("<3Q4I", len(padded(data)), offset, self.time, index, tid, cpu, 0)
        return record(AUXTRACE, fields) + padded(bytes(data))

    def chunks(self, size=1001):
        """Cut anywhere, even within packets."""
        for unit in self.units.values():
            unit.flush()
        longest = max(len(unit.bytes) for unit in self.units.values())
        return [
            self.chunk(key, offset, unit.bytes[offset: offset + size])
            for offset in range(0, longest, size)
            for key, unit in self.units.items()
            if offset < len(unit.bytes)
        ]

    def whole_chunks(self, entries=5):
        """Cut only while the kernel runs, as perf's own decoder needs."""
        chunks = []
        for key, unit in self.units.items():
            cuts = [*unit.entries[::entries], len(unit.bytes)]
            chunks += [self.chunk(key, a, unit.bytes[a:b]) for a, b in zip(cuts, cuts[1:])]
        return chunks

    def _events(self):
        """Each as its name, attributes and id."""
        sample_type = SAMPLE_TYPE | SAMPLE_TIME * self.has_times | SAMPLE_CPU * self.per_cpu
        config = BRANCH_BITS | (TSC_BIT | MTC_BIT | MTC_PERIOD << MTC_PERIOD_SHIFT) * self.has_times
        flags = SAMPLE_ID_ALL | EXCLUDE_KERNEL * (not self.traces_kernel)
        flags |= EXCLUDE_USER * (not self.traces_user)

        def attributes(kind, config, flags):
            return struct.pack("<II5Q80x", kind, 128, config, 1, sample_type, 0, flags)

        return [
            ("intel_pt//u", attributes(PT_TYPE, config, flags), PT_ID),
            ("dummy:u", attributes(1, 9, flags | CONTEXT_SWITCH * self.per_cpu), DUMMY_ID),
        ]

    def _features(self):
        names = struct.pack("<II", 2, 128) + b"".join(
            attributes + struct.pack("<I", 1) + text(name) + struct.pack("<Q", number)
            for name, attributes, number in self._events()
        )
        cpus = struct.pack("<II", CPUS, CPUS)
        model = text("GenuineIntel,6,85,4")
        return {4: text(platform.release()), 6: text("x86_64"), 7: cpus, 9: model, 12: names}

    def _data(self, chunks, is_snapshot):
        switches = 2 if self.per_cpu else 0
        info = [PT_TYPE, *CLOCK, 1, TSC_BIT, 1 << 11, switches, is_snapshot, self.per_cpu, MTC_BIT]
        info += [15 << MTC_PERIOD_SHIFT, 2 * TICKS_PER_CRYSTAL_TICK, 2, 2, 30, 0]
        head = record(TIME_CONV, struct.pack("<3Q", *CLOCK))
        head += record(AUXTRACE_INFO, struct.pack(f"<II{len(info)}Q", 1, 0, *info))
        return head + b"".join(self.records) + b"".join(self.chunks() if chunks is None else chunks)

    def piped(self):
        parts = [b"PERFILE2" + struct.pack("<Q", 16)]
        for _, attributes, number in self._events():
            parts.append(record(HEADER_ATTR, attributes + struct.pack("<Q", number)))
        for number, contents in self._features().items():
            parts.append(record(HEADER_FEATURE, struct.pack("<Q", number) + padded(contents)))
        return b"".join(parts) + self._data(None, False)

    def write(self, path, chunks=None, is_snapshot=False):
        header_size, entry_size = 104, 144
        events, features, data = self._events(), self._features(), self._data(chunks, is_snapshot)
        ids = b"".join(struct.pack("<Q", number) for _, _, number in events)
        table = b"".join(
            attributes + struct.pack("<QQ", header_size + 8 * index, 8)
            for index, (_, attributes, _) in enumerate(events)
        )
        table_at = header_size + len(ids)
        data_at = table_at + len(table)
        sections, at = b"", data_at + len(data) + 16 * len(features)
        for contents in features.values():
            sections += struct.pack("<QQ", at, len(contents))
            at += len(contents)
        fields = header_size, entry_size, table_at, len(table), data_at, len(data)
        present = sum(1 << number for number in features)
        header = b"PERFILE2" + struct.pack("<6Q16xQ24x", *fields, present)
        Path(path).write_bytes(header + ids + table + data + sections + b"".join(features.values()))
        return path


def record_run(events, **options):
    """Of a whole run, from its exec on."""
    recording = Recording(**options)
    recording.name(events[0].tid, "traced")
    return recording.play(events)
