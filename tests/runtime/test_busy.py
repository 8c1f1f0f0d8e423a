"""Calls of the runtime that come between an increment's load and its store. Unoptimised code has both."""

import random

import pytest
from runtime.helpers import FRONT_END, IR, build, files, play, read

NAMES = ["out/p", "out/%m"]


def steps(script, name, **options):
    return [int(line) for line in play(build("busy.c", FRONT_END), script, name, **options).out.split()]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("caller", ["thread", "handler"])
@pytest.mark.parametrize("actions", ["write", "out/a out/b%m", "write out/a write out/b%m"])
def test_each_step_counts_once(actions, caller, name):
    # The later runs find counts in their pools.
    total = sum(steps(f"{caller} {f'{actions} ' * 10}", name.replace("/p", f"/p{run}"))[0] for run in range(3))
    assert read().count("step") == total


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(8))
def test_random_calls_beside_a_thread(seed, name):
    choose = random.Random(seed).choice
    actions = ["write", "fork", "out/a", "out/b%m", "out/c%1m", "pause dump reset resume", "pause write reset resume"]
    script = " ".join(choose(actions) for _ in range(15))
    [total] = steps(f"thread {script} pause peek resume", name)
    assert read().count("step") == total, script


@pytest.mark.parametrize("name", NAMES)
def test_a_dump_takes_in_the_counts_of_children(name):
    for run in range(5):
        path = name.replace("out", str(run)).replace("%m", "%1m")
        before, after = steps("thread fork fork report dump", path)
        assert before <= read(*files(str(run))).count("step") <= after


@pytest.mark.parametrize("name", NAMES)
def test_a_reset_after_a_dump_brings_no_count_back(name):
    [total] = steps(f"thread {'dump reset ' * 20}", name)
    assert 0 < read().count("step") <= total


@pytest.mark.parametrize("name", ["new/p", "new/%m"])
def test_a_kill_keeps_the_counts_after_a_new_name(name):
    [total] = steps(f"thread {name} pause report kill", "out/p", status=-9)
    assert (files(), read(*files("new")).count("step")) == ([], total)


def test_a_kill_keeps_the_counts_in_a_pool_after_a_write():
    [total] = steps("thread write write pause report kill", "out/%m", status=-9)
    assert read().count("step") == total


def test_a_new_name_beside_a_thread_adds_no_file_to_a_pool():
    total = sum(steps("thread new/%m", "out/p")[0] for _ in range(3))
    assert (len(files("new")), read(*files("new")).count("step")) == (1, total)


def test_a_look_at_the_counters_after_a_write():
    totals = [steps("thread write peek", f"out/p{run}")[0] for run in range(20)]
    assert read().count("step") == pytest.approx(sum(totals), rel=0.1)


def calls(script, name):
    return int(play(build("hits.c", (*IR, "-O2")), script, name).out)


@pytest.mark.parametrize("threads", ["", "threaded"])
@pytest.mark.parametrize("n_targets", [100, 320])
@pytest.mark.parametrize("end", ["exit", "write"])
def test_a_handler_that_ends_the_program_during_a_value_hit(end, n_targets, threads):
    names = [f"out/p{run}" for run in range(10)]
    total = sum(calls(f"{n_targets} {end} {threads}", name) for name in names)
    assert total <= sum(read(*names).calls().values()) <= total + len(names)


@pytest.mark.parametrize("threads", ["", "threaded"])
def test_a_handler_that_changes_files_during_a_value_hit(threads):
    total = sum(calls(f"4 rename {threads}", "out/p") for _ in range(5))
    assert sum(read().calls().values()) == total


@pytest.mark.parametrize("threads", ["", "threaded"])
def test_a_child_that_returns_from_a_handler_into_a_value_hit(threads):
    assert [calls(f"4 fork {threads}", "out/%m") for _ in range(100)] == [0] * 100
    assert read().calls()


def at_each_instruction(handler):
    program, n_runs = build("stepped.c", (*IR, "-O2", "-mno-red-zone")), 80
    for step in range(n_runs):
        play(program, f"{step} {handler}", f"out/{step}-%m")
    return [{name: count / n_runs for name, count in site.items()} for site in read()["dispatch"].sites[0]]


def test_a_handler_that_gives_the_interrupted_function_new_targets():
    assert at_each_instruction("12") == [{"target_1": 1, "target_2": 1}, {"target_0": 201}]


def test_a_handler_that_repeats_the_interrupted_call_and_dumps():
    assert 201 <= at_each_instruction("sd")[1]["target_0"] <= 202
