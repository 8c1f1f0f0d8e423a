"""How a merge grows with ten times the inputs, when few descriptors are allowed, and from a cold page cache."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness import (
    PROFKIT,
    Command,
    Cost,
    Row,
    Suite,
    measure_in_turns,
    median,
    milliseconds,
    require,
    run_once,
    scratch,
)
from instr_workloads import floor_command, inputs_of, write_list
from workloads import workload

MAX_DESCRIPTORS = 12
COLD_ROUNDS = 3
WORKLOADS = {"scaling-small": "small-files", "scaling-large": "test-suite"}


def evict(directory: Path, inputs: Sequence[str]) -> None:
    """Drops the files' contents from the page cache. Their inodes stay, as dropping those takes root."""
    os.sync()
    for name in inputs:
        with open(directory / name, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_cold(commands: Sequence[Command], directory: Path, inputs: Sequence[str]) -> list[Cost]:
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(COLD_ROUNDS):
        for command, its_costs in zip(commands, costs, strict=True):
            evict(directory, inputs)
            its_costs.append(run_once(command, directory))
    return [median(its_costs) for its_costs in costs]


def measure_scaling(name: str) -> Row:
    directory, _ = workload(WORKLOADS[name])
    inputs = inputs_of(directory)
    tenth = inputs[: len(inputs) // 10]

    def merge(files: Sequence[str], output: str) -> Command:
        limit = ["prlimit", f"--nofile={MAX_DESCRIPTORS}"]
        return [*limit, PROFKIT, "merge", "-j", "1", "-f", write_list(name, files), "-o", scratch(name) / output]

    read_only = floor_command(name, inputs)
    cold_floor, cold = measure_cold([read_only, merge(inputs, "cold")], directory, inputs)
    [cold_few] = measure_cold([merge(tenth, "few")], directory, tenth)
    run_once(read_only, directory)
    floor, few, many = measure_in_turns([read_only, merge(tenth, "few"), merge(inputs, "warm")], directory)
    require((scratch(name) / "cold").read_bytes() == (scratch(name) / "warm").read_bytes(), f"{name}: outputs differ")
    return {
        "files": f"{len(tenth):,} / {len(inputs):,}",
        "CPU": f"{milliseconds(few.cpu_seconds)} / {milliseconds(many.cpu_seconds)}",
        "growth": f"{many.cpu_seconds / few.cpu_seconds:.1f}x",
        "memory": f"{few.peak_megabytes:.0f} MB / {many.peak_megabytes:.0f} MB",
        "over the limit": f"{many.cpu_seconds / floor.cpu_seconds:.2f}x",
        "cold: wall": f"{milliseconds(cold_few.wall_seconds)} / {milliseconds(cold.wall_seconds)}",
        "cold: growth": f"{cold.wall_seconds / cold_few.wall_seconds:.1f}x",
        "cold: over plain reading": f"{cold.wall_seconds / cold_floor.wall_seconds:.2f}x",
    }


SUITE = Suite(
    f"Ten times the inputs: profkit -j 1, with {MAX_DESCRIPTORS} descriptors", list(WORKLOADS), measure_scaling
)
