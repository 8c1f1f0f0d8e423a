"""Exclusion comments, --diff, thresholds and coverage for each test."""

import difflib
import json
import random
from pathlib import Path

import pytest
from coverage.shop import PRICE, cov
from support import profkit, run

from coverage import shop

ALL_LINES = {1: 2, 2: 2, 3: 0, 5: 0, 6: 0, 7: 2, 8: 1, 9: 1, 10: 2, 12: 0, 13: 0, 14: 0}


def built(price=PRICE, flags=()):
    shop.build(price, flags)
    shop.run_tests()


def counted(*flags, **options):
    result = cov("export", "-format=lcov", *flags, **options)
    return shop.line_counts(result.out).get("price.c", {}), result.err


def totals(*flags):
    summary = json.loads(cov("export", "-summary-only", *flags).out)["data"][0]["totals"]
    return {name: (summary[name]["covered"], summary[name]["count"]) for name in ("lines", "functions", "branches")}


def marked(markers):
    lines = PRICE.splitlines()
    return "".join(f"{line} {markers.get(number, '')}\n" for number, line in enumerate(lines, 1))


def diff(old, new, path="src/price.c", context=3):
    return "".join(
        difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}", n=context)
    )


def without(*numbers):
    return {number: count for number, count in ALL_LINES.items() if number not in numbers}


def test_exclusion_comments():
    built(
        marked({3: "// LCOV_EXCL_LINE", 7: "/* LCOV_EXCL_BR_LINE */", 11: "// LCOV_EXCL_START", 14: ""})
        + "// LCOV_EXCL_STOP\n"
    )
    assert counted() == (ALL_LINES, "")
    assert totals() == {"lines": (6, 12), "functions": (1, 2), "branches": (4, 6)}
    assert counted("--exclusion-comments") == (without(3, 12, 13, 14), "")
    assert totals("--exclusion-comments") == {"lines": (6, 8), "functions": (1, 1), "branches": (1, 2)}


def test_a_section_ends_before_its_stop_line():
    built(
        marked({1: "// LCOV_EXCL_BR_START", 3: "// LCOV_EXCL_START", 6: "// LCOV_EXCL_STOP", 7: "// LCOV_EXCL_BR_STOP"})
    )
    assert counted("--exclusion-comments") == (without(3, 5), "")
    assert totals("--exclusion-comments")["branches"] == (3, 4)


def test_a_lone_marker_hides_nothing():
    built(marked({1: "// LCOV_EXCL_STOP", 3: "// LCOV_EXCL_START"}))
    counts, warnings = counted("--exclusion-comments")
    assert counts == ALL_LINES
    assert "price.c: line 1: LCOV_EXCL_STOP has no LCOV_EXCL_START" in warnings
    assert "price.c: line 3: LCOV_EXCL_START has no LCOV_EXCL_STOP" in warnings


def test_comments_in_lines_that_end_in_cr_alone():
    built(marked({3: "/* LCOV_EXCL_LINE */"}).replace("\n", "\r"))
    counts, warnings = counted("--exclusion-comments")
    assert 1 in counts and "CR alone" in warnings


def test_a_diff_from_git():
    shop.write("src/price.c", PRICE.replace("return -1", "return 0").replace("9 *", "8 *"))
    shop.write("notes é.txt", "-- one\n++ two\n")
    for command in ("init -q", "add ."):
        run("git", *command.split())
    built()
    shop.write("notes é.txt", "++ two\n")
    patch = run("git", "diff").stdout
    assert counted("--diff=-", stdin=patch) == ({5: 0, 8: 1}, "")
    Path("saved.diff").write_bytes(b"\xef\xbb\xbf" + patch.replace(b"\n \n", b"\n\n").replace(b"\n", b"\r\n").rstrip())
    assert totals("--diff=saved.diff")["lines"] == (1, 2)
    cov("report", "--diff=saved.diff", "--fail-under-lines=50")
    assert "1 of 2 lines" in cov("report", "--diff=saved.diff", "--fail-under-lines=51", status=2).err


def test_random_patches_select_the_lines_that_they_add():
    built()
    for seed in range(12):
        chance = random.Random(seed)
        added = {number for number in ALL_LINES if chance.random() < 0.3} - {6, 10, 14}  # a lone } may match another
        old = [
            line if number not in added else chance.choice(["", "old();\n"])
            for number, line in enumerate(PRICE.splitlines(True), 1)
        ]
        patch = diff("".join(old), PRICE, context=seed % 4)
        assert counted("--diff=-", stdin=patch.encode()) == ({number: ALL_LINES[number] for number in added}, ""), patch


def test_a_patch_for_a_namesake_selects_nothing():
    built()
    shop.write("price.c", "int other;\nint price;\n")
    assert counted("--diff=-", stdin=diff("int other;\n", "int other;\nint price;\n", "price.c").encode()) == (
        {},
        "warning: the binaries have no code of price.c, so its changes are not counted\n",
    )
    cov("report", "--diff=-", "--fail-under-lines=100", stdin=b"")


def test_a_named_source_that_the_patch_leaves_alone_selects_nothing():
    built()
    patch = shop.write("p", diff(PRICE.replace("9 *", "8 *"), PRICE))
    assert counted("--diff", patch, "--object=build/few", "tests/few.c") == ({}, "")


