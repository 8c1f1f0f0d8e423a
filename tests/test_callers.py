"""Programs that call llvm-profdata give the same report with profkit in its place."""

import re
import shutil
from pathlib import Path

import pytest
from support import PROFKIT, run

LLVM = Path("/usr/lib/llvm-22/bin")
CRATE = """
pub fn classify(n: i32) -> &'static str {
    if n < 0 {
        "negative"
    } else if n % 2 == 0 {
        "even"
    } else {
        "odd"
    }
}

#[test]
fn small_numbers() {
    assert_eq!((0..7).filter(|&n| classify(n) == "odd").count(), 3);
}
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(covered C)
find_program(PROFDATA llvm-profdata REQUIRED)
add_compile_options(-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc)
add_link_options(-fprofile-instr-generate)
add_library(ranges SHARED ranges.c)
add_executable(app app.c)
target_link_libraries(app ranges)
add_custom_target(coverage
  COMMAND ${CMAKE_COMMAND} -E env LLVM_PROFILE_FILE=run-%p-%m.profraw $<TARGET_FILE:app>
  COMMAND ${CMAKE_COMMAND} -E env LLVM_PROFILE_FILE=run-%p-%m.profraw $<TARGET_FILE:app> one two
  COMMAND ${PROFDATA} merge -sparse *.profraw -o=app.profdata
  COMMAND llvm-cov-22 show -show-mcdc -show-branches=count -instr-profile=app.profdata
          $<TARGET_FILE:app> -object $<TARGET_FILE:ranges> > report.txt)
"""


@pytest.fixture
def tools():
    """Two directories of tools, the second with profkit as llvm-profdata. It leaves a trace when it is called."""
    directories = [Path(name).resolve() for name in ("theirs/bin", "ours/bin")]
    for directory in directories:
        directory.mkdir(parents=True)
        (directory / "llvm-cov").symlink_to(LLVM / "llvm-cov")
    theirs, ours = (directory / "llvm-profdata" for directory in directories)
    theirs.symlink_to(LLVM / "llvm-profdata")
    ours.write_text(f'#!/bin/bash\necho "$@" >> {ours}.calls\nexec -a llvm-profdata {PROFKIT} "$@"\n')
    ours.chmod(0o755)
    yield directories
    assert "merge" in Path(f"{ours}.calls").read_text()


@pytest.fixture
def crate():
    found = shutil.which("cargo") and re.search(r"LLVM version: (\d+)", run("rustc", "-vV").out)
    if not found or not 19 <= int(found[1]) <= 22:
        pytest.skip("needs cargo, and a rustc from 1.82 on with LLVM 19 to 22")
    Path("crate/src").mkdir(parents=True)
    Path("crate/tests").mkdir()
    Path("crate/Cargo.toml").write_text('[package]\nname = "small"\nversion = "0.1.0"\nedition = "2021"\n')
    Path("crate/src/lib.rs").write_text(CRATE)
    Path("crate/tests/outside.rs").write_text('#[test]\nfn two() { assert_eq!(small::classify(2), "even"); }\n')
    return Path("crate").resolve()


def check_lcov(theirs, ours):
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    # Both test programs reach line 6, and nothing is negative.
    assert {"DA:2,8", "DA:4,0", "DA:6,5", "DA:8,3"} <= set(ours.splitlines())


@pytest.mark.skipif(not shutil.which("cargo-llvm-cov"), reason="needs cargo-llvm-cov")
def test_cargo_llvm_cov(crate, tools):
    def report(directory):
        env = {"LLVM_PROFDATA": directory / "llvm-profdata", "LLVM_COV": directory / "llvm-cov"}
        return run("cargo", "llvm-cov", "--offline", "--lcov", cwd=crate, env=env).out

    check_lcov(*map(report, tools))


def test_grcov(crate, tools):
    env = {"RUSTFLAGS": "-Cinstrument-coverage", "LLVM_PROFILE_FILE": crate / "runs" / "%p-%m.profraw"}
    run("cargo", "test", "--offline", "--tests", cwd=crate, env=env)
    host = re.search(r"host: (\S+)", run("rustc", "-vV").out)[1]

    def report(directory):
        # Debian's grcov has no --llvm-path. It looks in the sysroot that $RUSTC prints, as rustup lays it out.
        sysroot = directory.parent
        (sysroot / "lib" / "rustlib" / host).mkdir(parents=True)
        (sysroot / "lib" / "rustlib" / host / "bin").symlink_to(directory)
        (sysroot / "rustc").write_text(f'#!/bin/sh\nexec rustc --sysroot {sysroot} "$@"\n')
        (sysroot / "rustc").chmod(0o755)
        flags = ["--binary-path", "target/debug/deps", "--source-dir", ".", "--keep-only", "src/*", "-t", "lcov"]
        return run("grcov", "runs", *flags, cwd=crate, env={"RUSTC": sysroot / "rustc"}).out

    theirs, ours = map(report, tools)
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    assert "DA:4,0" in ours and re.search(r"DA:8,[1-9]", ours)


def test_a_cmake_coverage_build(tools):
    Path("CMakeLists.txt").write_text(CMAKE_PROJECT)
    Path("ranges.c").write_text("int is_small(int n) {\n    return n > 0 && n < 3;\n}\n")
    Path("app.c").write_text(
        "int is_small(int n);\nint main(int argc, char **argv) {\n    return is_small(argc) + is_small(0) > 1;\n}\n"
    )

    def report(directory):
        build = directory.parent / "build"
        run("cmake", "-S.", "-B", build, "-GNinja", "-DCMAKE_C_COMPILER=clang-22", f"-DCMAKE_PROGRAM_PATH={directory}")
        run("cmake", "--build", build, "--target", "coverage")
        return (build / "report.txt").read_text()

    theirs, ours = map(report, tools)
    assert ours == theirs
    assert re.search(r"1\| +4\|int is_small", ours) and "MC/DC Coverage for Decision: 100.00%" in ours
