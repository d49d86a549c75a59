"""A piped perf recording of given stacks, for what no real program would produce on demand."""

import struct

CODE, FUNCTION_SIZE = 0x10000000, 16
SAMPLE_TYPE = 0x27  # pc, thread, time and call chain
WITH_PERIOD = 0x100
CPU_CLOCK, PAGE_FAULTS = 0, 2
USER, CONTEXT_USER = 2, 2**64 - 512


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, USER, 8 + len(body)) + body


def pipe_start(software_event, sample_type):
    attributes = struct.pack("<IIQQQ", 1, 64, software_event, 1_000_000, sample_type)
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attributes.ljust(64, b"\0"))


PIPE_START = pipe_start(CPU_CLOCK, SAMPLE_TYPE)


def write_recording(folder, names, threads, samples, event=CPU_CLOCK, periods=None):
    """Returns the arguments for `report`. All text is bytes.

    `names` are those of generated functions; `threads` maps (pid, tid) to a name; each sample is
    (pid, tid, the indexes of its functions, outermost first), and may have one of `periods`.
    """
    records = [pipe_start(event, SAMPLE_TYPE | (WITH_PERIOD if periods else 0))]
    lines = [b"%x %x %s\n" % (CODE + i * FUNCTION_SIZE, FUNCTION_SIZE, name)
             for i, name in enumerate(names)]
    (folder / "tmp").mkdir(exist_ok=True)
    for (pid, tid), name in threads.items():
        records.append(record(3, struct.pack("<II", pid, tid) + name + b"\0"))
        mapping = struct.pack("<IIQQQ", pid, tid, CODE, len(names) * FUNCTION_SIZE, 0)
        records.append(record(1, mapping + b"//anon\0"))
        (folder / "tmp" / f"perf-{pid}.map").write_bytes(b"".join(lines))
    for index, (pid, tid, stack) in enumerate(samples):
        chain = [CODE + function * FUNCTION_SIZE + 4 for function in reversed(stack)]
        words = [*([periods[index]] if periods else []), len(chain) + 1, CONTEXT_USER, *chain]
        fields = (chain[0], pid, tid, index * 1_000_000, *words)
        records.append(record(9, struct.pack(f"<QIIQ{len(words)}Q", *fields)))
    (folder / "made.data").write_bytes(b"".join(records))
    return ["--sysroot", folder, folder / "made.data"]
