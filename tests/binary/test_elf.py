"""The ELF reader, against llvm-readobj, and the search for debug files."""

import json
import random
import shutil
from pathlib import Path

import pytest
from binary.programs import build_library, probe, rows
from support import debuginfod_server, run

TARGETS = {
    "x86_64-linux-gnu": ["64", "0"],
    "i386-linux-gnu": ["32", "0"],
    "s390x-linux-gnu": ["64", "1"],
    "powerpc-linux-gnu": ["32", "1"],
}
KINDS = {"None": "label", "Function": "function", "Object": "data"}


def build_id(binary):
    return run("llvm-readelf-22", "--notes", binary).out.split("Build ID: ")[1].split()[0]


def llvm_rows(binary):
    report = json.loads(run("llvm-readobj-22", "--elf-output-style=JSON", "-S", "-l", "-s", binary).out)[0]
    for s in (entry["Section"] for entry in report["Sections"]):
        yield "section", s["Name"]["Name"], s["Address"], s["Offset"], s["Size"]
    for s in (entry["ProgramHeader"] for entry in report["ProgramHeaders"]):
        if s["Type"]["Name"] == "PT_LOAD":
            yield "segment", s["Flags"]["Value"] & 1, s["VirtualAddress"], s["Offset"], s["FileSize"]
    for s in (entry["Symbol"] for entry in report["Symbols"]):
        if s["Section"]["Value"]:
            yield "symbol", s["Name"]["Name"], s["Value"], s["Size"], KINDS.get(s["Type"]["Name"], "other")


@pytest.mark.parametrize("target", TARGETS)
def test_headers_symbols_and_contents(target):
    library = build_library(target=target)
    ours = rows("members", library)
    assert ours[0][:4] == ["file", *TARGETS[target], build_id(library)]
    assert ours[1:] == [list(map(str, row)) for row in llvm_rows(library)]

    run("llvm-objcopy-22", "--dump-section=.text=text", "--dump-section=.debug_info=info", library, "copy")
    text_address = next(row[2] for row in ours if row[1] == ".text")
    assert probe("bytes", library, int(text_address) + 4).stdout == Path("text").read_bytes()[4:20]
    assert "no 16 bytes for address 0x7000000" in probe("bytes", library, "0x7000000", status=1).err
    assert probe("bytes", library, ".debug_info").stdout == Path("info").read_bytes()
    for method in ("zlib", "zstd"):
        run("llvm-objcopy-22", f"--compress-debug-sections={method}", library, "copy")
        assert probe("bytes", "copy", ".debug_info").stdout == Path("info").read_bytes()


def test_stripped_files_keep_their_build_id_and_dynamic_symbols():
    library = build_library()
    run("llvm-objcopy-22", "--strip-all", library, "no-symbols")
    assert [row[1] for row in rows("members", "no-symbols") if row[0] == "symbol"] == ["checksum"]
    run("llvm-objcopy-22", "--strip-sections", library, "no-sections")
    assert rows("members", "no-sections")[0][3] == build_id(library)


def test_a_large_section_from_a_file_and_from_a_pipe():
    data = random.Random(1).randbytes(9 << 20)
    Path("data").write_bytes(data)
    run("llvm-objcopy-22", "--add-section=.large=data", build_library(), "large")
    assert probe("bytes", "large", ".large").stdout == data
    assert probe("bytes", "-", ".large", stdin=Path("large").read_bytes()).stdout == data


def test_more_sections_than_the_header_can_count():
    Path("many.s").write_text("".join(f'.section .s{i},"a"\n' for i in range(66000)))
    run("clang-22", "-c", "many.s")
    assert ".s65999" in [row[1] for row in rows("members", "many.o")]


def test_foreign_cut_and_damaged_files():
    whole = build_library().read_bytes()
    bad = Path("bad")
    cases = [(b"", "the file is empty"), (b"#!/bin/sh\n", "not an ELF file")]
    for content, cause in cases + [(whole[:size], "truncated") for size in (5, 40, 64, 2000, len(whole) - 1)]:
        bad.write_bytes(content)
        message = probe("members", bad, status=1).err
        assert message.startswith("bad: ") and cause in message
    generator = random.Random(3)
    headers = [*range(64), *range(int.from_bytes(whole[40:48], "little"), len(whole))]
    for _ in range(60):
        damaged = bytearray(whole)
        for place in generator.sample(headers, 12):
            damaged[place] = generator.randrange(256)
        bad.write_bytes(damaged)
        result = probe(generator.choice(["members", "stacks"]), bad, status=None)
        assert result.returncode == 0 or (result.returncode == 1 and result.err.startswith("bad: ")), result.err


def strip(*flags):
    """Leaves lib.so stripped and linked to lib.debug, and other.so from another build. Returns the stacks."""
    build_library(*flags, "-O0", output="other.so")
    expected = probe("stacks", build_library(*flags)).out
    run("objcopy", "--only-keep-debug", "lib.so", "lib.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=lib.debug", "lib.so")
    return expected


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    return shutil.move(source, target)


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debuglink(flags):
    expected = strip(*flags)
    place = "lib.debug"
    for target in ("lib.debug", ".debug/lib.debug", f"root{Path.cwd()}/lib.debug"):
        place = move(place, target)
        assert probe("stacks", "lib.so", "dir=root").out == expected
    assert "lib.so: no debug information; build with -g" in probe("stacks", "lib.so", status=1).err
    move("other.so", "lib.debug")
    assert "lib.debug is from another build" in probe("stacks", "lib.so", status=1).err


def test_a_given_debug_file_must_match():
    expected = strip()
    assert probe("stacks", "lib.so", f"debug={move('lib.debug', 'given')}").out == expected
    message = probe("stacks", "lib.so", "debug=other.so", status=1).err
    assert build_id("lib.so") in message and build_id("other.so") in message


def test_build_id_directory():
    expected, identity = strip(), build_id("lib.so")
    place = move("lib.debug", f"root/.build-id/{identity[:2]}/{identity[2:]}.debug")
    assert probe("stacks", "lib.so", "dir=root").out == expected
    assert probe("by-id", "lib.so", "dir=root").out == place + "\n"
    assert f"no file with build id {identity} is in empty/" in probe("by-id", "lib.so", "dir=empty", status=1).err


def test_debuginfod_is_asked_only_on_request():
    expected = strip()
    move("lib.debug", f"served/buildid/{build_id('lib.so')}/debuginfo")
    with debuginfod_server("served") as env:
        probe("stacks", "lib.so", env=env, status=1)
        assert not Path("cache").exists()
        assert probe("stacks", "lib.so", "debuginfod", env=env).out == expected
        assert "(debuginfod: " in probe("by-id", "other.so", "debuginfod", env=env, status=1).err
