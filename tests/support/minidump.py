"""Takes minidumps apart and puts them together, to give real ones the traits of other writers'."""

import struct

THREADS, MODULES, MEMORY, EXCEPTION, SYSTEM, MEMORY_64 = 3, 4, 5, 6, 7, 9
UNLOADED_MODULES, THREAD_NAMES, LINUX_MAPS = 14, 24, 0x47670009
WALKS, RUNTIME_MEMORY = 0x55530001, 0x55540001
THREAD = struct.Struct("<I12xQQIIII")  # id, TEB, stack address, size and offset, context
MODULE = struct.Struct("<QI4xII52xII24x")  # address, size, timestamp, name, CodeView record
RANGE = struct.Struct("<QII")
EXCEPTION_RECORD = struct.Struct("<I4xII8xQI4x15QII")
CPUS = {"x86": 0, "arm": 5, "amd64": 9, "arm64": 12, "old arm64": 0x8003, "ppc": 3}
SYSTEMS = {"windows": 2, "macos": 0x8101, "linux": 0x8201}


class Minidump:
    def __init__(self, contents=b"MDMP\x93\xa7\0\0" + bytes(24)):
        self.data = bytearray(contents)
        count, offset = struct.unpack_from("<II", contents, 8)
        entries = list(struct.iter_unpack("<III", contents[offset:offset + 12 * count]))
        self.streams = {kind: contents[at:at + size] for kind, size, at in reversed(entries)}

    def add(self, data):
        """Returns its size and offset."""
        self.data += data
        return len(data), len(self.data) - len(data)

    def add_string(self, text):
        encoded = text.encode("utf-16-le", "surrogatepass")
        return self.add(struct.pack("<I", len(encoded)) + encoded + b"\0\0")[1]

    def at(self, size, offset):
        return bytes(self.data[offset:offset + size])

    def entries(self, kind, layout):
        (count,) = struct.unpack_from("<I", self.streams[kind])
        return list(layout.iter_unpack(self.streams[kind][4:4 + count * layout.size]))

    def set_entries(self, kind, layout, entries, padding=b""):
        packed = b"".join(layout.pack(*entry) for entry in entries)
        self.streams[kind] = struct.pack("<I", len(entries)) + padding + packed

    def set_system(self, system, cpu):
        self.streams[SYSTEM] = struct.pack("<H18xI32x", CPUS[cpu], SYSTEMS[system])

    def set_exception(self, thread_id, code, flags=0, parameters=(), address=0, context=(0, 0)):
        padded = (*parameters, *[0] * 15)[:15]
        self.streams[EXCEPTION] = EXCEPTION_RECORD.pack(
            thread_id, code, flags, address, len(parameters), *padded, *context
        )

    def write(self, path):
        entries = [struct.pack("<III", kind, *self.add(s)) for kind, s in self.streams.items()]
        struct.pack_into("<II", self.data, 8, len(entries), self.add(b"".join(entries))[1])
        path.write_bytes(self.data)
        return path
