"""Functions with thousands of entries that arrive out of order. Such lists are kept in runs while they grow."""

import random

import pytest
from sample.profiles import save, text_of
from support import profdata, profkit

NEST = "--convert-sample-profile-layout=nest"


def shuffled(n):
    return random.Random(n).sample(range(n), n)


def many_callees(n):
    """Some calls leave a rest on their line, some leave another target, and some leave nothing."""
    calls = "".join(f" {i // 4}.{i % 4}: {9 + i % 3} g{i}:9{' x:1' * (i % 2)}\n" for i in range(n))
    return f"[main]:{20 * n}:1\n{calls}" + "".join(f"[main:{i // 4}.{i % 4} @ g{i}]:9:1\n 1: 9\n" for i in shuffled(n))


def many_callers(n):
    return "".join(f"[f{i}:1 @ g]:9:1\n {i // 4}.{i % 4}: 9 h:2\n" for i in shuffled(n))


def falling_hints(n):
    return "".join(f"f {i // 4}.{i % 4} nta 64\n" for i in range(n, 0, -1))


@pytest.mark.parametrize(
    ("make", "flag"), [(many_callees, NEST), (many_callers, "--convert-sample-profile-layout=flat")]
)
def test_the_result_is_llvms(make, flag):
    source = save("in.txt", make(3000))
    assert text_of(flag, source) == profdata("merge", "--sample", "--text", flag, source).out


def test_many_small_inputs_add_to_one_long_function():
    lines = [f" {i}: {i + 1}\n" for i in range(3000)]
    long = save("long.txt", "f:1:1\n" + "".join(lines[::2]))
    small = [save(f"{i}.txt", "f:1:1\n" + "".join(lines[i::300])) for i in shuffled(300)]
    assert text_of(long, *small) == "f:301:301\n" + "".join(f" {i}: {(i + 1) * (2 - i % 2)}\n" for i in range(3000))


def test_hints_in_falling_order_are_written_in_rising_order():
    written = profkit("prefetch", "--from=" + save("hints", falling_hints(3000)), "-o", "-").out
    assert [line.split(":")[0] for line in written.splitlines()[1:]] == [
        f" {i // 4}.{i % 4}".removesuffix(".0") for i in range(1, 3001)
    ]


def test_a_size_limit_is_met_when_one_function_is_most_of_the_file():
    large = "large:99:1\n" + "".join(f" {i}: 123456789\n" for i in range(20000))
    source = save("in.txt", large + "".join(f"f{i}:1:1\n" for i in range(300)))
    written = text_of(f"--output-size-limit={len(large) + 100}", source)
    assert written.startswith(large) and len(written) <= len(large) + 100
