"""`profkit cov` beside llvm-cov, each with one thread."""

import hashlib
import json
import subprocess
from pathlib import Path

from harness import (
    PROFDATA,
    PROFKIT,
    Command,
    Cost,
    Row,
    Suite,
    comparison,
    measure,
    measure_in_turns,
    milliseconds,
    require,
    scratch,
    thread_gain,
)
from workloads.covered import covered_workload

# llvm-cov warns of harmless stubs in every run on `suite`, and has no flag against that.
LLVM_COV: Command = ["sh", "-c", 'exec llvm-cov-22 "$@" 2>/dev/null', "llvm-cov"]
COV: Command = [PROFKIT, "cov"]
PROFILE = "-instr-profile=merged.profdata"

# The arguments, and the goal.
JOBS = {
    "report": (["report"], 12),
    "json": (["export"], 25),
    "lcov": (["export", "-format=lcov"], 10),
    "html": (["show", "-format=html"], 15),
}
WORKLOADS = [
    *(f"cov-{workload}-{job}" for workload in ("large", "suite", "rust") for job in JOBS),
    "cov-large-20-times",
    "cov-large-raw-to-lcov",
    *(f"cov-tenfold-{job}" for job in JOBS if job != "html"),
]


def objects_of(folder: Path) -> list[str]:
    return (folder / "objects").read_text().split()


def digest(command: Command, folder: Path) -> bytes:
    return hashlib.sha256(subprocess.check_output(command, cwd=folder)).digest()


def totals(tool: Command, folder: Path) -> dict[str, dict[str, float]]:
    text = subprocess.check_output([*tool, "export", "-summary-only", PROFILE, *objects_of(folder)], cwd=folder)
    return dict(json.loads(text)["data"][0]["totals"])


def second_thread(command: Command, folder: Path) -> Row:
    """The columns for the command with `-j 2` in place of its `-j 1`. As in the merges' rows, the outputs are new."""
    at = command.index("-j") + 1
    threaded: Command = [*command[:at], "2", *command[at + 1 :]]
    pages: list[Path] = []
    if "-o" in command:
        pages = [path for path in Path(command[command.index("-o") + 1]).rglob("*") if path.is_file()]
    else:
        require(digest(command, folder) == digest(threaded, folder), "the report depends on the number of threads")
    return thread_gain(*measure_in_turns([command, threaded], folder, seconds=1, new_files=pages))


def measure_job(workload: str, job: str, arguments: list[str], goal: float | None) -> Row:
    folder = covered_workload(workload)
    ours: Command = [*COV, *arguments, PROFILE, *objects_of(folder), "-j", "1"]
    peer: Command = [*LLVM_COV, *ours[len(COV) :]]
    if job == "html":
        ours, peer = [*ours, "-o", scratch("cov-html") / "ours"], [*peer, "-o", scratch("cov-html") / "peer"]
    if job == "html" or workload == "suite":
        # With several binaries, llvm-cov lists a few functions twice: as a stub, and as compiled.
        expected, found = totals(LLVM_COV, folder), totals(COV, folder)
        require(all(found[key] == expected[key] for key in ("lines", "regions", "branches")), f"{workload}: totals")
    else:
        require(digest(ours, folder) == digest(peer, folder), f"{workload}: the {job} differs from llvm-cov's")
    peer_cost, our_cost = measure_in_turns([peer, ours], folder, seconds=4)
    is_short = workload == "rust" or job == "report"
    return {**comparison(our_cost, peer_cost, goal), **({} if is_short else second_thread(ours, folder))}


def measure_from_raw() -> Row:
    folder, merged = covered_workload("large"), scratch("cov-raw") / "merged.profdata"
    export = ["export", "-format=lcov", "-j", "1", *objects_of(folder)]
    merge: Command = [PROFDATA, "merge", "-j", "1", "-sparse", *sorted((folder / "raw").iterdir()), "-o", merged]
    peer: Command = [*LLVM_COV, *export, f"-instr-profile={merged}"]
    ours: Command = [*COV, *export, "-instr-profile=raw"]
    first = measure(merge, folder)
    require(digest(ours, folder) == digest(peer, folder), "the lcov from raw files differs from LLVM's")
    second, our_cost = measure_in_turns([peer, ours], folder)
    both = Cost(
        first.cpu_seconds + second.cpu_seconds,
        first.wall_seconds + second.wall_seconds,
        max(first.peak_megabytes, second.peak_megabytes),
    )
    return {**comparison(our_cost, both, 50), **second_thread(ours, folder)}


def measure_growth(job: str) -> Row:
    """Beside profkit on `large`, as llvm-cov would need 11 GB for the JSON."""
    folders = [covered_workload("large"), covered_workload("tenfold")]
    once, tenfold = (totals(COV, folder)["lines"] for folder in folders)
    require(all(tenfold[key] == 10 * once[key] for key in ("count", "covered")), "tenfold is not ten times large")
    small, big = (measure([*COV, *JOBS[job][0], PROFILE, *objects_of(f), "-j", "1"], f) for f in folders)
    return {
        "profkit CPU": milliseconds(big.cpu_seconds),
        "memory": f"{big.peak_megabytes:.0f} MB",
        "over large": f"{big.cpu_seconds / small.cpu_seconds:.1f}x",
    }


def measure_coverage(name: str) -> Row:
    _, workload, job = name.split("-", 2)
    if job == "20-times":
        return measure_job(workload, "report", ["report", *["-object=bin/all_tests"] * 19], 50)
    if job == "raw-to-lcov":
        return measure_from_raw()
    if workload == "tenfold":
        return measure_growth(job)
    arguments, goal = JOBS[job]
    return measure_job(workload, job, arguments, None if workload == "rust" else goal)


SUITE = Suite("Coverage: profkit cov beside llvm-cov-22, with one thread", WORKLOADS, measure_coverage)
