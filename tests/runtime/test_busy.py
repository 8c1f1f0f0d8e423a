"""Calls of the runtime that come between an increment's load and its store. Unoptimised code has both."""

import random

import pytest
from runtime.helpers import FRONT_END, build, files, play, read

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
