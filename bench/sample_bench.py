"""Merging sample profiles and looking one function up, beside llvm-profdata."""

import subprocess
from pathlib import Path

import workloads
from harness import PROFDATA, PROFKIT, Command, Row, Suite, comparison, measure, require, scratch

GOALS = {
    "sample-text": 10,
    "sample-ext": 15,
    "sample-zlib": 5,
    "sample-md5": 15,
    "sample-cs-text": 15,
    "sample-cs-ext": 25,
    "sample-lookup": 50,
}
COPIES = "sample-copies"


def output_of(command: Command, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout


def agreement(ours: Path, theirs: Path) -> str:
    """Checksums stand in the order of LLVM's hash table, so equal profiles may differ in bytes."""
    if ours.read_bytes() == theirs.read_bytes():
        return "same bytes"
    for view in (["merge", "--sample", "--text"], ["show", "--sample", "--function=none", "--detailed-summary"]):
        require(output_of([PROFDATA, *view, ours]) == output_of([PROFDATA, *view, theirs]), f"{ours} differs")
    return "same text"


def measure_merge(name: str) -> Row:
    directory, arguments = workloads.workload(name)
    arguments = arguments[: arguments.index("-o")]
    ours, theirs = scratch(name) / "profkit.prof", scratch(name) / "llvm.prof"
    all_threads = measure([PROFKIT, *arguments, "-o", ours], directory)
    peer = measure([PROFDATA, *arguments, "-o", theirs], directory)
    one_thread = measure([PROFKIT, *arguments, "-j", "1", "-o", ours], directory)
    return {
        **comparison(all_threads, peer, GOALS[name]),
        "CPU ratio, -j 1": f"{peer.cpu_seconds / one_thread.cpu_seconds:.1f}x",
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


SUITE = Suite("Sample profiles", [*GOALS, COPIES], measure_workload)
