"""What a CPU's trace unit would write, encoded by libipt. See the Intel SDM, volume 3."""

import ctypes
import struct
from collections import deque
from functools import cache

PAD, PSB, PSBEND, FUP, TIP, TIP_PGE, TIP_PGD, TNT_8 = range(2, 10)
MODE, CBR, TSC, TMA, MTC, OVF = 11, 14, 15, 16, 17, 20
SUPPRESSED, UPDATE_16, UPDATE_32, SIGN_EXTENDED_48 = range(4)
TICKS_PER_CRYSTAL_TICK, MTC_PERIOD = 50, 3

_libipt = ctypes.CDLL("libipt.so.2")
_libipt.pt_alloc_encoder.restype = ctypes.c_void_p
_buffer = ctypes.create_string_buffer(32)
_start = ctypes.addressof(_buffer)
# The start of a pt_config: its size, and the buffer.
_encoder = ctypes.c_void_p(_libipt.pt_alloc_encoder(struct.pack("<3Q", 24, _start, _start + 32)))


@cache
def packet(kind, first=0, second=0):
    """The arguments are the words of a pt_packet's payload."""
    _libipt.pt_enc_sync_set(_encoder, ctypes.c_uint64(0))
    size = _libipt.pt_enc_next(_encoder, struct.pack("<4Q", kind, first, second, 0))
    assert size > 0, (kind, first, second)
    return _buffer.raw[:size]


MODE_64_BIT = packet(MODE, 1 << 32)


class TraceUnit:
    """Compresses addresses and returns, and holds targets back behind conditions."""

    def __init__(self, psb_period, has_times):
        self.bytes = bytearray()
        self.psb_period, self.has_times = psb_period, has_times
        self.next_psb = 0
        self.entries = []  # the offsets at which user code was entered
        self.last_address = self.last_time = 0
        self.conditions, self.targets = [], []
        self.returns = deque(maxlen=64)

    def _address(self, kind, address):
        changed = address ^ self.last_address
        form = UPDATE_16 if changed < 2**16 else UPDATE_32 if changed < 2**32 else SIGN_EXTENDED_48
        self.bytes += packet(kind, form, address)
        self.last_address = address

    def flush(self):
        if self.conditions:
            bits = int("".join(self.conditions), 2)
            self.bytes += packet(TNT_8, len(self.conditions), bits)
        for target in self.targets:
            self._address(TIP, target)
        self.conditions, self.targets = [], []

    def _full_time(self, time):
        crystal, rest = divmod(time, TICKS_PER_CRYSTAL_TICK)
        self.bytes += packet(TSC, time % 2**56) + packet(TMA, crystal % 2**16 | rest << 16)
        self.last_time = time

    def _time(self, time):
        now, before = (t // TICKS_PER_CRYSTAL_TICK >> MTC_PERIOD for t in (time, self.last_time))
        if now - before > 100:
            self._full_time(time)
        elif now > before:
            self.bytes += packet(MTC, now % 256)
            self.last_time = time

    def synchronise(self, time, pc=None):
        """`pc` is that of the next instruction, if user code is running."""
        self.flush()
        self.bytes += packet(PSB)
        self.last_address = 0
        self.returns.clear()
        if self.has_times:
            self._full_time(time)
        self.bytes += packet(CBR, 30) + MODE_64_BIT
        if pc:
            self._address(FUP, pc)
        self.bytes += packet(PSBEND) + packet(PAD)
        self.next_psb = len(self.bytes) + self.psb_period

    def wants_psb(self):
        return len(self.bytes) >= self.next_psb

    def enter(self, time, pc):
        self.entries.append(len(self.bytes))
        if self.wants_psb():
            self.synchronise(time)
        elif self.has_times:
            self._time(time)
        self._address(TIP_PGE, pc)

    def leave(self, interrupted_pc=None):
        self.flush()
        if interrupted_pc:
            self._address(FUP, interrupted_pc)
        self.bytes += packet(TIP_PGD, SUPPRESSED)

    def interrupt(self, pc, handler):
        """While the handler is traced too."""
        self.flush()
        self._address(FUP, pc)
        self._address(TIP, handler)

    def return_from_kernel(self, time, pc):
        self.flush()
        if self.has_times:
            self._time(time)
        self._address(TIP, pc)

    def overflow(self, pc):
        self.flush()
        self.bytes += packet(OVF)
        self.last_address = 0
        self.returns.clear()
        self._address(FUP, pc)

    def condition(self, is_taken):
        self.conditions.append("01"[is_taken])
        if len(self.conditions) == 6:
            self.flush()

    def target(self, address):
        self.targets.append(address)
        if not self.conditions:
            self.flush()

    def return_to(self, address):
        if self.returns and self.returns.pop() == address:
            self.condition(True)
        else:
            self.flush()
            self.target(address)
