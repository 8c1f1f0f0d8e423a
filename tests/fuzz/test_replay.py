"""The fuzz targets, on their seeds and on an input for each fault that they have found."""

import re
from pathlib import Path

import pytest
from fuzz import seeds
from support import SANITIZED_BUILD, run

PROGRAM = SANITIZED_BUILD / "tests" / "fuzz" / "fuzz"
CORPUS = Path(__file__).with_name("corpus")
# Compressed data may claim 256 MiB. Nothing else in a few kilobytes has need of so much.
SMALL_HEAP = {"ASAN_OPTIONS": "exitcode=99:max_allocation_size_mb=300:hard_rss_limit_mb=2048"}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fuzz")
    seeds.make(directory)
    return directory


def replay(work, target, folder):
    inputs = sorted(folder.iterdir())
    assert inputs
    return run(PROGRAM, f"--target={target}", *inputs, cwd=work / "companions", env=SMALL_HEAP, timeout=120).err


def test_every_target_has_seeds():
    assert re.findall(r"--target=(\w+)", run(PROGRAM, status=2).out) == list(seeds.SEED_MAKERS)


@pytest.mark.parametrize("target", seeds.SEED_MAKERS)
def test_seeds_reach_the_end_of_every_step(work, target):
    """A step that always fails early, as after the renaming of a flag, would fuzz nothing."""
    steps = re.findall(r"(?m)^step (\d+) of (\d+) succeeded", replay(work, target, work / "seeds" / target))
    assert {int(number) for number, _ in steps} == set(range(int(steps[0][1])))


@pytest.mark.parametrize("target", sorted(folder.name for folder in CORPUS.glob("*")))
def test_past_faults_stay_fixed(work, target):
    replay(work, target, CORPUS / target)
