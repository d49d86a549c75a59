"""What an agent reads besides samples and binaries."""

import struct
from collections.abc import Iterator
from pathlib import Path

from catalogue import Input

POD = "kubepods-pod6f1c2a3e_1111_4222_8333_944445555666.slice"
SMALL_INPUTS = {
    "unified": f"0::/kubepods.slice/{POD}/cri-containerd-{'ab' * 32}.scope\n".encode(),
    "hybrid": b"2:cpu:/lxc.payload.web\n1:name=systemd:/system.slice/web.service\n0::/\n",
    "partial-success": b"\x0a\x09\x08\x02\x12\x05later",
    "failure": b"\x08\x03\x12\x05wrong",
    "name": b"20280229T235959.123Z-15000ms.pb.gz",
    "headers": b"Authorization: Bearer a\r\n\r\nX-Scope-OrgID: b\n",
    "pairs": b"api-key=a%20b,tenant=c",
}


def chunk(time: int, processor: int, number: int, is_last: bool) -> bytes:
    header = struct.pack("<QQIHH", time, time + 5000, processor, number, is_last)
    body = header + struct.pack("<QII", 0x1000 + 64 * number, 96, 1) + bytes(96)
    return struct.pack("<H", len(body)) + body


def build(folder: Path) -> Iterator[Input]:
    for name, contents in SMALL_INPUTS.items():
        (folder / name).write_bytes(contents)
        yield Input(folder / name, "an agent's small input", ["agent_inputs"])
    (folder / "chunks").write_bytes(chunk(10**6, 0, 0, False) + chunk(10**6, 0, 1, True) +
                                    chunk(10**7, 1, 0, True) + chunk(10**8, 0, 0, True))
    yield Input(folder / "chunks", "copies of frames", ["frame_copies"])
