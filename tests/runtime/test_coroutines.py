"""Coverage of a function that is suspended at a fork."""

import pytest
from runtime.helpers import FRONT_END, PROGRAMS, build, line_counts, marked_lines, play

LINES = (PROGRAMS / "coroutines.c").read_text().splitlines()
NAMES = ["out/%m", "out/plain"]


def counts_after(script, name, level="-O0"):
    program = build("coroutines.c", (*FRONT_END, level))
    play(program, script, name)
    counts = line_counts(program)
    assert max(counts.values()) < 2**32
    marks = ("finished", "ran", "never")
    return [[counts[i] for i, line in enumerate(LINES, 1) if line.endswith(f"// {mark}")] for mark in marks]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("steps", ["(r)r", "(r]r", "(r)(r)(r)", "(r)(r)r", "((r)r)r", "((r))(r)", "(wrw)wr", "d(r)r"])
def test_each_process_that_resumes_it_counts(steps, name, level):
    _, ran, never = counts_after(f"{steps} once", name, level)
    assert (ran, never) == ([0, 0, steps.count("r")], [0, 0, 0])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("steps", ["r", "(r)", "()()r", "dr", "ddr", "((r))", "(rw)", "(r())"])
def test_finished_work_counts_once_if_one_process_resumes_it(steps, name):
    assert counts_after(f"{steps} once", name) == [[1], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("steps", ["(rr)r", "r(rwr)rwr", "(r)r(r)r", "(r(r)r)(r)r"])
def test_a_callee_that_is_resumed_and_also_called_again_does_not_wrap(steps, name):
    _, ran, _ = counts_after(steps, name)
    assert min(ran[:2]) >= steps.count("r")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_coroutine_without_a_stack(level):
    program = build("coroutines.cpp", (*FRONT_END, level, "-std=c++20"), link=("-lstdc++",))
    play(program)
    counts, expected = line_counts(program), marked_lines("coroutines.cpp", "resumed")
    assert {line: counts[line] for line in expected} == expected
