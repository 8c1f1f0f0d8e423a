"""The DWARF reader, against llvm-symbolizer and llvm-profdata."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from binary.programs import HERE, build_library, build_program, probe, rows
from support import run

RUSTC = shutil.which("rustc") or shutil.which("rustc", path=Path.home() / ".cargo" / "bin")


def stacks(binary, *options):
    """The stack at the first and last byte of each run of equal stacks, and at the start of each gap."""
    found = {}
    for start, end, *fields in rows("stacks", binary, *options)[1:]:
        frames = [tuple(fields[i : i + 7]) for i in range(0, len(fields), 7)]
        found[int(start)] = frames
        if frames:
            found[int(end) - 1] = frames
    return found


def llvm_stacks(binary, addresses):
    # Without symbols, the names are DWARF's, which is what profiles use.
    run("llvm-objcopy-22", "--strip-all", "--keep-section=.debug_*", binary, "unnamed")
    command = ["llvm-symbolizer-22", "--obj=unnamed", f"--dwp={binary}.dwp", "--no-demangle", "--output-style=JSON"]
    query = "".join(f"{address:#x}\n" for address in addresses).encode()
    answers = [run(*command, f"--functions={kind}", stdin=query).out.splitlines() for kind in ("linkage", "short")]
    for linkage, short in zip(*answers, strict=True):
        frames = []
        for frame, named in zip(json.loads(linkage)["Symbol"], json.loads(short)["Symbol"], strict=True):
            place = [frame[key] for key in ("StartLine", "FileName", "Line", "Column", "Discriminator")]
            if named["FunctionName"] or frame["FileName"]:
                frames.append((frame["FunctionName"], named["FunctionName"], *map(str, place)))
        yield frames


def assert_agrees_with_llvm(binary, limit=3000):
    ours = stacks(binary)
    assert max(map(len, ours.values())) >= 3
    addresses = sorted(random.Random(1).sample(sorted(ours), min(limit, len(ours))))
    for address, expected in zip(addresses, llvm_stacks(binary, addresses), strict=True):
        if expected and not expected[-1][1]:  # LLVM names code outside functions by any dynamic symbol
            expected = [("", *expected[0][1:])]
        assert ours[address] == expected, hex(address)
    return ours


@pytest.mark.parametrize(
    "command",
    [
        "clang-22 -gdwarf-4 -fdebug-info-for-profiling",
        "clang-22 -gline-tables-only -funique-internal-linkage-names -fdebug-compilation-dir=. -no-pie",
        "clang-22 -fdebug-info-for-profiling -mllvm -enable-fs-discriminator -ffunction-sections -gz=zlib",
        "clang-22 -flto -fuse-ld=lld -Wl,--compress-debug-sections=zstd",
        "clang-22 -gdwarf64 -fbasic-block-sections=all -fuse-ld=lld",
        "clang-22 -gsplit-dwarf -fsplit-dwarf-inlining -gdwarf-4",
        "clang-16 -fdebug-types-section",
        "gcc -gdwarf-3",
        "gcc -gdwarf-4",
        "gcc -gdwarf-5",
        "gcc -flto",
    ],
)
def test_stacks_are_llvms(command):
    assert_agrees_with_llvm(build_program(*command.split()))


def test_inlined_calls_have_their_discriminators():
    ours = assert_agrees_with_llvm(build_program("clang-22", "-fdebug-info-for-profiling"))
    assert any(frames[0][6] != "0" for frames in ours.values() if frames)
    assert any(frame[6] != "0" for frames in ours.values() for frame in frames[1:])


@pytest.mark.parametrize("target", ["i386-linux-gnu", "aarch64-linux-gnu", "powerpc-linux-gnu", "s390x-linux-gnu"])
def test_other_widths_and_byte_orders(target):
    assert_agrees_with_llvm(build_library("-fvisibility=protected", target=target))


@pytest.mark.skipif(not RUSTC, reason="rustc is not installed")
@pytest.mark.parametrize("split", ["off", "unpacked", "packed"])
def test_rust(split):
    run(RUSTC, "-O", "-g", f"-Csplit-debuginfo={split}", HERE / "words.rs", "-o", "app")
    ours = assert_agrees_with_llvm("app")
    assert any(frame[1].startswith("longest") for frames in ours.values() for frame in frames)


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("command", ["clang-22", "clang-22 -ffunction-sections", "gcc", "gcc -fdebug-types-section"])
def test_split_units_read_like_whole_ones(command, version):
    flags = [*command.split(), f"-gdwarf-{version}"]
    whole = build_program(*flags, output="whole")
    expected = (stacks(whole), rows("functions", whole))
    split = build_program(*flags, "-gsplit-dwarf")
    assert (stacks(split), rows("functions", split)) == expected
    if command.startswith("gcc") and version == 5:
        return  # neither llvm-dwp nor GNU dwp can pack these
    run("llvm-dwp-22", "checksum.dwo", "shapes.dwo", "-o", "app.dwp")
    for part in Path().glob("*.dwo"):
        part.unlink()
    assert (stacks(split), rows("functions", split)) == expected
    Path("app.dwp").rename("elsewhere")
    assert stacks(split, "dwp=elsewhere") == expected[0]


def test_a_package_with_64_bit_string_offsets():
    """llvm-dwp writes them once the strings pass 4 GB."""
    expected = stacks(build_program("clang-22", "-gsplit-dwarf"))
    run("llvm-dwp-22", "--dwarf64-str-offsets-promotion=always", "checksum.dwo", "shapes.dwo", "-o", "app.dwp")
    for part in Path().glob("*.dwo"):
        part.unlink()
    assert stacks("app") == expected


@pytest.mark.parametrize("flags", ["", "-gsplit-dwarf", "-flto -fuse-ld=lld"])
@pytest.mark.parametrize("way", ["Form", "Expressions"])
def test_minimized_addresses_read_like_plain_ones(way, flags):
    plain = build_program("clang-22", *flags.split(), output="plain")
    expected = (stacks(plain), rows("functions", plain))
    option = f"-minimize-addr-in-v5={way}"
    binary = build_program("clang-22", *flags.split(), "-mllvm", option, *[f"-Wl,-mllvm,{option}"] * ("lto" in flags))
    described = run("llvm-dwarfdump-22", "--debug-abbrev", "shapes.dwo" if "split" in flags else binary).out
    assert re.search(r"DW_AT_low_pc\s+DW_FORM_(LLVM_addrx_offset|exprloc)", described)
    assert (stacks(binary), rows("functions", binary)) == expected


@pytest.mark.parametrize("flags", [[], ["-gsplit-dwarf"]])
def test_the_release_of_gcc(flags):
    release = run("gcc", "-dumpversion").out.split(".")[0].strip()
    Path("tail.s").write_text('.text\ntail: nop\n.section .note.GNU-stack,"",@progbits\n')
    run("gcc", "-g", "-c", "tail.s")
    build_program("gcc", *flags)
    run("gcc", "tail.o", "checksum.o", "shapes.o", "-lstdc++", "-o", "app")
    releases = dict(rows("gcc", "app"))
    assert (releases["all"], releases["checksum"], releases["main"]) == (release, release, release)

    run("clang-22", "-O2", "-g", *flags, "-c", HERE / "shapes.cpp")
    run("gcc", "checksum.o", "shapes.o", "-lstdc++", "-o", "app")
    releases = dict(rows("gcc", "app"))
    assert (releases["all"], releases["checksum"], releases["main"]) == ("0", release, "0")


def test_split_files_that_moved_changed_or_vanished():
    expected = stacks(build_program("clang-22", "-gsplit-dwarf"))
    Path("moved").mkdir()
    for name in ("app", "checksum.dwo", "shapes.dwo"):
        shutil.move(name, "moved")
    assert stacks("moved/app") == expected
    shutil.copy("moved/checksum.dwo", "moved/shapes.dwo")
    assert "shapes.dwo: it is from another build than moved/app" in probe("stacks", "moved/app", status=1).err
    Path("moved/shapes.dwo").unlink()
    assert "its split debug file shapes.dwo is neither in" in probe("functions", "moved/app", status=1).err


def test_entries_that_dwz_moved_to_a_shared_file():
    expected = stacks(build_program("gcc", "-gdwarf-4"))
    shutil.copy("app", "twin")
    run("dwz", "-m", "common.debug", "app", "twin")
    assert stacks("app") == expected
    Path("common.debug").unlink()
    assert "common.debug" in probe("stacks", "app", status=1).err


def test_a_shared_file_from_another_build_is_refused():
    for name, level in [("old", "-O1"), ("new", "-O2")]:
        shutil.copy(build_program("gcc", "-gdwarf-4", level), name)
        shutil.copy(name, "twin")
        run("dwz", "-m", "common.debug", name, "twin")
    assert "common.debug, but that file is from another build" in probe("stacks", "old", status=1).err


def test_a_supplementary_file_is_refused():
    shutil.copy(build_program("gcc", "-gdwarf-5"), "twin")
    run("dwz", "--dwarf-5", "-m", "common.debug", "app", "twin")
    assert "run dwz without --dwarf-5" in probe("stacks", "app", status=1).err


@pytest.mark.parametrize("command", ["clang-22 -fuse-ld=lld", "clang-22 -fuse-ld=gold", "gcc -O1"])
def test_discarded_code_takes_no_addresses(command):
    flags = [*command.split(), "-ffunction-sections", "-Wl,--gc-sections"]
    expected = stacks(build_program(*flags))
    binary = build_program(*flags, "-DWITH_DISCARDED")
    assert stacks(binary) == expected
    assert "discarded" not in probe("functions", binary).out


@pytest.mark.parametrize("compiler", ["clang-22", "gcc"])
def test_functions_have_the_ranges_of_their_symbols(compiler):
    binary = build_program(compiler)
    symbols = {
        (int(row[2]), int(row[2]) + int(row[3])): row[1] for row in rows("members", binary) if row[0] == "symbol"
    }
    functions = [(name, symbols[int(start), int(end)]) for name, start, end in rows("functions", binary)]
    for name in ("main", "checksum", "_ZN6shapes15shared_by_unitsEi"):
        assert (name, name) in functions
    assert compiler != "gcc" or ("main", "main.cold") in functions


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4"])
def test_counter_variables_are_those_that_llvm_correlates(flags):
    correlated = ["-fprofile-generate", "-mllvm", "-profile-correlate=debug-info", "-mllvm", "-disable-vp"]
    # llvm-profdata finds nothing in split units, so it reads the same program built whole.
    whole = build_program("clang-22", *correlated, output="whole")
    report = run("llvm-profdata-22", "show", f"--debug-info={whole}", "--show-format=yaml").out
    binary = build_program("clang-22", *correlated, *flags.split())
    expected = []
    for probe_text in report.split("  - ")[1:]:
        field = {key: value.strip("'") for key, value in re.findall(r"(\w[\w ]+): +(.+)", probe_text)}
        numbers = [int(field[key], 0) for key in ("CFG Hash", "Counter Offset", "Num Counters")]
        expected.append((field["Function Name"], *numbers, field["File"], field["Line"]))
    first = next(int(row[2]) for row in rows("members", binary) if row[:2] == ["section", "__llvm_prf_cnts"])
    ours = []
    for name, address, _, _, path, line, *annotations in rows("counters", binary):
        assert name.startswith("__profc_")
        note = dict(annotation.split("=", 1) for annotation in annotations)
        numbers = [int(note["CFG Hash"]), int(address) - first, int(note["Num Counters"])]
        ours.append((note["Function Name"], *numbers, path, line))
    assert len(ours) > 3
    assert ours == expected


def test_an_object_file_is_refused():
    build_program("clang-22")
    assert "checksum.o: an object file has no addresses" in probe("stacks", "checksum.o", status=1).err


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5"])
def test_damage_gives_a_message_or_an_answer(flag):
    library = build_library(flag)
    original = library.read_bytes()
    sections = [row for row in rows("members", library) if row[1].startswith(".debug") and "loc" not in row[1]]
    generator = random.Random(7)
    statuses = set()
    for _ in range(60):
        _, _, _, offset, size = generator.choice(sections)
        damaged = bytearray(original)
        for _ in range(3):
            damaged[int(offset) + generator.randrange(int(size))] = generator.choice([0, 1, 0x7F, 0x80, 0xFF])
        library.write_bytes(damaged)
        result = probe("stacks", library, status=None, timeout=60)
        assert result.returncode == 0 or (result.returncode == 1 and result.err.startswith("lib.so: ")), result.err
        statuses.add(result.returncode)
    assert statuses == {0, 1}
