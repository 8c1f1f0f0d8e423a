"""Real tools that run llvm-cov, or read what it writes."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from coverage_programs import MACROS, RandomProgram, build, cov, execute, line_counts, llvm_cov
from support import PROFKIT, run

LIBRARY = """pub fn sign<T: PartialOrd + Default>(x: T) -> i32 {
    if x < T::default() {
        -1
    } else {
        1
    }
}

pub fn unused(x: i32) -> i32 {
    x + 1
}

#[inline]
pub fn halve(x: u32) -> Option<u32> {
    (x % 2 == 0).then(|| x / 2)
}

#[test]
fn signs() {
    assert_eq!(sign(2.0) + sign(-1), 0);
}
"""


def need(program):
    if not shutil.which(program) and "CI" not in os.environ:
        pytest.skip(f"this machine has no {program}")


def test_cargo_llvm_cov_gives_the_same_figures_through_links():
    need("cargo-llvm-cov")
    llvm_cov("--version")
    for folder in ("src", "tests", "links"):
        Path(folder).mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "numbers"\nversion = "0.1.0"\nedition = "2021"\n')
    Path("src/lib.rs").write_text(LIBRARY)
    Path("tests/outside.rs").write_text("#[test]\nfn halves() {\n    assert_eq!(numbers::halve(3), None);\n}\n")
    for name in ("llvm-cov", "llvm-profdata"):
        Path("links", name).symlink_to(PROFKIT)
    ours = {"LLVM_COV": Path("links/llvm-cov").absolute(), "LLVM_PROFDATA": Path("links/llvm-profdata").absolute()}
    llvms = {"LLVM_COV": shutil.which("llvm-cov-22"), "LLVM_PROFDATA": shutil.which("llvm-profdata-22")}

    def cargo(tools, *arguments):
        return run("cargo", "llvm-cov", *arguments, "--offline", env=tools).out

    assert "lib.rs" in cargo(ours)
    for flags in ([], ["--show-missing-lines"], ["--text"], ["--codecov"]):
        assert cargo(ours, "report", *flags) == cargo(llvms, "report", *flags), flags
    assert line_counts(cargo(ours, "report", "--lcov")) == line_counts(cargo(llvms, "report", "--lcov"))
    totals = [json.loads(cargo(tools, "report", "--json"))["data"][0]["totals"] for tools in (ours, llvms)]
    assert totals[0] == totals[1]
    assert 0 < totals[0]["lines"]["covered"] < totals[0]["lines"]["count"]


def test_genhtml_reads_the_tracefile():
    need("genhtml")
    Path("macros.h").write_text(MACROS)
    build("app", RandomProgram(1).text(), compiler="clang++-22", suffix=".cpp")
    execute("app")
    tracefile = cov("export", "app", "-instr-profile=raw", "-format=lcov").out
    Path("lcov.info").write_text(tracefile)
    summary = run("genhtml", "--branch-coverage", "lcov.info", "-o", "pages").out
    counts = [count for file in line_counts(tracefile).values() for count in file.values()]
    assert f"({sum(map(bool, counts))} of {len(counts)} lines)" in summary
    assert re.search(rf"of {tracefile.count('BRDA:')} branches\)", summary)
