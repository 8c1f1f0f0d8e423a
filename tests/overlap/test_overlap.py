"""`overlap` on figures that can be worked out by hand, and where it differs from llvm-profdata on purpose."""

from pathlib import Path

import pytest
from support import profdata, profkit

SECOND_PASS = 1 << 60
HOT_MARK = 2**64 - 1
SAMPLES = "main:100:1\n 1: 60\n 2: inner:30\n  1: 30\nother:10:1\n 1: 10\n"


def save(name, *records, header=":ir"):
    """Each record is a name, a hash and counters."""
    lines = [header, *(x for function, hash_, *counts in records for x in (function, hash_, len(counts), *counts))]
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def test_each_count_scores_its_smaller_share():
    base = save("base", ("f", 1, 60, 20), ("edited", 1, 10), ("gone", 1, 10))
    test = save("test", ("f", 1, 400, 400), ("edited", 2, 150), ("new", 1, 50))
    report = profkit("overlap", "--function=f", base, test).out
    assert "Function: f (Hash=1)\n  # of edge counters overlap: 2\n  Edge profile overlap: 75.000%" in report
    assert "Edge profile overlap: 60.000%\n  Mismatched count percentage (Edge): 15.000%" in report
    assert "only in test_profile: 5.000%" in report


def test_a_function_that_a_file_repeats_is_added_up_in_the_base():
    base, test = save("base", ("f", 1, 1, 0), ("f", 1, 0, 1)), save("test", ("f", 1, 5, 5))
    assert "Edge profile overlap: 100.000%" in profkit("overlap", base, test).out


@pytest.mark.parametrize("flags", [[], ["--cs"]])
def test_only_one_pass_of_a_context_sensitive_profile_is_scored(flags):
    path = save("both", ("f", 1, 10), ("f", SECOND_PASS + 1, 10), header=":csir")
    assert "Edge profile overlap: 200.000%" in profdata("overlap", *flags, path, path).out
    assert "Edge profile overlap: 100.000%" in profkit("overlap", *flags, path, path).out


def test_a_profile_without_counts_is_named():
    base, test = save("base", ("f", 1, 1)), save("test", ("f", 1, 0))
    assert profdata("overlap", base, test).out == ""
    assert profkit("overlap", base, test).out == "Sum of edge counts for profile test is 0.\n"


def test_sums_do_not_wrap_and_marks_are_no_counts():
    path = save("large", ("f", 1, 2**63, 2**63), ("marked", 1, HOT_MARK, 0))
    assert f"overlap: 100.000%\n  Edge profile base count sum: {2**64}\n" in profkit("overlap", path, path).out


def test_sample_similarity():
    Path("base").write_text(SAMPLES)
    Path("test").write_text("main:90:1\n 1: 30\n 2: inner:60\n  1: 60\nnew:10:1\n 1: 10\n")
    report = profkit("overlap", "--function=main", "base", "test").out
    # A third of main's samples moved, and main is 90% of both profiles.
    assert "profile similarity: 60.000%" in report
    assert " ".join(report.splitlines()[-1].split()) == "90.00% 90.00% 66.67% 50.00% 0.00% 0.00% 90 90 main"


def test_names_match_their_hashes():
    Path("named").write_text(SAMPLES)
    profdata("merge", "--sample", "--use-md5", "named", "-o", "hashed")
    for pair in [("named", "hashed"), ("hashed", "named")]:
        assert "profile similarity: 100.000%" in profkit("overlap", *pair).out


def test_kinds_that_cannot_be_compared_are_named():
    Path("plain").write_text(SAMPLES)
    Path("contexts").write_text("[main:1 @ f]:1:1\n 1: 1\n")
    assert "contexts has calling contexts and plain has none" in profkit("overlap", "plain", "contexts", status=1).err
    assert "instr: line 1" in profkit("overlap", "plain", save("instr", ("f", 1, 1)), status=1).err


@pytest.mark.parametrize("flags", [["overlap", "good"], ["order"]])
def test_a_damaged_file_is_named_and_leaves_the_old_report(flags):
    profdata("merge", save("good", ("f", 1, 1, 2), ("g", 1, 3)), "-o", "whole")
    whole = Path("whole").read_bytes()
    Path("report").write_text("old")
    for size in [0, 9, len(whole) // 2, len(whole) - 1]:
        Path("cut").write_bytes(whole[:size])
        error = profkit(*flags, "cut", "-o", "report", status=1).err
        assert error.startswith("error: cut: ")
        assert ("truncated" if size else "empty") in error
        assert Path("report").read_text() == "old"


def test_the_report_never_replaces_a_profile():
    path = save("profile", ("f", 1, 1))
    before = Path(path).read_text()
    for command in [["overlap", path], ["order"], ["show"]]:
        assert "would replace the input" in profkit(*command, path, "-o", f"./{path}", status=1).err
    assert Path(path).read_text() == before
