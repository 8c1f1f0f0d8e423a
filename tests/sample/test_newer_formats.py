"""What releases after LLVM 23 write, and version 3 of gcc's format. The files are built here, byte by byte."""

import hashlib
import struct
from pathlib import Path

import pytest
from sample.profiles import FUNCTIONS_SECTION, NAMES_SECTION, OFFSETS_SECTION, SAMPLES, convert, save, section, text_of
from support import profdata, profkit

FLAT = SAMPLES / "flat.txt"
SUMMARY_SECTION, SYMBOLS_SECTION, CONTEXTS_SECTION = 1, 3, 6
VERSION_OFFSET = 9


def replaced(data, kind, flags, content=None):
    """The extbinary file with more flags on a section, whose content may be new too."""
    data = bytearray(data)
    offset, size, row = section(data, kind)
    if content is not None:
        offset, size = len(data), len(content)
    struct.pack_into("<3Q", data, row + 8, struct.unpack_from("<Q", data, row + 8)[0] | flags, offset, size)
    return bytes(data) + (content or b"")


def md5(name):
    return int.from_bytes(hashlib.md5(name.encode()).digest()[:8], "little")


@pytest.mark.parametrize("kind", [SUMMARY_SECTION, NAMES_SECTION, OFFSETS_SECTION, CONTEXTS_SECTION, FUNCTIONS_SECTION])
@pytest.mark.parametrize("bit", [2, 40])
def test_an_unknown_flag_is_refused(kind, bit):
    message = profkit("show", save("new", replaced(convert(FLAT, "good"), kind, 1 << bit)), status=1).err
    assert f"unknown flag bit {bit}" in message and "newer LLVM" in message and "damaged" not in message


def test_version_104_is_read_and_105_is_refused():
    data = bytearray(convert(FLAT, "good"))
    assert data[VERSION_OFFSET] == 103
    data[VERSION_OFFSET] = 104
    assert text_of(save("new", data)) == text_of(FLAT)
    data[VERSION_OFFSET] = 105
    assert "version is 105" in profkit("show", save("newer", data), status=1).err


def test_an_md5_symbol_list_is_read_as_md5s():
    good, hashes = convert(FLAT, "good"), [md5("cold"), md5("colder")]
    save("new", replaced(good, SYMBOLS_SECTION, 1 << 32, struct.pack("<2Q", *hashes)))
    assert "2 names of the symbol list are known only by MD5" in profkit("merge", "new", "-o", "merged").err
    for path in ("new", "merged"):
        assert profkit("show", "--show-prof-sym-list", path).out.split()[-2:] == sorted(map(str, hashes))
    odd = save("odd", replaced(good, SYMBOLS_SECTION, 1 << 32, b"12345678\0"))
    assert "newer LLVM" in profkit("show", odd, status=1).err


def test_indexed_tables_are_read():
    """The names keep their order, and so their indexes. A reader must not depend on how they are divided."""
    good = convert(FLAT, "good", "--use-md5", tool=profdata)
    offset, size, _ = section(good, NAMES_SECTION)
    n_names, md5s = good[offset], good[offset + 1 : offset + size]
    for offsets in ([0], [0, 3]):  # right, and in the middle of a function
        data = replaced(good, NAMES_SECTION, 1 << 35, bytes([1, 2, n_names - 3]) + md5s)
        save("new", replaced(data, OFFSETS_SECTION, 1 << 33, struct.pack(f"<{len(offsets)}I", *offsets)))
        assert text_of("new") == text_of("good")
        assert profkit("show", "--function=twice", "new").out == profkit("show", "--function=twice", "good").out
    odd = save("odd", replaced(good, NAMES_SECTION, 1 << 35, struct.pack("<3Q", 1, 2, n_names - 3) + md5s))
    assert "newer LLVM" in profkit("show", odd, status=1).err


def gcov3(functions):
    """`functions` maps (name, file) to (time, count, the (name, file) that it calls)."""

    def string(text):
        return struct.pack("<I", len(text) + 1) + text.encode() + b"\0"

    names = [("", None), *functions]
    files = list(dict.fromkeys(file for _, file in names if file))
    data = struct.pack("<4I6Q3I", 0x67636461, 3, 0, 0xA8000000, *[0] * 6, 0xAA000000, 0, len(files))
    data += b"".join(map(string, files)) + struct.pack("<I", len(names))
    data += b"".join(string(name) + struct.pack("<i", files.index(file) if file else -1) for name, file in names)
    data += struct.pack("<3I", 0xAC000000, 0, len(functions))
    for key, (time, count, callee) in functions.items():
        data += struct.pack("<2Q5IQI2Q", 1, time, names.index(key), 1, 0, 1 << 16, 1, count, 7, names.index(callee), 1)
    return data


def parse_gcov3(data):
    at = 0

    def take(layout):
        nonlocal at
        values = struct.unpack_from("<" + layout, data, at)
        at += struct.calcsize("<" + layout)
        return values

    def string():
        return take(f"{take('I')[0]}s")[0][:-1].decode()

    header = take("4I6Q")
    assert header[1] == 3
    take("IQQ" * header[-1])
    files = [string() for _ in range(take("3I")[2])] + [None]
    names = [(string(), files[take("i")[0]]) for _ in range(take("I")[0])]
    records = [take("2Q5IQI2Q") for _ in range(take("3I")[2])]
    return {names[record[2]]: (record[1], record[7], names[record[9]]) for record in records}


def test_a_merge_of_gcc_version_3_keeps_files_and_times():
    main, in_a, in_b, unknown = ("main", "m.c"), ("step", "a.c"), ("step", "b.c"), ("lib", None)
    one = save("one", gcov3({main: (50, 1, in_a), in_a: (70, 20, in_b), in_b: (0, 300, main)}))
    two = save(
        "two", gcov3({in_b: (90, 3000, main), main: (40, 10, in_a), unknown: (0, 5, main)} | {in_a: (80, 2, in_b)})
    )
    expected = {main: (40, 11, in_a), in_a: (70, 22, in_b), in_b: (90, 3300, main), unknown: (0, 5, main)}
    for inputs in ([one, two], [two, one]):
        profkit("merge", "--gcc", *inputs, "-o", "sum")
        assert parse_gcov3(Path("sum").read_bytes()) == expected
    renamed = parse_gcov3(convert("sum", "out", "--gcc", "-r", save("renames", "main start\n")))
    assert renamed["start", "m.c"] == expected[main] and renamed[in_b] == (90, 3300, ("start", "m.c"))
