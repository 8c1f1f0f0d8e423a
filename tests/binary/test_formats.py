"""Mach-O, COFF, wasm and containers, against llvm-readobj, llvm-nm and llvm-symbolizer."""

import os
import random
import re
import uuid
from pathlib import Path

import pytest
from binary.programs import HERE, build_for, probe, rows
from support import run

SOURCE = HERE / "checksum.c"
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping", "-mllvm", "-enable-name-compression=false"]
TARGETS = {
    "arm64-apple-macos12": ["64", "Mach-O", "arm64"],
    "x86_64-apple-macos12": ["64", "Mach-O", "x86_64"],
    "x86_64-pc-windows-msvc": ["64", "COFF", "x86_64"],
    "i686-pc-windows-msvc": ["32", "COFF", "i386"],
    "wasm32-wasip1": ["32", "wasm", "wasm32"],
    "wasm64-unknown-unknown": ["64", "wasm", "wasm64"],
}


def of_kind(table, kind):
    return [row[1:] for row in table if row[0] == kind]


def llvm_sections(path):
    text = run("llvm-objdump-22", "--section-headers", path).out
    return re.findall(r"^ *\d+ (\S+) +([0-9a-f]+) ([0-9a-f]+)", text, re.MULTILINE)


def llvm_symbols(path, has_underscores):
    lines = [line.split() for line in run("llvm-nm-22", "--defined-only", path).out.splitlines()]
    return {(name.removeprefix("_" * has_underscores), int(address, 16)) for address, _, name in lines}


@pytest.mark.parametrize("target", TARGETS)
def test_headers_sections_and_symbols(target):
    build_for(target, SOURCE, "-gdwarf")
    for path, is_linked in (("app.o", "0"), ("app", "1")):
        ours = rows("members", path)
        assert [ours[0][1], *ours[0][4:7]] == [*TARGETS[target], is_linked]
        symbols = {name: (int(address), int(size), kind) for name, address, size, kind in of_kind(ours, "symbol")}
        assert symbols["checksum"][2] == "function" and 50 < symbols["checksum"][1] < 1000
        sections = [(name, int(size), int(address)) for name, address, _, size in of_kind(ours, "section")]
        theirs = [(name, int(size, 16), int(address, 16)) for name, size, address in llvm_sections(path)]
        if "wasm" in target:
            assert [row[:2] for row in sections[: len(theirs)]] == [row[:2] for row in theirs]
            # llvm-nm gives the place of a function's size, and DWARF the place after it.
            low_pc = re.search(r'low_pc\s+\((\w+)\)[^"]*"checksum"', run("llvm-dwarfdump-22", path).out)[1]
            assert symbols["checksum"][0] == int(low_pc, 16)
            continue
        # LLVM gives a linked section that is all zeros no size, and counts the runtime's markers.
        differs = re.compile(r"\.data|\.lprf." if is_linked == "1" else "")
        assert [row for row in sections if not differs.fullmatch(row[0])] == [
            row for row in theirs if not differs.fullmatch(row[0])
        ]
        expected = llvm_symbols(path, "apple" in target or "i686" in target)
        assert {(name, place[0]) for name, place in symbols.items() if name[0] != "."} >= {
            symbol for symbol in expected if symbol[0][0] != "."
        }


def test_build_ids():
    build_for("arm64-apple-macos12", SOURCE)
    assert uuid.UUID(rows("members", "app")[0][3]) == uuid.UUID(run("llvm-dwarfdump-22", "-u", "app").out.split()[1])
    build_for("x86_64-pc-windows-msvc", SOURCE)
    guid = re.search(r"PDBGUID: \{(.*)\}", run("llvm-readobj-22", "--coff-debug-directory", "app").out)[1]
    assert rows("members", "app")[0][3] == uuid.UUID(guid).bytes_le.hex()
    assert rows("members", build_for("wasm32-wasip1", SOURCE))[0][3] == "1234abcd"


@pytest.mark.parametrize("target", [name for name in TARGETS if "wasm64" not in name])
def test_roles_hold_what_they_do_in_elf(target):
    """Linkers join the sections of a role, with padding."""
    run("clang-22", *COVERAGE, "-c", SOURCE, "-o", "elf.o")
    expected = rows("roles", "elf.o")
    build_for(target, SOURCE, *COVERAGE)
    for path in ("app.o", "app"):
        ours = rows("roles", path)
        for role, coff_role in (("__llvm_covmap", ".lcovmap"), ("__llvm_covfun", ".lcovfun")):
            joined = "".join(data for name, data in ours if name in (role, coff_role))
            pieces = [data for name, data in expected if name == role]
            assert pieces and all(piece in joined for piece in pieces)
        names = next(data for name, data in ours if name in ("__llvm_prf_names", ".lprfn"))
        assert names.startswith(dict(expected)["__llvm_prf_names"])


