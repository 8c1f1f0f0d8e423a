"""Merging sample profiles and looking one function up, beside llvm-profdata."""

import subprocess
from pathlib import Path

import workloads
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

GOALS = {
    "sample-text": 25,
    "sample-ext": 30,
    "sample-zlib": 20,
    "sample-md5": 25,
    "sample-cs-text": 40,
    "sample-cs-ext": 50,
    "sample-lookup": 50,
}
COPIES = "sample-copies"


def output_of(command: Command, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout


def agreement(ours: Path, theirs: Path) -> str:
    """Equal profiles may differ in bytes: in how they are compressed, and in the order of their checksums."""
    if ours.read_bytes() == theirs.read_bytes():
        return "same bytes"
    for view in (["merge", "--sample", "--text"], ["show", "--sample", "--function=none", "--detailed-summary"]):
        require(output_of([PROFDATA, *view, ours]) == output_of([PROFDATA, *view, theirs]), f"{ours} differs")
    return "same text"


def measure_merge(name: str) -> Row:
    directory, arguments = workloads.workload(name)
    arguments = arguments[: arguments.index("-o")]
    ours, threaded, theirs = (scratch(name) / f"{each}.prof" for each in ("profkit", "threaded", "llvm"))
    peer, threaded_peer = (measure([PROFDATA, *arguments, "-j", n, "-o", theirs], directory) for n in ("1", "2"))
    one_thread, two_threads = measure_in_turns(
        [[PROFKIT, *arguments, "-j", "1", "-o", ours], [PROFKIT, *arguments, "-j", "2", "-o", threaded]], directory
    )
    require(ours.read_bytes() == threaded.read_bytes(), f"{name}: the output depends on the number of threads")
    return {
        **comparison(one_thread, peer, GOALS[name]),
        **thread_gain(one_thread, two_threads),
        "-j 2: wall ratio": f"{threaded_peer.wall_seconds / two_threads.wall_seconds:.1f}x",
        "output": agreement(ours, theirs),
    }


def measure_lookup(name: str) -> Row:
    directory, arguments = workloads.workload(name)
    ours, theirs = [str(PROFKIT), *arguments], [PROFDATA, *arguments]
    require(output_of(ours, directory) == output_of(theirs, directory), f"{name}: the reports differ")
    return {**comparison(measure(ours, directory), measure(theirs, directory), GOALS[name]), "output": "same bytes"}


def measure_copies() -> Row:
    """Memory should follow the size of the output, which is the same for any number of copies."""
    directory, _ = workloads.workload("sample-ext")
    source, output = min(directory.glob("*.afdo")), scratch(COPIES) / "out"
    few, many = (measure([PROFKIT, "merge", *[source] * n, "-o", output], seconds=0) for n in (2, 200))
    return {"memory": f"{many.peak_megabytes:.0f} MB for 200, {few.peak_megabytes:.0f} MB for 2"}


def measure_workload(name: str) -> Row:
    if name == COPIES:
        return measure_copies()
    return measure_lookup(name) if name == "sample-lookup" else measure_merge(name)


SUITE = Suite("Sample profiles: profkit -j 1 beside llvm-profdata-22 -j 1", [*GOALS, COPIES], measure_workload)
