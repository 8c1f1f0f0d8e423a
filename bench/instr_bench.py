"""Merging and showing instrumentation profiles, beside llvm-profdata and the cost of only reading the inputs."""

import hashlib
import subprocess
from pathlib import Path

from harness import (
    PROFDATA,
    PROFKIT,
    Command,
    Row,
    Suite,
    comparison,
    measure,
    measure_in_turns,
    require,
    scratch,
    thread_gain,
)
from instr_workloads import floor_command, inputs_of
from workloads import workload

MERGE_GOALS = {
    "googletest": None,
    "googletest-binaries": None,
    "test-suite": 110,
    "multi-binary": 70,
    "rust-tests": 30,
    "pgo": 80,
    "plain-c": None,
    "one-raw": 15,
    "shards": 8,
    "two-texts": None,
    "startup": 20,
}
SHOW_GOALS = {"lookup": 15, "show-all": 12}


def output_digest(command: list[str | Path], cwd: Path | None = None) -> bytes:
    return hashlib.sha256(subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout).digest()


def agreement(ours: Path, theirs: Path) -> str:
    """The records of one name stand in the order of LLVM's hash table, so equal profiles may differ in bytes."""
    if ours.read_bytes() == theirs.read_bytes():
        return "same bytes"
    for view in (["merge", "--text"], ["show", "--detailed-summary", "--binary-ids", "--profile-version"]):
        require(
            output_digest([PROFDATA, *view, ours]) == output_digest([PROFDATA, *view, theirs]),
            f"{ours} differs from {theirs}",
        )
    return "same text"


def measure_merge(name: str) -> Row:
    directory, arguments = workload(name)
    ours, theirs = scratch(name) / "profkit.profdata", scratch(name) / "llvm.profdata"
    threaded = scratch(name) / "threaded.profdata"
    inputs = inputs_of(directory)
    read_only = floor_command(name, inputs)
    command: Command = [PROFKIT, *arguments, "--llvm-version=22"]

    measure(read_only, directory, seconds=0)  # brings the inputs into the page cache
    peer = measure([PROFDATA, *arguments, "-j", "1", "-o", theirs], directory)
    threaded_peer = measure([PROFDATA, *arguments, "-j", "2", "-o", threaded], directory, seconds=0.5)
    measure(read_only, directory, seconds=0)
    largest = max(inputs, key=lambda file: (directory / file).stat().st_size)
    flags = [flag for flag in arguments if flag == "-sparse"]
    # Replacing an output waits for the disk to free the older one, which no thread can help with.
    new_files = [scratch(name) / f"new-{n_threads}.profdata" for n_threads in (1, 2)]
    floor, one_file, one_thread, two_threads, one_to_new, two_to_new = measure_in_turns(
        [
            read_only,
            [PROFKIT, "merge", *flags, largest, "-j", "1", "-o", scratch(name) / "one.profdata"],
            [*command, "-j", "1", "-o", ours],
            [*command, "-j", "2", "-o", threaded],
            [*command, "-j", "1", "-o", new_files[0]],
            [*command, "-j", "2", "-o", new_files[1]],
        ],
        directory,
        seconds=1.5,
        new_files=new_files,
    )
    require(ours.read_bytes() == threaded.read_bytes(), f"{name}: the output depends on the number of threads")
    over_limit = (one_thread.cpu_seconds - one_file.cpu_seconds) / floor.cpu_seconds
    return {
        **comparison(one_thread, peer, MERGE_GOALS[name]),
        "limit": f"{peer.cpu_seconds / floor.cpu_seconds:.0f}x",
        "over the limit": f"{over_limit:.2f}x" if len(inputs) > 1 else "",
        **thread_gain(one_to_new, two_to_new),
        "-j 2: speed-up, replacing": f"{one_thread.wall_seconds / two_threads.wall_seconds:.2f}x",
        "-j 2: wall ratio": f"{threaded_peer.wall_seconds / two_threads.wall_seconds:.1f}x",
        "-j 2: memory": f"{two_threads.peak_megabytes / peer.peak_megabytes:.0%}",
        "output": agreement(ours, theirs),
    }


def measure_show(name: str) -> Row:
    directory, arguments = workload(name)
    same = output_digest([PROFKIT, *arguments], directory) == output_digest([PROFDATA, *arguments], directory)
    require(same, f"{name}: the reports differ")
    peer = measure([PROFDATA, *arguments], directory)
    return {**comparison(measure([PROFKIT, *arguments], directory), peer, SHOW_GOALS[name]), "output": "same bytes"}


SUITE = Suite(
    "Instrumentation profiles: profkit -j 1 beside llvm-profdata-22 -j 1",
    [*MERGE_GOALS, *SHOW_GOALS],
    lambda name: measure_merge(name) if name in MERGE_GOALS else measure_show(name),
)
