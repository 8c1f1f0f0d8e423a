"""Derives many raw profiles from a few real ones."""

import array
import functools
import io
import random
import struct
import zlib
from typing import NamedTuple

HEADER_BYTES = 128
RECORD_BYTES = 64
NAMES_DELTA_OFFSET = 96
BITMAP_DELTA_WORD = 11
POINTER_OFFSETS = (32, 40)  # in a record: the function and its values


def number(data: bytes | bytearray) -> int:
    """A run of 64-bit words as one big integer, so that + and * act on all of the words at once."""
    return int.from_bytes(data, "little")


def padded(size: int) -> int:
    return (size + 7) & ~7


def read_uleb(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        value |= (byte & 127) << shift
        shift += 7
    return value | byte << shift


class Values(NamedTuple):
    data: int
    addresses: int  # has a 1 in each word that is a call target's address
    counts: int  # has only the words that are counts


class RawRun:
    """A 64-bit, little-endian raw profile of version 10, without vtables."""

    def __init__(self, data: bytes) -> None:
        header = struct.unpack_from("<16Q", data)
        _, version, ids_size, self.n_records, padding, n_counters, *after_counters = header
        bitmap_padding, self.bitmap_size, names_padding, names_size = after_counters[:4]
        if version & 0xFFFFFFFF != 10:
            raise ValueError("the seeds must be made by compilers that write raw version 10")
        self.data = data
        self.records_start = HEADER_BYTES + ids_size
        self.counters_start = self.records_start + RECORD_BYTES * self.n_records + padding
        self.counters_end = self.counters_start + 8 * n_counters
        names_start = self.counters_end + bitmap_padding + self.bitmap_size + names_padding
        self.names = data[names_start : names_start + names_size]
        self.values_start = names_start + padded(names_size)
        self.head = number(data[: self.counters_start])
        self.counters = number(data[self.counters_start : self.counters_end])

    @functools.cached_property
    def head_addresses(self) -> int:
        """Has a 1 in each word before the counters that moves with the load address."""
        marks = bytearray(self.counters_start)
        words = array.array("Q", self.data[: self.counters_start])
        marks[NAMES_DELTA_OFFSET] = 1
        for field in POINTER_OFFSETS:
            for record in range(self.n_records):
                at = self.records_start + RECORD_BYTES * record + field
                marks[at] = words[at // 8] != 0
        # With no bitmap section, its delta is 0 minus the records' address, so it moves the other way.
        return number(marks) - (0 if self.bitmap_size else 1 << 64 * BITMAP_DELTA_WORD)

    @functools.cached_property
    def values(self) -> Values:
        data = self.data[self.values_start :]
        addresses, counts = bytearray(len(data)), bytearray(len(data))
        at = 0
        while at < len(data):
            _, n_kinds = struct.unpack_from("<II", data, at)
            at += 8
            for _ in range(n_kinds):
                kind, n_sites = struct.unpack_from("<II", data, at)
                n_values = sum(data[at + 8 : at + 8 + n_sites])
                at += 8 + padded(n_sites)
                for _ in range(n_values):
                    addresses[at] = kind == 0
                    counts[at + 8 : at + 16] = data[at + 8 : at + 16]
                    at += 16
        return Values(number(data), number(addresses), number(counts))

    def derive(self, chance: random.Random, other: "RawRun") -> bytes:
        """A new run: a multiple of this one plus a multiple of another, loaded at a new address.

        Sums of real runs keep the conservation of flow, and are as sparse as real runs are.
        """
        times, other_times = chance.randint(1, 9), chance.randint(1, 9)
        slide = chance.randrange(1 << 20) << 12
        head = self.head + slide * self.head_addresses
        counters = times * self.counters + other_times * other.counters
        values = self.values.data + slide * self.values.addresses + (times - 1) * self.values.counts
        return b"".join(
            [
                head.to_bytes(self.counters_start, "little"),
                counters.to_bytes(self.counters_end - self.counters_start, "little"),
                self.data[self.counters_end : self.values_start],
                values.to_bytes(len(self.data) - self.values_start, "little"),
            ]
        )

    def function_names(self) -> list[str]:
        stream = io.BytesIO(self.names)
        names: list[str] = []
        while stream.tell() < len(self.names):
            plain_size, packed_size = read_uleb(stream), read_uleb(stream)
            chunk = zlib.decompress(stream.read(packed_size)) if packed_size else stream.read(plain_size)
            names += chunk.decode().split("\1")
        return names
