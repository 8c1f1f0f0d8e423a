"""A damaged mapping gets an error that names the binary and the cause."""

from pathlib import Path

import pytest
from coverage_programs import cov, exported, handmade_object, handmade_profile, uleb

ONE_PART = uleb(1, 1)
COUNTER = 1
SPAN = uleb(1, 1, 0, 9)
DECISION, CONDITION = 5 << 3, 6 << 3


def expansion_of(part):
    return uleb(part << 3 | 4) + SPAN


def decision(*next_conditions):
    """Each condition is the numbers, from 1, of the next for true and for false."""
    entries = [uleb(COUNTER) + SPAN, uleb(DECISION, 64, len(next_conditions)) + SPAN]
    entries += [uleb(CONDITION, COUNTER, COUNTER, n + 1, *after) + SPAN for n, after in enumerate(next_conditions)]
    return ONE_PART + uleb(0, len(entries)) + b"".join(entries)


def nested_macros(depth):
    parts = [uleb(1) + expansion_of(n + 1) for n in range(depth)] + [uleb(1, COUNTER) + SPAN]
    return uleb(depth + 1, *[1] * (depth + 1), 0) + b"".join(parts)


DAMAGE = {
    "a function has no file": uleb(0, 0),
    "a function's file has no path": uleb(1, 9, 0, 0),
    "a count is defined by itself": ONE_PART + uleb(1, 2, COUNTER, 1, 2) + SPAN,
    "a count refers to a missing expression": ONE_PART + uleb(0, 1, 7 << 2 | 3) + SPAN,
    "a region is of an unknown kind": ONE_PART + uleb(0, 1, 9 << 3) + SPAN,
    "a region ends before it starts": ONE_PART + uleb(0, 1, COUNTER, 1, 9, 0, 2),
    "goes past line 16,777,216": ONE_PART + uleb(0, 1, COUNTER, 1, 1, 2**31, 1),
    "an expansion has no text of its own": ONE_PART + uleb(0, 1) + expansion_of(3),
    "a macro expands itself": ONE_PART + uleb(0, 1) + expansion_of(0),
    "nested more than 256 deep": nested_macros(257),
    "conditions of an MC/DC decision do not fit": decision((2, 0), (1, 0)),
    "a region": ONE_PART + uleb(0, 1, COUNTER, 1),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_function(cause):
    result = cov("export", handmade_object({"f": DAMAGE[cause]}), handmade_profile({"f": [1]}), status=1)
    assert result.err.startswith("error: object.o: ")
    assert cause in result.err
    assert result.out == ""


def test_an_unknown_version():
    result = cov("report", handmade_object({"f": nested_macros(1)}, version=8), "-empty-profile", status=1)
    assert "object.o: " in result.err
    assert "needs a newer profkit" in result.err


def test_what_is_just_inside_the_limits_is_read():
    n_sums = 100_000
    sums = uleb(n_sums, COUNTER, COUNTER) + b"".join(uleb(n << 2 | 3, COUNTER) for n in range(n_sums - 1))
    functions = {"deep": nested_macros(256), "long": ONE_PART + sums + uleb(1, n_sums - 1 << 2 | 3) + SPAN}
    inputs = [handmade_object(functions), handmade_profile({"deep": [7], "long": [1]})]
    assert [function["count"] for function in exported(*inputs)["functions"]] == [7, n_sums + 1]
    Path("a.c").write_text("a macro\n")
    assert cov("show", *inputs, "-show-expansions", "-name=deep").out.count("a macro") == 257


def test_a_source_that_is_no_file_is_left_out_with_a_warning():
    Path("a.c").symlink_to("/dev/zero")
    result = cov("show", handmade_object({"f": nested_macros(0)}), "-empty-profile")
    assert result.out == ""
    assert "a.c: not a regular file" in result.err
