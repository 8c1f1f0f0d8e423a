"""The runtime under stable rustc, whose own runtime it has to get ahead of."""

import functools
import os
import re
import shutil
from pathlib import Path

import pytest
from runtime.helpers import (
    FRONT_END,
    PROGRAMS,
    build,
    check_marks,
    files,
    line_counts,
    marked_lines,
    play,
    read,
    runtime_flags,
)
from support import run

RUSTC = shutil.which("rustc", path=f"{os.environ['PATH']}:{Path.home()}/.cargo/bin")
ENDINGS = {"": 0, "kill": -9, "term": -15, "crash": -11, "abort": -6, "_exit": 0, "exec": 0, "fork": 0, "write": 0}
MODES = {"coverage": ["-Cinstrument-coverage"], "pgo": ["-O", "-Cprofile-generate"]}


@pytest.fixture
def release():
    """The llvm-profdata that reads this rustc's files."""
    found = RUSTC and re.search(r"LLVM version: (\d+)", run(RUSTC, "-vV").out)
    if not found or not 19 <= int(found[1]) <= 22:
        (pytest.fail if "CI" in os.environ else pytest.skip)("needs a rustc from 1.82 on, with LLVM 19 to 22")
    return 22


def our_flags():
    return runtime_flags("--rustc")


def rustc(output, *flags):
    run(RUSTC, "--edition=2021", *flags, "--crate-type=rlib", PROGRAMS / "helper.rs")
    run(RUSTC, "--edition=2021", *flags, "--extern", "helper=libhelper.rlib", PROGRAMS / "main.rs", "-o", output)


@pytest.mark.parametrize("linker", [[], ["-Clink-arg=-fuse-ld=bfd"]], ids=["default", "bfd"])
@pytest.mark.parametrize("mode", MODES)
def test_any_end_keeps_the_counts(mode, linker, release):
    rustc("ours", *MODES[mode], *linker, *our_flags())
    for ending, status in ENDINGS.items():
        play("./ours", ending, f"out-{ending}/%p-%m", status)
        profile = read(*files(f"out-{ending}"), release=release)
        assert (profile.count(), profile.count("dispatch")) == (1000, 1000), ending
        assert mode == "coverage" or profile.calls() == {"work": 1000}


@pytest.mark.parametrize("mode", MODES)
def test_the_profile_is_that_of_the_stock_runtime(mode, release):
    for name, flags in ("ours", our_flags()), ("stock", []):
        rustc("program", *MODES[mode], *flags)
        play("./program", name=name)
    assert read("ours", release=release) == read("stock", release=release)


@pytest.mark.parametrize("level", ["0", "2"])
@pytest.mark.parametrize(("name", "mark"), [("forks", "rust"), ("coroutines", "resumed")])
def test_coverage_across_a_fork(name, mark, level, release):
    flags = ["--edition=2021", "-Cinstrument-coverage", f"-Copt-level={level}", *our_flags()]
    run(RUSTC, *flags, PROGRAMS / f"{name}.rs")
    play(f"./{name}")
    counts, expected = line_counts(name, release=release), marked_lines(f"{name}.rs", mark)
    assert {line: counts[line] for line in expected} == expected


def test_a_coroutine_in_a_program_that_has_rust_code_too(release):
    Path("more.rs").write_text("#![no_std]\n#[no_mangle] pub fn more() {}")
    run(RUSTC, "--crate-type=lib", "--emit=obj", "more.rs")
    program = build("coroutines.cpp", (*FRONT_END, "-std=c++20"), link=("-lstdc++", Path("more.o").resolve()))
    play(program)
    check_marks(program, "coroutines.cpp", "resumed", release=release)


def test_a_closure_whose_first_counter_is_not_its_entry_is_no_coroutine(release):
    Path("closure.rs").write_text("""use std::hint::black_box;
        extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; }
        macro_rules! choose { ($e:expr) => { move || match $e { Some(v) => black_box(v), None => black_box(0) } } }
        #[no_mangle] #[inline(never)] fn set_up() { black_box(1); }
        #[inline(never)] fn run(x: Option<i32>) { choose!(x)(); }
        fn main() {
            set_up(); run(Some(1)); run(None);
            for _ in 0..3 { unsafe { if fork() == 0 { return run(None) } wait(std::ptr::null_mut()) }; }
        }""")
    run(RUSTC, "-Cinstrument-coverage", *our_flags(), "closure.rs")
    play("./closure")
    assert read(release=release).count("set_up") == 1


def test_a_killed_loop_keeps_its_counts(release):
    Path("server.rs").write_text("""extern "C" { fn raise(signal: i32) -> i32; fn getpid() -> i32; }
        #[no_mangle] #[inline(never)] fn serve() {
            let mut n = 0;
            while unsafe { getpid() } > 0 { n += 1; unsafe { raise(if n == 1000 { 9 } else { 0 }) }; }
        }
        fn main() { serve() }""")
    run(RUSTC, *MODES["pgo"], *our_flags(), "server.rs")
    play("./server", status=-9)
    assert max(read(release=release)["serve"].counters) >= 999


def test_the_cargo_recipe(release):
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n')
    Path("src/lib.rs").write_text("/// ```\n/// app::work();\n/// ```\n#[no_mangle] pub fn work() {}")
    Path("src/main.rs").write_text("fn main() { app::work(); std::process::abort() }")
    flags = " ".join(["-Cinstrument-coverage", *our_flags()])
    tools = {"RUSTC": RUSTC, "RUSTDOC": Path(RUSTC).with_name("rustdoc")}
    cargo = functools.partial(run, Path(RUSTC).with_name("cargo"), "--offline", env={"RUSTFLAGS": flags, **tools})
    cargo("build")
    assert "1 passed" in cargo("test", "--doc").out  # linked without RUSTFLAGS
    play("target/debug/app", status=-6)
    assert read(release=release).count() == 1
