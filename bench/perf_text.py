"""usage: perf_text.py RECORDING TEXT

Prints a software recording of one process, made by `profkit record`, in the form that llvm-profgen reads. `perf script`
would do, but perf 6.1 prints a call stack as offsets in files, and llvm-profgen takes those for addresses.
"""

import struct
import sys
from collections.abc import Iterator
from pathlib import Path

RECORD_SAMPLE, RECORD_MMAP2 = 9, 10
SAMPLE_CALLCHAIN = 1 << 5
FIRST_CONTEXT_MARKER = 2**64 - 4095


def sample_text(body: memoryview, has_call_stack: bool) -> str:
    words = body.cast("Q").tolist()
    ip, rest = words[0], words[3:]
    start = f" {ip:16x}"
    if has_call_stack:
        frames, rest = rest[1 : 1 + rest[0]], rest[1 + rest[0] :]
        start = "\n" + "".join(f"\t{frame:16x}\n" for frame in frames if frame < FIRST_CONTEXT_MARKER)
    branches = "".join(f" {source:#x}/{target:#x}/P " for source, target in zip(rest[1::3], rest[2::3], strict=True))
    return f"{start}{branches}\n" if branches else ""


def mapping_text(body: memoryview) -> str:
    pid, tid, start, size, offset = struct.unpack_from("<IIQQQ", body)
    path = bytes(body[64:]).split(b"\0")[0].decode()
    return f"PERF_RECORD_MMAP2 {pid}/{tid}: [{start:#x}({size:#x}) @ {offset:#x} 00:00 0 0]: r-xp {path}\n"


def lines(recording: memoryview) -> Iterator[str]:
    event, _, at, size = struct.unpack_from("<4Q", recording, 24)
    has_call_stack = bool(struct.unpack_from("<Q", recording, event + 24)[0] & SAMPLE_CALLCHAIN)
    end = at + size
    while at < end:
        kind, _, length = struct.unpack_from("<IHH", recording, at)
        body = recording[at + 8 : at + length]
        at += length
        if kind == RECORD_SAMPLE:
            yield sample_text(body, has_call_stack)
        elif kind == RECORD_MMAP2:
            yield mapping_text(body)


def convert(recording: Path, text: Path) -> None:
    with text.open("w") as out:
        out.writelines(lines(memoryview(recording.read_bytes())))


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
