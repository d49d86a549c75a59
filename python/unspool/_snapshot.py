"""A process at one moment, with its threads and their named frames."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Optional

from unspool import _native
from unspool._module import Module
from unspool._resource import CPUS, SYSTEMS, Resource

# The flags of usp_trace_frame.
_INLINED, _INTERPRETED, _MISSING, _DOUBTFUL, _AMBIGUOUS, _BLAMED = (1 << bit for bit in range(6))
_NO_OFFSET = 2**64 - 1


class Frame(NamedTuple):
    """One call. The calls that one frame of the machine holds share its `frame_index`."""

    function: Optional[str]
    file: Optional[str]
    line: int
    column: int
    #: Such as "Python"; None for native code.
    language: Optional[str]
    #: The module's path, and the pc's offset from its load address.
    module: Optional[str]
    offset: Optional[int]
    #: These three are None for a call that an interpreter runs, or if a report lacks them.
    pc: Optional[int]
    sp: Optional[int]
    #: How the frame was found, such as "table" or "scan".
    method: Optional[str]
    frame_index: int
    is_inlined: bool
    #: It follows from a guess, or may not be in code.
    is_doubtful: bool
    #: The linker folded several functions into this one.
    is_ambiguous: bool
    #: It stands for interpreted calls that could not be read.
    is_missing: bool
    #: The snapshot's signature names this call first.
    is_blamed: bool
    #: Those that are known, by name. Empty unless the snapshot was opened with `registers`.
    registers: Mapping[str, int]

    def __hash__(self) -> int:
        return hash((self.function, self.file, self.line, self.pc, self.frame_index))


def _frame_of(call: _native.Call) -> Frame:
    (function, file, line, column, language, module, offset, pc, sp, method, index, flags,
     registers) = call
    return Frame(function, file, line, column, language, module,
                 None if offset == _NO_OFFSET else offset, pc or None, sp or None, method, index,
                 bool(flags & _INLINED), bool(flags & _DOUBTFUL), bool(flags & _AMBIGUOUS),
                 bool(flags & _MISSING), bool(flags & _BLAMED), dict(registers))


class Thread:
    """A thread and its stack. It owns all that it holds, so it outlives its snapshot."""

    def __init__(self, facts: tuple[int, str | None, bool], stacks: _native.Capsule,
                 index: int) -> None:
        self.id, self.name, self.has_crashed = facts
        calls, warnings, end, is_whole, self._text = _native.thread_trace(stacks, index)
        #: Innermost first, with inlined calls and those of Python, Java and JavaScript.
        self.frames = tuple(map(_frame_of, calls))
        #: Why the walk ended, such as "root reached" or "no binary".
        self.end = end
        self.is_whole = is_whole
        #: What has cost the stack names or frames.
        self.warnings = tuple(warnings)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<unspool.Thread {self.id} with {len(self.frames)} frames>"


class Crash(NamedTuple):
    #: Such as "SIGSEGV / SEGV_MAPERR".
    reason: Optional[str]
    #: The address that could not be accessed, or else that of the instruction.
    address: int


class Snapshot(Resource):
    """Comes from open_snapshot or capture, or from a Context.

    Its threads are walked and named when they, the cause or the signature are first asked for.
    """

    def __init__(self, capsule: _native.Capsule, registers: bool) -> None:
        super().__init__(capsule)
        system, cpu, pid, time, has_crashed, reason, address = _native.snapshot_facts(capsule)
        self.os = SYSTEMS[system]
        self.cpu = CPUS[cpu]
        self.pid = pid or None
        #: Of the crash, in seconds since 1970.
        self.time = time or None
        self.crash = Crash(reason, address) if has_crashed else None
        #: The notes that the program has left, such as "version". Of equal keys, the first counts.
        self.annotations = dict(reversed(_native.snapshot_annotations(capsule)))
        self._keeps_registers = registers
        self._made_stacks: _native.Capsule | None = None
        self._threads: tuple[Thread, ...] | None = None

    @property
    def _stacks(self) -> _native.Capsule:
        capsule, stacks = self._capsule, self._made_stacks
        if stacks is None:
            stacks = self._made_stacks = _native.create_stacks(capsule, self._keeps_registers)
        return stacks

    @property
    def threads(self) -> tuple[Thread, ...]:
        stacks = self._stacks
        if self._threads is None:
            listed = enumerate(_native.snapshot_threads(self._capsule))
            self._threads = tuple(Thread(facts, stacks, index) for index, facts in listed)
        return self._threads

    @property
    def crashed_thread(self) -> Thread | None:
        return next((thread for thread in self.threads if thread.has_crashed), None)

    @property
    def modules(self) -> list[Module]:
        """The executable comes first. Each stays usable after the snapshot is closed."""
        return [Module(*loaded) for loaded in _native.snapshot_modules(self._capsule)]

    @property
    def cause(self) -> str | None:
        """Why the process crashed, if more is known than the crash's reason."""
        return _native.stacks_findings(self._stacks)[0]

    @property
    def signature(self) -> str:
        """Such as "abort in parse_header". Crashes from one bug share it."""
        return _native.stacks_findings(self._stacks)[1]

    @property
    def warnings(self) -> list[str]:
        """What was damaged in the input, and what its stacks lack."""
        return _native.snapshot_warnings(self._capsule) + _native.stacks_findings(self._stacks)[2]

    def to_text(self) -> str:
        """What `unspool stack` prints."""
        return _native.write_stacks(self._stacks, False)

    def to_json(self) -> str:
        """What `unspool stack --json` prints."""
        return _native.write_stacks(self._stacks, True)

    def close(self) -> None:
        super().close()
        self._made_stacks = None
