"""Makes raw profiles of any version, width and byte order, with no code in common with profkit."""

import hashlib
import struct
import zlib
from dataclasses import dataclass, field

IR = 1 << 56


@dataclass
class Function:
    name: str
    hash: int
    counters: list
    bitmap: bytes = b""
    calls: list = field(default_factory=list)  # by site: (index of the callee, or None if unknown; count)
    sizes: list = field(default_factory=list)  # by site: (size, count)


def md5(name):
    return int.from_bytes(hashlib.md5(name.encode()).digest()[:8], "little")


def uleb(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + uleb(number >> 7)


def padded(data):
    return data + bytes(-len(data) % 8)


def name_chunks(functions, per_chunk):
    chunks = b""
    for start in range(0, len(functions), per_chunk):
        plain = "\1".join(function.name for function in functions[start : start + per_chunk]).encode()
        packed = zlib.compress(plain) if start // per_chunk % 2 == 0 else b""
        chunks += uleb(len(plain)) + uleb(len(packed)) + (packed or plain)
    return chunks


def value_block(order, function, address_of):
    kinds = [
        (0, [[(address_of(callee), count) for callee, count in site] for site in function.calls]),
        (1, function.sizes),
    ]
    kinds = [(kind, sites) for kind, sites in kinds if sites]
    body = b""
    for kind, sites in kinds:
        body += struct.pack(order + "II", kind, len(sites)) + padded(bytes(map(len, sites)))
        body += b"".join(struct.pack(order + "QQ", *value) for site in sites for value in site)
    return struct.pack(order + "II", 8 + len(body), len(kinds)) + body if kinds else b""


def raw_profile(functions, version=10, bits=64, order="<", flags=0, base=0x10000, build_id=b"", per_chunk=50):
    """One module's profile, as if the program were loaded at `base`."""
    counters_at, bitmaps_at, records_at = base + 0x1000000, base + 0x2000000, base + 0x3000000
    wrap = (1 << bits) - 1
    n_pointers, n_kinds = 3 + (version >= 9) + (version >= 11), 2 + (version >= 10)

    def address_of(index):
        return base + 8 if index is None else base + 16 * (index + 1)

    records, counters, bitmaps = [], bytearray(), bytearray()
    for index, function in enumerate(functions):
        here = records_at + index * len(records[0] if records else b"") if version >= 8 else 0
        pointers = [counters_at + len(counters) - here, *[0] * (version >= 11)]
        pointers += [bitmaps_at + len(bitmaps) - here if function.bitmap else 0] * (version >= 9)
        pointers += [address_of(index), base if function.calls else 0]
        record = struct.pack(order + "QQ", md5(function.name), function.hash)
        record += struct.pack(order + ("Q" if bits == 64 else "I") * n_pointers, *(p & wrap for p in pointers))
        record += struct.pack(order + "IHH", len(function.counters), len(function.calls), len(function.sizes))
        record += bytes(4 * (n_kinds - 2)) + (struct.pack(order + "I", len(function.bitmap)) if version >= 9 else b"")
        records.append(padded(record))
        counters += struct.pack(f"{order}{len(function.counters)}Q", *function.counters)
        bitmaps += function.bitmap

    ids = struct.pack(order + "Q", len(build_id)) + build_id if build_id and version >= 6 else b""
    ids = padded(ids) if version >= 8 else ids
    names = name_chunks(functions, per_chunk)
    origin = records_at if version >= 8 else 0
    words = [
        (4, 0xFF6C70726F667281 if bits == 64 else 0xFF6C70726F665281),
        (4, version | flags),
        (7, len(ids)),
        (4, len(functions)),
        (5, 0),
        (4, len(counters) // 8),
        (5, 0),
        (9, len(bitmaps)),
        (9, -len(bitmaps) % 8),
        *[(11, 0)] * 3,
        (4, len(names)),
        (4, counters_at - origin & wrap),
        (9, (bitmaps_at if bitmaps else 0) - origin & wrap),
        (4, base),
        *[(10, 0)] * 2,
        (4, n_kinds - 1),
        *([(6, len(ids))] if version == 6 else []),
    ]
    header = b"".join(struct.pack(order + "Q", word) for since, word in words if version >= since)
    values = b"".join(value_block(order, function, address_of) for function in functions)
    return header + ids + b"".join(records) + counters + padded(bytes(bitmaps)) + padded(names) + values
