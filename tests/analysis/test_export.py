"""profkit export, read back by the real pprof and by Python's csv."""

import csv
import gzip
import io
import re
from collections import Counter
from pathlib import Path

import pytest
from analysis.explaining import AWKWARD_NAMES, CONTEXTS, NESTED, instr_text, random_samples, save
from support import SANITIZED_BUILD, profkit, run


def pprof(profile, *flags, export_flags=()):
    profkit("export", "--format=pprof", *export_flags, profile, "-o", "out.pb.gz")
    result = run("go", "tool", "pprof", *flags, "out.pb.gz")
    assert result.err == ""
    return result.out


def pprof_stacks(profile, **options):
    """From the outermost frame, with pprof's marks."""
    stacks = Counter()
    for trace in re.split(r"-+\+-+\n", pprof(profile, "-traces", **options))[1:-1]:
        weight, frames = trace.split(None, 1)
        stacks[tuple(line.strip() for line in reversed(frames.splitlines()))] += int(weight)
    return stacks


def csv_rows(profile):
    return list(csv.DictReader(io.StringIO(profkit("export", "--format=csv", profile).out, newline="")))


@pytest.mark.parametrize("seed", range(3))
def test_stacks_arrive_whole(seed):
    text, stacks = random_samples(seed)
    folded = profkit("export", "--format=folded", save("p", text)).out.splitlines()
    assert sorted(folded) == sorted(f"{';'.join(stack)} {weight}" for stack, weight in stacks.items())
    marked = {(outer, *(f"{name} (inline)" for name in inner)): weight for (outer, *inner), weight in stacks.items()}
    assert pprof_stacks("p") == marked


def test_pprof_sees_contexts():
    assert pprof_stacks(save("p", CONTEXTS)) == {
        ("main",): 100,
        ("main", "parse (inline)"): 300,
        ("main", "parse (inline)", "lex"): 500,
        ("main", "log", "lex"): 60,
        ("log",): 40,
    }


def test_pprof_sees_instrumented_functions():
    save("p", instr_text({"_ZN3geo4areaEv": [1, 2], "main": [1], "idle": [0]}))
    assert re.search(r"3 75.00% 75.00% +3 75.00%  geo::area\(\)\n", pprof("p", "-top"))
    assert pprof_stacks("p", export_flags=["--no-demangle"]) == {("_ZN3geo4areaEv",): 3, ("main",): 1}


def test_folded_names_hold_no_separator():
    save("p", instr_text({"a.cpp;_ZL1fv": [5], "tab\tbed": [1]}))
    assert profkit("export", "--format=folded", "p").out == "a.cpp:f() 5\ntab\\x09bed 1\n"


def test_csv():
    rows = csv_rows(save("p", NESTED))
    assert [row["function"] for row in rows] == ["lex", "parse", "main", "geo::area()"]
    assert rows[1] == {
        "function": "parse",
        "function_symbol": "parse",
        "weight": "500",
        "share": "0.25",
        "inclusive_weight": "900",
        "max_count": "100",
        "entry_count": "120",
        "hash": "0x0000000000000000",
    }


def test_csv_names_stay_text():
    rows = csv_rows(save("p", instr_text(dict.fromkeys(AWKWARD_NAMES, [1]))))
    harmless = {"=1+1": "'=1+1", "bell\a\x1b[2J": r"bell\x07\x1b[2J"}  # for a spreadsheet, and for a terminal
    assert [row["function"] for row in rows] == [harmless.get(name, name) for name in AWKWARD_NAMES]
    assert rows[0]["entry_count"] == ""


def test_mistakes():
    save("p", instr_text({"f": [2**63]}))
    assert "needs --format" in profkit("export", "p", status=1).err
    assert "pprof's limit" in profkit("export", "--format=pprof", "p", status=1).err


def test_pprof_and_dot_get_only_utf8():
    Path("p").write_bytes(b"caf\xe9.c;f:9:1\n 1: 9 caf\xc3\xa9:9\ncaf\xc3\xa9:9:9\n 1: 9\n")
    assert pprof_stacks("p") == {(r"caf\xe9.c;f",): 9, ("café",): 9}
    assert b"caf\xe9" not in gzip.decompress(Path("out.pb.gz").read_bytes())
    drawn = run("dot", "-Tsvg", stdin=profkit("graph", "--format=dot", "p").stdout)
    assert drawn.err == "" and r"caf\xe9" in drawn.out and "café" in drawn.out


def test_the_locale_of_a_caller_of_the_library_changes_nothing():
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./comma")
    Path("p").write_bytes(b"main:3:1\n 1: 3\ncaf\xe9:1:1\n 1: 1\n")
    probe = SANITIZED_BUILD / "tests" / "unit" / "locale_probe"
    # glibc never frees its copy of LOCPATH.
    german = {"LOCPATH": Path.cwd(), "LC_ALL": "comma", "ASAN_OPTIONS": "detect_leaks=0"}
    assert run(probe, "p", "out.csv", "^[[:alpha:]]+$", env=german).out == "0,5 1\n"
    assert Path("out.csv").read_bytes() == profkit("export", "--format=csv", "p").stdout