def test_a_patch_for_other_sources_is_pointed_out():
    built()
    counts, warnings = counted("--diff=-", stdin=diff("a\nb\n", "a\nc\n").encode())
    assert counts == {2: 2} and "price.c: line 1 is not as - shows it" in warnings


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ("int x;\n", "not a unified diff"),
        ("--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n", "line 4: truncated"),
        ("--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n?b\n", "line 5: a line of a hunk"),
        ("--- a/x\n+++ b/x\n@@ -1,x +1 @@\n", "line 3: expected '@@"),
        ("--- a/x\n+++ b/x\n@@@ -1 -1 +1 @@@\n", "merge commit"),
        ("--- a/x\n+++ b/x\n@@\xa0-1 +1 @@\n", "line 3: expected '@@"),
        ("--- a/x\n+++ b/x\n\x1b[36m@@ -1 +1 @@\n-a\n+b\n", "line 3: a hunk's header must start"),
        ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n+c\n", "line 6: no hunk's header counts"),
        ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n" * 2, "line 7: x is changed a second time"),
    ],
)
def test_bad_patches(patch, words):
    error = profkit("cov", "report", "absent", "-empty-profile", "--diff", shop.write("p", patch), status=1).err
    assert error.startswith("error: p: ") and words in error


def test_thresholds():
    built(flags=["-fcoverage-mcdc"])
    summary = json.loads(cov("export", "-summary-only").out)["data"][0]["totals"]
    for metric in ("lines", "functions", "regions", "branches", "mcdc"):
        reached = 100 * summary[metric]["covered"] / summary[metric]["count"]
        cov("report", f"--fail-under-{metric}={reached}")
        result = cov("export", f"--fail-under-{metric}={reached + 0.01}", status=2)
        assert f"below --fail-under-{metric}" in result.err and json.loads(result.out)


def test_a_threshold_does_not_pass_for_lack_of_anything_to_measure():
    built()
    assert "-fcoverage-mcdc" in cov("report", "--fail-under-mcdc=1", status=2).err


def test_a_threshold_does_not_pass_on_other_files_than_those_named():
    built()
    assert "no lines to measure" in cov("report", "--fail-under-lines=1", "tests/few.c", status=2).err
    assert "does not exist" in cov("report", "--fail-under-lines=1", "src/typo.c", status=1).err


def test_a_threshold_does_not_pass_without_mismatched_functions():
    built()
    shop.build(PRICE.replace("return -price(count);", "return count ? -price(count) : 0;"))
    gate = ["report", "--fail-under-lines=60"]
    assert "mismatched data are left out" in cov(*gate, status=1).err
    cov(*gate, "--allow-incomplete")
    cov(*gate, "--object=build/few", "tests/few.c")


@pytest.mark.parametrize("context", [0, 3])
def test_a_threshold_does_not_pass_on_a_patch_that_is_not_applied(context):
    built()
    patch = diff(PRICE, PRICE.replace("    return -price", "    count++;\n    return -price"), context=context)
    gate = ["report", "--diff", shop.write("p", patch), "--fail-under-mcdc=1"]
    assert "not as the diff shows" in cov(*gate, status=1).err
    assert cov(*gate, "--ignore-filename-regex=price").err == ""


def test_a_patch_selects_nothing_in_a_dependency_with_the_same_path(monkeypatch):
    built()
    Path("app").mkdir()
    monkeypatch.chdir("app")
    ours = "int ours(void) {\n    return 1;\n}\n"
    run("clang-22", *shop.COVERAGE, "-c", shop.write("src/price.c", ours))
    patch = shop.write("p", diff(ours.replace("1", "0"), ours))
    export = ["cov", "export", "-format=lcov", "-empty-profile", "../build/libprice.so", "--diff", patch]
    result = profkit(*export, "--object=price.o")
    assert (result.out.count("\nDA:"), result.err) == (1, "")
    # Without the patched file among the sources, the other may as well be an old copy of it.
    assert "not as the diff shows" in profkit(*export, "--fail-under-lines=1", status=1).err


def test_which_tests_reach_a_line():
    built()
    for line, tests in {"2": "few\nmany\n", "5": "", "8": "many\n", "9-10": "few\nmany\n"}.items():
        assert cov("tests", f"--line=src/price.c:{line}").out == tests
    rows = json.loads(cov("tests", "--format=json").out)
    assert {row["line"]: len(row["tests"]) for row in rows} == ALL_LINES
    assert "no source file whose path ends in rice.c" in cov("tests", "--line=rice.c:2").err
    assert "names no lines" in cov("tests", "--line=price.c", status=1).err


def test_which_tests_a_patch_touches():
    built()
    edited = "// a\n// b\n" + PRICE.replace("10 * count", "11 * count")
    patch = shop.write("edit.diff", diff(PRICE, PRICE.replace("10 * count", "11 * count")))
    assert cov("tests", f"--diff={patch}").out == "few\n"

    # The usual order: the profiles are from before the edit, which has moved the lines.
    shop.write("src/price.c", "// a\n// b\n" + PRICE)
    built("// a\n// b\n" + PRICE)
    shop.write("src/price.c", edited.removeprefix("// a\n"))
    shop.write(patch, diff("// a\n// b\n" + PRICE, edited.removeprefix("// a\n")))
    assert cov("tests", f"--diff={patch}", "--before-diff").out == "few\n"
