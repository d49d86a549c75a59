"""The streams of a minidump that tell of the process rather than of its stacks."""

import struct

HANDLES, MISCELLANY, MEMORY_MAP = 12, 15, 16
BREAKPAD_THREADS, LINUX_CPUS, LINUX_RELEASE = 0x47670001, 0x47670003, 0x47670005
APPLE_CRASH_INFO, BOOT_ARGUMENTS, LINUX_LIMITS, SOFT_ERRORS = range(0x4D7A0001, 0x4D7A0005)
NO_ACCESS, READ_ONLY, READ_WRITE, EXECUTE_READ = 1, 2, 4, 0x20


def set_handles(dump, handles, entry_size=32):
    """Each is a value, a type's name and an object's name."""
    entries = [
        struct.pack("<QII", value, *(dump.add_string(name) if name else 0 for name in names))
        for value, *names in handles
    ]
    header = struct.pack("<4I", 16, entry_size, len(entries), 0)
    dump.streams[HANDLES] = header + b"".join(entry.ljust(entry_size, b"\0") for entry in entries)


def set_memory_map(dump, ranges):
    """Each is an address, a size and a protection."""
    entries = [struct.pack("<Q16xQ4xI8x", *each) for each in ranges]
    dump.streams[MEMORY_MAP] = struct.pack("<IIQ", 16, 48, len(entries)) + b"".join(entries)


def set_boot_arguments(dump, text):
    dump.streams[BOOT_ARGUMENTS] = struct.pack("<IQ", BOOT_ARGUMENTS, dump.add_string(text))


def add_all(dump):
    set_handles(dump, [(4, "File", "log.txt"), (8, "Event", None)])
    set_memory_map(dump, [(0x1000, 0x1000, NO_ACCESS), (0x2000, 0x1000, READ_WRITE)])
    set_boot_arguments(dump, "-v")
    dump.streams |= {
        LINUX_CPUS: b"processor\t: 0\nmicrocode\t: 0xf0\n",
        LINUX_RELEASE: b'ID=debian\nVERSION_ID="12"\n',
        LINUX_LIMITS: b"Limit  Soft  Hard  Units\nMax open files  1024  unlimited  files\n",
        SOFT_ERRORS: b'[{"Attach": [12, -1, 0.5, true, null, "EPERM"]}]',
    }
