"""Takes a linker's PDB apart and puts it together again, to give it traits that lld cannot."""

import random
import struct

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
INFO, TYPES, DBI, IDS = 1, 2, 3, 4
FPO, OMAP_TO_SOURCE, OMAP_FROM_SOURCE, SECTIONS, FRAME_DATA, ORIGINAL_SECTIONS = 0, 3, 4, 5, 9, 10
S_END, S_PUB32, S_LPROC32, S_GPROC32 = 0x6, 0x110E, 0x110F, 0x1110
S_SEPCODE, S_INLINESITE = 0x1132, 0x114D
LINES, INLINEES, IMPORTS, EXPORTS = 0xF2, 0xF6, 0xF7, 0xF8
LF_MODIFIER, LF_POINTER, LF_PROCEDURE, LF_ARGLIST = 0x1001, 0x1002, 0x1008, 0x1201
LF_FUNC_ID, LF_MFUNC_ID = 0x1601, 0x1602
IGNORED = 0x8000_0000


def get(data, offset, layout="I"):
    return struct.unpack_from("<" + layout, data, offset)[0]


def put(data, offset, value, layout="I"):
    struct.pack_into("<" + layout, data, offset, value)


def words(values):
    return struct.pack(f"<{len(values)}I", *values)


def records(stream, start=0, end=None):
    """The position and kind of each symbol record."""
    while start < (len(stream) if end is None else end):
        yield start, get(stream, start + 2, "H")
        start += 2 + get(stream, start, "H")


class Pdb:
    """`streams` holds a bytearray for each stream, or None for a nil one."""

    def __init__(self, path):
        data = path.read_bytes()
        page_size, _, _, directory_size, _, list_page = struct.unpack_from("<6I", data, len(MAGIC))

        def gather(source, offset, size):
            pages = struct.unpack_from(f"<{-(-size // page_size)}I", source, offset)
            joined = b"".join(data[page * page_size:][:page_size] for page in pages)
            return bytearray(joined[:size]), offset + 4 * len(pages)

        directory, _ = gather(data, list_page * page_size, directory_size)
        count = get(directory, 0)
        self.streams, offset = [], 4 + 4 * count
        for size in struct.unpack_from(f"<{count}i", directory, 4):
            stream, offset = gather(directory, offset, max(size, 0))
            self.streams.append(stream)

    def write(self, path, page_size=4096, first_page=3):
        """Shuffles the pages. Those before `first_page` are a hole in the file."""
        next_page = first_page
        with open(path, "wb") as file:
            def scatter(data):
                nonlocal next_page
                pages = list(range(next_page, next_page - (-len(data) // page_size)))
                next_page += len(pages)
                random.Random(next_page).shuffle(pages)
                for i, page in enumerate(pages):
                    file.seek(page * page_size)
                    file.write(data[i * page_size:][:page_size].ljust(page_size, b"\0"))
                return words(pages)

            sizes = [0xFFFFFFFF if stream is None else len(stream) for stream in self.streams]
            directory = words([len(sizes), *sizes])
            directory += b"".join(scatter(stream or b"") for stream in self.streams)
            list_pages = scatter(scatter(directory))
            file.seek(0)
            file.write(MAGIC + words([page_size, 1, next_page, len(directory), 0]) + list_pages)
        return path

    def _extra_slot(self, index):
        dbi = self.streams[DBI]
        return len(dbi) - get(dbi, 48) + 2 * index

    def extra(self, index):
        return self.streams[get(self.streams[DBI], self._extra_slot(index), "H")]

    def set_extra(self, index, data):
        put(self.streams[DBI], self._extra_slot(index), len(self.streams), "H")
        self.streams.append(bytearray(data))

    def add_types(self, added):
        """Each is a kind and its fields. Returns the number of the last."""
        types = self.streams[TYPES]
        for kind, fields in added:
            types += struct.pack("<HH", 2 + len(fields), kind) + fields
        put(types, 12, get(types, 12) + len(added))
        put(types, 16, len(types) - get(types, 4))
        return get(types, 12) - 1

    def set_type_of_inlinees(self, number):
        ids = self.streams[IDS]
        for at, kind in records(ids, get(ids, 4)):
            if kind in (LF_FUNC_ID, LF_MFUNC_ID):
                put(ids, at + 8, number)

    @property
    def section_map(self):
        """Its position in the DBI stream."""
        return 64 + get(self.streams[DBI], 24) + get(self.streams[DBI], 28)

    # All the rest is about the first compile unit.

    @property
    def unit(self):
        return self.streams[get(self.streams[DBI], 64 + 34, "H")]

    @property
    def symbols_size(self):
        return get(self.streams[DBI], 64 + 36)

    def symbols(self, *kinds):
        return [at for at, kind in records(self.unit, 4, self.symbols_size) if kind in kinds]

    def procedure(self, name):
        (found,) = (at for at in self.symbols(S_LPROC32, S_GPROC32)
                    if self.unit[at + 39:].startswith(name.encode() + b"\0"))
        return found

    def subsections(self, kind):
        """The position and size of each one's contents."""
        at = self.symbols_size
        while at < self.symbols_size + get(self.streams[DBI], 64 + 44):
            size = get(self.unit, at + 4)
            if get(self.unit, at) == kind:
                yield at + 8, size
            at += 8 + (size + 3) // 4 * 4

    def replace_symbols(self, symbols):
        self.unit[4:self.symbols_size] = symbols
        put(self.streams[DBI], 64 + 36, 4 + len(symbols))

    def replace_lines(self, start, size, blocks):
        """Leaves one line table. Each block is a list of (offset, line) in the first file."""
        for at, _ in list(self.subsections(LINES)):
            put(self.unit, at - 8, LINES | IGNORED)
        table = words([start, 1, size])
        for block in blocks:
            table += words([0, len(block), 12 + 8 * len(block)]) + b"".join(map(words, block))
        self.add_subsections(words([LINES, len(table)]) + table)

    def add_subsections(self, added):
        self.unit[self.symbols_size:self.symbols_size] = added
        put(self.streams[DBI], 64 + 44, get(self.streams[DBI], 64 + 44) + len(added))

    def import_inlinees(self):
        """As link-time code generation does, but the unit imports them from itself."""
        unit, dbi = self.unit, self.streams[DBI]
        ((table, size),) = self.subsections(INLINEES)
        places = [*range(table + 4, table + size, 12),
                  *(at + 12 for at in self.symbols(S_INLINESITE))]
        ids = sorted({get(unit, at) for at in places})
        for at in places:
            put(unit, at, 0x8000_0000 + ids.index(get(unit, at)))

        strings = next(s for s in self.streams if s and s.startswith(b"\xfe\xef\xfe\xef"))
        name, name_at = dbi[128:dbi.index(0, 128) + 1], get(strings, 8)
        strings[12 + name_at:12 + name_at] = name
        put(strings, 8, name_at + len(name))
        added = words([IMPORTS, 8 + 4 * len(ids), name_at, len(ids), *range(len(ids)),
                       EXPORTS, 8 * len(ids), *(word for pair in enumerate(ids) for word in pair)])
        self.add_subsections(added)
