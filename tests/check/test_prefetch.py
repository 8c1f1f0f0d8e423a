"""Prefetch hints, with llc as the judge."""

import re
from pathlib import Path

import pytest
from check.shops import as_json, save
from support import profkit, run

SUM = """\
static inline long load(const long *item) {
  return *item >> 2;
}
long sum(const long *a, const long *b, long i) {
  long first = a[i] >> 1;
  return first * load(b + i);
}
"""
HINTS = "# Two at one place\nsum 1 nta 64\nsum 1 t1 -128\nsum:2 @ load 1 t0 256\n"


def test_llc_inserts_the_prefetches():
    run("clang-19", "-O2", "-g", "-fdebug-info-for-profiling", "-S", "-emit-llvm", save("sum.c", SUM))
    profkit("prefetch", "--from", save("hints.txt", HINTS), "-o", "hints.afdo")
    code = run("llc-19", "-x86-discriminate-memops", "-prefetch-hints-file=hints.afdo", "sum.ll", "-o", "-").out
    assert sorted(re.findall(r"prefetch(\w+)\s+(-?\d+)\(%(\w+)", code)) == [
        ("nta", "64", "rdi"),
        ("t0", "256", "rsi"),
        ("t1", "-128", "rdi"),
    ]


def test_hints_are_listed_however_they_were_saved():
    Path("hints.txt").write_bytes(
        b"\xef\xbb\xbf" + HINTS.replace("\n", " \r\n\r\n").replace("1 t1", "1.3\tt1").strip().encode()
    )
    profkit("prefetch", "--from=hints.txt", "-o", "hints.afdo")
    profkit("merge", "hints.afdo", save("calls.afdo", "sum:9:1\n 1: 9 other:9\n"), "-o", "both.afdo")
    hints = [
        (h["function"], h["location"], h["kind"], h["distance"]) for h in as_json("prefetch", "both.afdo")["hints"]
    ]
    assert hints == [("sum", "1", "nta", 64), ("sum", "1.3", "t1", -128), ("sum:2 @ load", "1", "t0", 256)]
    assert "has no prefetch hints" in profkit("prefetch", "calls.afdo").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sum 1 t0", "line 1: expected FUNCTION LOCATION KIND DISTANCE"),
        ("sum x t0 8", "expected a location"),
        ("sum 65536 t0 8", "at most 65535"),
        ("sum 1 t3 8", "nta, t0, t1 or t2"),
        ("sum 1 t0 -", "a distance in bytes"),
        ("sum 1 t0 2147483648", "32 bits"),
        ("sum(int, int) 1 t0 8", "a mangled name"),
        pytest.param("sum 1 t0 8\n" * 257, "line 257: more than 256", id="too many"),
        ("# nothing", "no hints"),
    ],
)
def test_a_bad_list_is_refused(text, message):
    assert message in profkit("prefetch", "--from", save("hints.txt", text), "-o", "hints.afdo", status=1).err
    assert not Path("hints.afdo").exists()
