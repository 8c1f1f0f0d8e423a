"""The build that `./dev cross` makes, under qemu. There `char` is unsigned, and the kernels are NEON's."""

import os
import re
import sys
from pathlib import Path

import pytest
from install.installing import PROJECT, unavailable
from support import BUILD, ROOT, profdata, run

CROSS_BUILD = ROOT / "build-aarch64"
SYSROOT = CROSS_BUILD / "sysroot"
QEMU = ["qemu-aarch64", "-L", SYSROOT]
FORMAT_TESTS = [
    "instr/test_versions.py",
    "instr/test_merging.py",
    "sample/test_versions.py",
    "sample/test_properties.py",
    "memprof/test_heap_yaml.py",
]
# These measure or run the host's own build.
HOST_ONLY = "not memory_follows and not example_program"


@pytest.fixture(autouse=True)
def cross_build():
    if not (CROSS_BUILD / "profkit").exists():
        unavailable("needs ./dev cross, on Debian for x86-64")


@pytest.mark.parametrize("name", sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c")))
def test_unit(name):
    result = run(*QEMU, CROSS_BUILD / "tests" / "unit" / name, status=None)
    assert result.returncode == 0, result.out + result.err


def test_the_kernels_use_vector_instructions():
    for function, instruction in {
        "neon_add_saturating": r"uqadd\s+v\d+\.2d",
        "advance_neon_pass": r"add\s+v\d+\.4s",
    }.items():
        code = run("aarch64-linux-gnu-objdump", f"--disassemble={function}", CROSS_BUILD / "profkit").out
        assert re.search(instruction, code)


@pytest.mark.parametrize("file", FORMAT_TESTS)
def test_formats(file):
    wrapper = Path("profkit").resolve()
    emulate = f'qemu-aarch64 -L "{SYSROOT}" -0 "$0" "{CROSS_BUILD}/profkit" "$@"'
    wrapper.write_text(f'#!/bin/sh\n: >"{wrapper}.ran"\nexec {emulate}\n')
    wrapper.chmod(0o755)
    arguments = ["-q", "-p", "no:cacheprovider", "--basetemp=inner", "-k", HOST_ONLY, ROOT / "tests" / file]
    result = run(
        sys.executable, "-m", "pytest", *arguments, env={"PROFKIT_UNDER_TEST": wrapper}, status=None, timeout=1800
    )
    assert result.returncode == 0, result.out[-8000:]
    assert Path("profkit.ran").exists()


@pytest.mark.parametrize("page_bytes", [4096, 65536])
@pytest.mark.parametrize("flags", ["-fprofile-instr-generate", "-fprofile-generate"])
def test_the_runtime_keeps_the_counts_of_a_killed_program(flags, page_bytes):
    run("clang-22", "--target=aarch64-linux-gnu", f"--sysroot={SYSROOT}", flags, "-c", *PROJECT.glob("*.c"))
    archive = run(*QEMU, CROSS_BUILD / "profkit", "flags", "--archive").out.strip()
    link = [f"--sysroot={SYSROOT}", "-static", "-Wl,-u,__llvm_profile_runtime", *Path().glob("*.o"), archive]
    run("aarch64-linux-gnu-gcc", *link, "-o", "app")
    for ending, status in (("die", -9), ("train", 0), ("die", -9)):
        run(*QEMU, "-p", page_bytes, "./app", ending, env={"LLVM_PROFILE_FILE": "raw/%m.profraw"}, status=status)
    run(*QEMU, CROSS_BUILD / "profkit", "merge", "raw", "-o", "app.profdata")
    assert re.search(
        r"count(: |s: \[)3000\b", profdata("show", "--function=hidden_work", "--counts", "app.profdata").out
    )


def test_the_runtime_sees_filters_and_the_other_ways_to_fork():
    source = ROOT / "tests/runtime/programs/apart.c"
    run("clang-22", "--target=aarch64-linux-gnu", f"--sysroot={SYSROOT}", "-fprofile-generate", "-c", source)
    link = [f"--sysroot={SYSROOT}", "-Wl,-u,__llvm_profile_runtime", "apart.o", CROSS_BUILD / "libprofkit_rt.a"]
    run("aarch64-linux-gnu-gcc", *link, "-o", "app")
    socket, mremap, ftruncate = 198, 216, 46
    for words in ["_Fork"], ["syscall"], ["fork", socket], ["fork", mremap], ["fork", ftruncate]:
        run(*QEMU, "./app", *words, env={"LLVM_PROFILE_FILE": "raw"})
        shown = profdata("show", "--function=dispatch", "--ic-targets", "--counts", "raw").out
        assert re.search(r"Block counts: \[1\]", shown)
        assert ("in_child" in shown) == (ftruncate not in words)


def test_record_says_that_it_is_not_there():
    assert "x86-64" in run(*QEMU, CROSS_BUILD / "profkit", "record", "true", status=1).err


def test_the_emulator_prints_the_manual_pages():
    run("cmake", "--install", CROSS_BUILD, "--prefix", "prefix")
    page = Path("prefix/share/man/man1/profkit-merge.1").read_text()
    assert page == run(BUILD / "profkit", "help", "--format=man", "merge").out


def test_without_an_emulator_a_native_program_prints_them_or_they_are_left_out():
    toolchain = ["--toolchain", ROOT / "cmake/aarch64-toolchain.cmake", f"-DCMAKE_SYSROOT={SYSROOT}", "-DPROFKIT_QEMU="]
    assert "manual pages and completions are left out" in run("cmake", "-S", ROOT, "-B.", "-GNinja", *toolchain).err
    assert "man1" not in Path("cmake_install.cmake").read_text()
    assert run("cmake", ".", f"-DPROFKIT_NATIVE_PROGRAM={BUILD}/profkit").err == ""
    run("sh", "-c", run("ninja", "-t", "commands", "-s", "generated/man1/profkit.1").out)
    assert "profkit-merge.1" in os.listdir("generated/man1")