def test_bigobj_and_section_names_past_seven_digits():
    Path("many.s").write_text("".join(f'.section .{"s" * 160}{i},"dr"\n' for i in range(66000)) + "last: .byte 1\n")
    run("clang-22", "--target=x86_64-pc-windows-msvc", "-c", "many.s")
    ours = rows("members", "many.o")
    assert [row[0] for row in of_kind(ours, "section")[3:]] == [f".{'s' * 160}{i}" for i in range(66000)]
    assert ["last", "0", "1", "data"] in of_kind(ours, "symbol")


@pytest.mark.parametrize("dialect", ["gnu", "bsd", "darwin", "coff", "thin"])
def test_archives(dialect):
    target = {"darwin": "arm64-apple-macos12", "coff": "x86_64-pc-windows-msvc"}.get(dialect, "x86_64-linux-gnu")
    names = ["a.o", "a name that does not fit the header.o"]
    Path("lib").mkdir()
    for name, level in zip(names, ("-O0", "-O2"), strict=True):
        run("clang-22", f"--target={target}", level, "-c", SOURCE, "-o", f"lib/{name}")
    option = "--thin" if dialect == "thin" else f"--format={dialect}"
    run("llvm-ar-22", "rc", option, "lib/all.a", *[f"lib/{name}" for name in names])
    expected = "".join(probe("members", f"lib/{n}").out.replace(f"lib/{n}", f"lib/all.a({n})") for n in names)
    assert probe("members", "lib/all.a").out == expected
    assert "is an archive" in probe("roles", "lib/all.a", status=1).err


def test_a_thin_archive_whose_member_is_gone():
    run("clang-22", "-c", SOURCE, "-o", "a.o")
    run("llvm-ar-22", "rc", "--thin", "all.a", "a.o")
    Path("a.o").unlink()
    assert "all.a(a.o): cannot open" in probe("members", "all.a", status=1).err
    os.mkfifo("a.o")
    assert "not a regular file" in probe("members", "all.a", status=1, timeout=30).err


def test_universal_files():
    for name in ("arm64", "x86_64"):
        build_for(f"{name}-apple-macos12", SOURCE, output=name)
        run("llvm-ar-22", "rc", "--format=darwin", f"{name}.a", f"{name}.o")
    for option in ([], ["-fat64"]):
        run("llvm-lipo-22", "-create", *option, "arm64", "x86_64", "-output", "both")
        for asked, name in (("arm64", "arm64"), ("aarch64", "arm64"), ("x86_64", "x86_64")):
            assert rows("members", "both", f"arch={asked}")[1:] == rows("members", name)[1:]
    assert "several architectures (x86_64, arm64)" in probe("members", "both", status=1).err
    assert "no architecture i386, only x86_64, arm64" in probe("members", "both", "arch=i386", status=1).err
    assert "its architecture is arm64, not x86_64" in probe("members", "arm64", "arch=x86_64", status=1).err
    run("llvm-lipo-22", "-create", "arm64.a", "x86_64.a", "-output", "both.a")
    assert rows("members", "both.a", "arch=arm64")[1:] == rows("members", "arm64.o")[1:]


@pytest.mark.parametrize("target", ["arm64-apple-macos12", "x86_64-pc-windows-msvc", "wasm32-wasip1"])
@pytest.mark.parametrize("version", [4, 5])
def test_dwarf(target, version):
    build_for(target, SOURCE, "-O2", f"-gdwarf-{version}")
    if "apple" in target:
        assert "run dsymutil" in probe("stacks", "app", status=1).err
        run("dsymutil-22", "app")
        assert probe("stacks", "app", "debug=app.dSYM").out == probe("stacks", "app").out
    stacks = [row for row in rows("stacks", "app") if len(row) > 2]
    assert max(map(len, stacks)) == 2 + 3 * 7
    theirs = run("llvm-symbolizer-22", "--obj=app", *[row[0] for row in stacks]).out.strip().split("\n\n")
    for row, expected in zip(stacks, theirs, strict=True):
        frames = [row[i : i + 7] for i in range(2, len(row), 7)]
        expected = expected.replace("__wasm_call_ctors", "checksum")  # LLVM looks a wasm symbol up by file offset
        assert "\n".join(f"{f[0]}\n{f[3]}:{f[4]}:{f[5]}" for f in frames) == expected


@pytest.mark.parametrize("target", ["arm64-apple-macos12", "x86_64-pc-windows-msvc", "wasm32-wasip1"])
def test_cut_and_damaged_files(target):
    build_for(target, SOURCE, *COVERAGE)
    run("llvm-ar-22", "rc", "app.a", "app.o")
    generator, bad = random.Random(5), Path("bad")
    for path in ("app.o", "app", "app.a"):
        whole = Path(path).read_bytes()
        bad.write_bytes(whole[:150])
        assert re.match(r"bad: .*truncated", probe("members", bad, status=1).err)
        for _ in range(6):
            damaged = bytearray(whole)
            for place in generator.sample(range(min(len(whole), 1200)), 12):
                damaged[place] = generator.randrange(256)
            bad.write_bytes(damaged)
            result = probe("members", bad, status=None)
            assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(b"bad"))
