"""Correlation for macOS and Windows, and for a compiler that the distribution lacks.

Those programs cannot run here, so their raw profiles are made up to fit their sections. The oracles are the same
source built for Linux, and llvm-profdata where it reads the format."""

import struct
from pathlib import Path

import pytest
from support import ROOT, profdata, profkit, run

SOURCE = """
static int twice(int n) { return n > 3 ? 2 * n : n; }
int either(int a, int b) { return a || b; }
int decide(int a, int b, int c) { return (a > 2 && b % 2) || c ? twice(a) : either(a, b); }
int main(void) { return decide(1, 2, 3); }
"""
N_COUNTERS, BITMAPS = 12, b"\x05\x1b"
CLANG_23 = Path(__file__).with_name("clang-23")


def raw_profile(bits=64, lead=0):
    """Raw version 10 with only counters. On Windows, `lead` bytes of padding come before the first."""
    counters = bytes(lead) + struct.pack(f"<{N_COUNTERS}Q", *range(100, 100 + N_COUNTERS)) + bytes(-lead % 8)
    magic = 0xFF6C70726F667281 if bits == 64 else 0xFF6C70726F665281
    header = [magic, 10, 0, 0, 0, len(counters) // 8, 0, len(BITMAPS), -len(BITMAPS) % 8, 0, 0, 0, 0, 0, 0, 2]
    return struct.pack("<16Q", *header) + counters + BITMAPS + bytes(-len(BITMAPS) % 8)


def compile_for(target, kind):
    Path("app.c").write_text(SOURCE)
    flags = ["-fprofile-instr-generate", "-fcoverage-mapping", "-fcoverage-mcdc", "-gdwarf"]
    run("clang-22", f"--target={target}", *flags, "-mllvm", f"-profile-correlate={kind}", "-c", "app.c")


def merged(flag, **form):
    Path("raw").write_bytes(raw_profile(**form))
    return profkit("merge", "--text", flag, "raw").out


def on_linux(kind):
    compile_for("x86_64-linux-gnu", kind)
    run("ld.lld-22", "-shared", "app.o", "-o", "elf")
    text = merged("--binary-file=elf" if kind == "binary" else "--debug-info=elf")
    assert "\n100\n" in text and f"\n{99 + N_COUNTERS}\n" in text and ("0x1b" in text) == (kind == "binary")
    return text


def link_for_macos(architecture, *flags):
    Path("runtime.c").write_text("int __llvm_profile_runtime;\n")
    run("clang-22", f"--target={architecture}-apple-macos13", "-c", "runtime.c")
    platform = ["-arch", architecture, "-platform_version", "macos", "13.0", "13.0"]
    run("ld64.lld-22", *platform, *flags, "app.o", "runtime.o", "-o", "app")


@pytest.mark.parametrize("architecture", ["x86_64", "arm64"])
@pytest.mark.parametrize("output", ["-execute", "-dylib"])
@pytest.mark.parametrize("pointers", ["-fixup_chains", "-no_fixup_chains"])
def test_binary_correlation_on_macos(architecture, output, pointers):
    expected = on_linux("binary")
    compile_for(f"{architecture}-apple-macos13", "binary")
    link_for_macos(architecture, output, pointers)
    assert merged("--binary-file=app") == expected


def test_debug_information_on_macos():
    expected = on_linux("debug-info")
    compile_for("arm64-apple-macos13", "debug-info")
    link_for_macos("arm64")
    run("dsymutil-22", "app")
    assert merged("--debug-info=app.dSYM") == merged("--debug-info=app") == expected
    assert "Found 4 functions" in profkit("show", "--debug-info=app.dSYM").out


@pytest.mark.parametrize(("architecture", "bits"), [("x86_64", 64), ("aarch64", 64), ("i686", 32)])
def test_binary_correlation_on_windows(architecture, bits):
    expected = on_linux("binary")
    target = f"{architecture}-windows-msvc"
    compile_for(target, "binary")
    run("clang-22", f"--target={target}", "-c", ROOT / "tests" / "binary" / "windows_runtime.c")
    options = ["/dll", "/noentry", "/nodefaultlib", "/opt:noref"]
    run("lld-link-22", *options, "app.o", "windows_runtime.o", "/out:app.dll")
    assert merged("--binary-file=app.dll", bits=bits, lead=7) == expected

    theirs = profdata("merge", "--text", "--binary-file=app.dll", "raw").out  # it drops the bitmaps
    assert [line for line in theirs.splitlines() if line.isdigit()] == [
        line for line in expected.splitlines() if line.isdigit()
    ]


def test_the_debug_information_of_clang_23_describes_bitmaps():
    correlated = profkit("merge", "--text", f"--debug-info={CLANG_23}/app.debug", CLANG_23 / "counters.profraw")
    assert correlated.out == profkit("merge", "--text", CLANG_23 / "ordinary.profraw").out
    assert correlated.out.count("# Num Bitmap Bytes") == 2 and not correlated.err
