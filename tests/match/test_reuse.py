"""`pgo --no-train` on a program with a shared library, which is edited after its training."""

import shutil
from pathlib import Path

import pytest
from check.shops import as_json
from match.editing import records
from pgo.test_pgo import LIBRARY, TRAIN, has_hot_code, is_instrumented, pgo, write_project

REUSE = ["--build=make", "--no-train"]


def edit_library():
    Path("churn.c").write_text(LIBRARY.replace("long x = 1;", "long x = 1;\n    if (n == -5) __builtin_trap();\n\n"))


def test_the_kept_counters_are_matched_and_used():
    write_project()
    pgo("--build=make", TRAIN)
    kept = Path("pgo.profdata").read_bytes()
    edit_library()
    result = pgo(*REUSE)
    assert "Profile, by" in result.out and "pgo.profdata.matched" in result.out and ".trained" not in result.out
    assert "mismatch" not in result.err and "warning" not in result.err
    assert has_hot_code("churn.o") and not is_instrumented("app")
    assert Path("pgo.profdata").read_bytes() == kept
    matched = records("pgo.profdata.matched")["churn"]

    shutil.rmtree("pgo.profdata.trained")
    assert "without the old binary" in pgo(*REUSE).err
    pgo("--build=make", TRAIN)
    assert records("pgo.profdata")["churn"] == matched


def test_the_kept_samples_are_matched():
    write_project()
    pgo("--build=make", "--train=./app 100000000", "--method=lines")
    edit_library()
    pgo(*REUSE, "--method=lines")
    shares = [
        as_json("check", profile, "--binary=app", "--binary=libchurn.so")["matched_weight_share"]
        for profile in ("pgo.afdo", "pgo.afdo.matched")
    ]
    assert shares[0] < 0.5 < 0.9 < shares[1]


@pytest.mark.parametrize(
    ("cc", "flags", "message"),
    [
        ("clang-22", [], "pgo.profdata: there is no such profile"),
        ("gcc", [], "use --method=lines"),
        ("clang-22", [TRAIN], "neither --train nor --layout"),
    ],
)
def test_what_cannot_be_reused_is_refused(cc, flags, message):
    write_project(cc)
    assert message in pgo(*REUSE, *flags, status=1).err
