"""Lopsided input within the limits takes near-linear time, and gives the right counts."""

import random
from pathlib import Path

import pytest
from perf import recordings
from sample.profiles import text_of
from trust.capped import capped
from trust.inputs import as_records

from gen import walker

N_LARGE, N_SMALL = 200000, 1500  # the small size is still past that at which new entries start to wait
FLAT, NEST = (f"--convert-sample-profile-layout={layout}" for layout in ("flat", "nest"))
# What is repeated with each number, what comes before it, and the flags.
SAMPLES = {
    "repeats of a function": ("f:1:1\n 1.{n}: {n} g:1\n 2.{n}: h:1\n  1: 1\n", "", ""),
    "repeats of an inlinee": (" 1: f:1\n  1.{n}: {n}\n", "main:1:1\n", ""),
    "functions renamed to one": ("g{n}:1:1\n 1.{n}: {n}\n", "", "-r renames"),
    "inlinees renamed to one": (" 1: g{n}:1\n  1.{n}: {n}\n", "main:1:1\n", "-r renames"),
    "flattened inlinees": ("g{n}:1:1\n 1: f:1\n  1.{n}: {n}\n  2.{n}: h:1\n", "", FLAT),
    "flattened contexts": ("[g{n}:1 @ f]:1:1\n 1.{n}: {n}\n", "", FLAT),
    "nested contexts": ("[g{n}:1 @ f]:1:1\n 1.{n}: {n}\n", "", NEST),
    "cold contexts": ("[g{n}:1 @ f]:1:1\n 1.{n}: {n}\n", "", "--sample-merge-cold-context"),
}


def save_samples(name, numbers):
    repeated, start, flags = SAMPLES[name]
    Path("input").write_text(start + "".join(repeated.format(n=n) for n in numbers))
    Path("renames").write_text("".join(f"g{n} f\n" for n in numbers if "renames" in flags))
    return flags


def assert_quick(command):
    status, err = capped(command, memory_bytes=1 << 30)
    assert status == 0, (status, err[-1000:])


@pytest.mark.parametrize("name", SAMPLES)
def test_many_small_parts_of_one_function(name):
    numbers = list(range(1, N_LARGE))
    random.Random(1).shuffle(numbers)
    assert_quick(f"merge input {save_samples(name, numbers)}")


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "cold contexts"])
def test_entries_that_had_to_wait_are_added_up_and_sorted(name):
    numbers = list(range(1, N_SMALL)) * 2
    random.Random(1).shuffle(numbers)
    lines = [line.split()[:2] for line in text_of("input", *save_samples(name, numbers).split()).splitlines()]
    assert [line for line in lines if line[0].startswith("1.")] == [[f"1.{n}:", str(2 * n)] for n in range(1, N_SMALL)]


def test_many_hashes_of_one_name():
    functions = [(name, n) for name in "fg" for n in range(1, N_LARGE // 2)]
    for name in ("input", "again"):
        random.Random(name).shuffle(functions)
        Path(name).write_text("".join(f"{function}\n{n}\n1\n{n}\n" for function, n in functions))
    assert_quick("merge --text input again")
    lines = [line for line in Path("result").read_text().splitlines() if line and line[0] != "#"]
    assert lines == [str(word) for name, n in sorted(functions) for word in (name, n, 1, 2 * n)]
    assert_quick("overlap input again")
    assert "Edge profile overlap: 100.000%" in Path("result").read_text()


def test_a_program_that_patches_its_code_stays_in_one_place(inputs):
    """Each patch is reported as a mapping of its own. Here they are of single bytes, as the program is small."""
    offset, address, size = walker.code_segment("c")
    loading, *others = as_records(Path("c.script").read_text(), "c")
    patches = [recordings.mapping(1, address + n, "/bin/c", 1, 1, offset + n) for n in range(0, size, 2)]
    assert len(patches) > 1024
    Path("input").write_bytes(recordings.file_form(loading, *patches, *others))
    assert_quick("gen --binary=c --perfdata=input")


def test_text_in_which_every_process_has_the_binary_elsewhere(inputs):
    offset, address, size = walker.code_segment("c")
    main = walker.disassemble("c")[1]["main"] - address
    starts = [(n, n << 20) for n in range(2 * N_LARGE, 0, -1)]
    mapping = "PERF_RECORD_MMAP2 {}/1: [{:#x}({:#x}) @ {:#x}]: r-xp /c\n {:x}\n"
    Path("input").write_text("".join(mapping.format(n, start, size, offset, start + main) for n, start in starts))
    status, err = capped("gen --binary=c --perfscript=input")
    assert (status, err.split(" for ")[0]) == (0, "400,000 samples: 400,000 used")


def test_inlining_many_callees_of_one_context(inputs):
    contexts = "".join(f"[main:1.{n} @ g{n}]:9:1\n 1: 9\n" for n in range(N_LARGE, 0, -1))
    Path("input").write_text(f"[main]:5:1\n 0: 5\n{contexts}")
    limits = "--sample-profile-cold-inline-threshold=5 --sample-profile-inline-limit-min=1000000"
    assert_quick(f"gen --binary=c --llvm-sample-profile=input --use-context-cost-for-preinliner=0 {limits}")
