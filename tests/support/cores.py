"""Takes ELF cores apart and puts them together."""

import struct

PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS, NT_AUXV, NT_FILE = 1, 6, 0x46494C45
CODE_FLAGS, DATA_FLAGS = 5, 6
# Type, flags, offset, address, physical address, size in the file and in memory, alignment.
SEGMENT = struct.Struct("<IIQQQQQQ")
SEGMENT_32 = struct.Struct("<8I")  # the flags come last but one
PAGE = 4096


def segments(core):
    (offset,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    return list(SEGMENT.iter_unpack(core[offset:offset + count * SEGMENT.size]))


def with_segments(core, table):
    """Its count goes into the first section, as for a table of more than 65,534."""
    section = struct.pack("<44xI16x", len(table))
    changed = bytearray(core + section + b"".join(SEGMENT.pack(*entry) for entry in table))
    struct.pack_into("<QQ", changed, 32, len(core) + len(section), len(core))
    struct.pack_into("<HHH", changed, 56, 0xFFFF, len(section), 1)
    return changed


def note(kind, contents):
    padding = bytes(-len(contents) % 4)
    return struct.pack("<III8s", 5, len(contents), kind, b"CORE") + contents + padding


def thread_note(tid, pc, sp, fp=0):
    return note(NT_PRSTATUS, struct.pack("<32xI76x32xQ88xQ16xQ64x", tid, fp, pc, sp))


def files_note(files):
    """Each is a start, an end and a path."""
    ranges = b"".join(struct.pack("<3Q", start, end, 0) for start, end, _ in files)
    paths = b"".join(f"{path}\0".encode() for _, _, path in files)
    return note(NT_FILE, struct.pack("<QQ", len(files), PAGE) + ranges + paths)


def made_core(notes, loads):
    """For x86_64. Each load is its flags, address, size and saved bytes."""
    data = bytearray(b"\x7fELF\2\1\1" + struct.pack("<9xHHI28xHH8x", 4, 62, 1, 64, SEGMENT.size))
    table = [(PT_NOTE, 0, len(data), 0, 0, sum(map(len, notes)), 0, 4)]
    data += b"".join(notes)
    for flags, address, size, saved in loads:
        table.append((PT_LOAD, flags, len(data), address, 0, len(saved), size, PAGE))
        data += saved
    return with_segments(data, table)


def trimmed(core):
    """A 32-bit or 64-bit core without the pages of zeros that start or end its segments."""
    is_64_bit = core[4] == 2
    if is_64_bit:
        table, table_at = segments(core), struct.unpack_from("<Q", core, 32)[0]
    else:
        table_at, count = struct.unpack_from("<I12xH", core, 28)
        rows = SEGMENT_32.iter_unpack(core[table_at:table_at + count * SEGMENT_32.size])
        table = [(row[0], row[6], *row[1:6], row[7]) for row in rows]
    layout = SEGMENT if is_64_bit else SEGMENT_32
    result = bytearray(core[:table_at + len(table) * layout.size])
    for index, (kind, flags, offset, address, _, size, extent, alignment) in enumerate(table):
        data, skipped = core[offset:offset + size], 0
        if kind == PT_LOAD and data:
            end = -(-len(data.rstrip(b"\0")) // PAGE) * PAGE
            skipped = min(end, (size - len(data.lstrip(b"\0"))) // PAGE * PAGE)
            data = data[skipped:end]
        place = len(result), address + skipped, 0, len(data), extent - skipped
        row = (kind, flags, *place, alignment) if is_64_bit else (kind, *place, flags, alignment)
        layout.pack_into(result, table_at + index * layout.size, *row)
        result += data
    return bytes(result)
