"""Building, editing and profiling the test programs."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import profkit, run

PROGRAMS = Path(__file__).parent / "programs"
RUST_PATH = f"{os.environ['PATH']}:{Path.home()}/.cargo/bin"
RUSTC, CARGO = (shutil.which(tool, path=RUST_PATH) for tool in ("rustc", "cargo"))
needs_rust = pytest.mark.skipif(not (RUSTC and CARGO), reason="rustc or cargo is not installed")

CHECKSUM = "_ZL8checksummm"
NEW_BRANCH = {
    "cpp": ("// EDIT", 'if (state == 42) std::puts("lucky");'),
    "rs": ("// EDIT", 'if state == 42 { println!("lucky"); }'),
}


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def source(path, *edits):
    """Saves the program of that language, after each (old, new) replacement."""
    text = (PROGRAMS / f"shop{Path(path).suffix}").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return save(path, text)


def clang(path, *flags, release=22, output="shop"):
    return run(f"clang++-{release}", "-O2", *flags, path, "-o", output)


def train(program="./shop", output="shop.profdata", n_orders=1000):
    run(program, n_orders, env={"LLVM_PROFILE_FILE": "run.profraw"})
    profkit("merge", "run.profraw", "-o", output)
    return output


def as_json(*arguments, **options):
    return json.loads(profkit(*arguments, "--json", **options).stdout)


def check(profile, *flags, binary="shop"):
    return as_json("check", profile, f"--binary={binary}", "-n", 0, *flags)


def causes(report):
    return {row["function_symbol"]: row["cause"] for row in report["stale"]}
