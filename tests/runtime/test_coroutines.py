"""Coverage of a function that is suspended at a fork."""

from pathlib import Path

import pytest
from runtime.helpers import ARCHIVE, FRONT_END, PROGRAMS, build, check_marks, line_counts, play, read
from support import run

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
    check_marks(program, "coroutines.cpp", "resumed")


def test_a_loop_that_has_a_callees_entries_in_a_register_is_no_coroutine():
    Path("loop.c").write_text("""#include <signal.h>
        #include <sys/wait.h>
        #include <unistd.h>
        volatile long sink; int found;
        void set_up(void) { sink++; }
        static inline int test(unsigned long x) { if (x % 1000003) return 0; found++; return 1; }
        __attribute__((noinline)) long search(unsigned long n) {
            long sum = 0;
            for (unsigned long i = 0; i < n; i++) sum += test(i * i);
            return sum;
        }
        int main(void) {
            set_up();
            sink = search(10 + sink);
            signal(SIGALRM, (void (*)(int))_exit);
            for (int i = 0; i < 3; i++) if (fork()) wait(0); else ualarm(20000, 0), sink = search(-2ul - sink);
        }""")
    run("clang-22", *FRONT_END, "-O2", "loop.c", ARCHIVE)
    play("./a.out")
    assert read().count("set_up") == 1


def test_a_finished_function_without_branches_counts_once():
    Path("more.c").write_text("__attribute__((constructor)) void set_up(void) {}")
    play(build("coroutines.c", FRONT_END, link=(Path("more.c").resolve(),)), "(r)(r)r once")
    assert read().count("set_up") == 1
