"""The static build for Linux beside the build with glibc."""

import hashlib
import platform
import subprocess

from harness import PROFKIT, ROOT, Command, Row, Suite, measure_in_turns, milliseconds, require, scratch
from workloads import workload
from workloads.covered import covered_workload

STATIC = ROOT / "build-ports" / f"linux-{platform.machine()}-static" / "profkit"
JOBS = ["startup", "one-raw", "test-suite", "shards", "show-all", "sample-text", "sample-ext", "cov-lcov"]


def measure_job(name: str) -> Row:
    if not STATIC.exists():
        return {"output": f"needs ./dev package {STATIC.parent.name}"}
    job = name.removeprefix("static-")
    arguments: Command
    if job == "cov-lcov":
        folder = covered_workload("large")
        arguments = ["cov", "export", "-format=lcov", "-instr-profile=merged.profdata"]
        arguments = [*arguments, *(folder / "objects").read_text().split()]
    else:
        folder, words = workload(job)
        arguments = words[: words.index("-o")] if "-o" in words else words
    output = scratch(name) / "output"
    if arguments[0] == "merge":
        arguments = [*arguments, "-o", output]
    if arguments[0] != "show":
        arguments = [*arguments, "-j", "1"]

    digests = set()
    for program in (PROFKIT, STATIC):
        printed = subprocess.check_output([program, *arguments], cwd=folder)
        digests.add(hashlib.sha256(output.read_bytes() if arguments[0] == "merge" else printed).digest())
    require(len(digests) == 1, f"{name}: the two builds give different bytes")
    glibc, static = measure_in_turns([[PROFKIT, *arguments], [STATIC, *arguments]], folder)
    return {
        "glibc CPU": milliseconds(glibc.cpu_seconds),
        "static CPU": milliseconds(static.cpu_seconds),
        "static / glibc": f"{static.cpu_seconds / glibc.cpu_seconds:.2f}",
        "glibc memory": f"{glibc.peak_megabytes:.0f} MB",
        "static memory": f"{static.peak_megabytes:.0f} MB",
        "output": "same bytes",
    }


SUITE = Suite("The static build beside the build with glibc, -j 1", [f"static-{job}" for job in JOBS], measure_job)
