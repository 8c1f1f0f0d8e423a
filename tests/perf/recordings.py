"""Builds perf.data files record by record, and runs the reader on them."""

import struct
from pathlib import Path

from support import SANITIZED_BUILD, run

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (1 << bit for bit in range(12))
IDENTIFIER = 1 << 16
ANY_BRANCH = 8
# The binary of most tests has one executable segment: 0x2000 bytes at offset 0x1000, linked at 0x401000.
SEGMENT = ("0x401000", "0x1000", "0x2000")
ROUND = struct.pack("<IHH", 68, 0, 8)


def record(kind, content, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(content)) + content


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def attributes(fields=IP | TID | TIME | BRANCHES, branch_type=ANY_BRANCH, read_format=0, size=128):
    start = struct.pack("<IIQQQQQ24xQ", 0, size, 0, 1, fields, read_format, 1 << 18, branch_type)
    return start.ljust(size, b"\0")


def trailer(pid, time):
    return struct.pack("<iiQ", pid, pid, time)


def mapping(pid, start, path="/bin/app", time=0, size=0x2000, offset=0x1000, build_id="", protection=5):
    identity = struct.pack("<B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
    content = struct.pack("<iiQQQ24sII", pid, pid, start, size, offset, identity, protection, 2)
    return record(10, content + padded(path) + trailer(pid, time), 1 << 14 if build_id else 0)


def kernel_mapping(start, symbol_address):
    content = struct.pack("<iiQQQ", -1, 0, start, 0x100000, symbol_address)
    return record(1, content + padded("[kernel.kallsyms]_text") + trailer(-1, 0))


def fork(parent, child, time=0):
    return record(7, struct.pack("<IIIIQ", child, parent, child, parent, time) + trailer(child, time))


def execute(pid, time=0):
    return record(3, struct.pack("<II", pid, pid) + padded("new") + trailer(pid, time), 1 << 13)


def branch_stack(branches):
    return words(len(branches), *(word for branch in branches for word in (*branch, 0)[:3]))


def sample(pid, ip, *branches, time=0):
    return record(9, words(ip) + trailer(pid, time) + branch_stack(branches))


def build_id_record(path, build_id, kind=0):
    return record(kind, struct.pack("<i24s", -1, bytes.fromhex(build_id)) + padded(path))


def file_form(*records, events=None, build_ids=b""):
    """`events` is a list of (attributes, ids)."""
    events = events or [(attributes(), [])]
    entry_size = len(events[0][0]) + 16
    ids, table = b"", b""
    for attr, own_ids in events:
        table += attr + words(104 + len(ids), 8 * len(own_ids))
        ids += words(*own_ids)
    data, data_offset = b"".join(records), 104 + len(ids) + len(table)
    header = words(
        104, entry_size, 104 + len(ids), len(table), data_offset, len(data), 0, 0, 4 * bool(build_ids), 0, 0, 0
    )
    features = words(data_offset + len(data) + 16, len(build_ids)) + build_ids if build_ids else b""
    return b"PERFILE2" + header + ids + table + data + features


def pipe_form(*records):
    return b"PERFILE2" + words(16) + record(64, attributes()) + b"".join(records)


def deferred_sample(ip, cookie, time):
    return record(9, words(ip) + trailer(1, time) + words(2, 2**64 - 640, cookie))


def deferred_stack(cookie, *frames, time):
    return record(22, words(cookie, len(frames), *frames) + trailer(1, time))


def directory_form(*files):
    """As `perf record --threads` writes it."""
    header = bytearray(file_form(ROUND))
    header[75] = 1
    return {"data": header} | {f"data.{n}": b"".join(records) for n, records in enumerate(files)}


def read(recording, *extra, binary="app", build_id="", segment=SEGMENT, piped=False, status=0):
    """A dict stands for a directory. The result also has `samples`, a line for each, and `tally`."""
    recording = recording.encode() if isinstance(recording, str) else recording
    if isinstance(recording, dict):
        Path("input").mkdir()
        for name, content in recording.items():
            Path("input", name).write_bytes(content)
    else:
        Path("input").write_bytes(recording)
    stdin = recording if piped else b""
    probe = SANITIZED_BUILD / "tests" / "unit" / "perf_probe"
    result = run(probe, "-" if piped else "input", binary, build_id, *segment, *extra, stdin=stdin, status=status)
    if result.returncode == 0:
        *result.samples, tally = result.out.splitlines()
        result.tally = {name: int(value) for name, value in (item.split("=") for item in tally.split())}
        assert result.tally["samples"] == sum(result.tally[k] for k in ("taken", "other", "outside", "unreadable"))
    return result
