"""The inputs of the llvm-profdata benchmarks. Each workload is made on first use, and then kept."""

import sys
from pathlib import Path

from harness import WORK

from workloads import googletest, instrumented, plain_c, sampled

MAKERS = googletest.WORKLOADS | instrumented.WORKLOADS | plain_c.WORKLOADS | sampled.WORKLOADS


def workload(name: str) -> tuple[Path, list[str]]:
    """The directory of a workload, and the llvm-profdata arguments to run there."""
    directory = WORK / name
    arguments = directory / "args"
    if not arguments.exists():
        print(f"making the inputs of {name}", file=sys.stderr)
        directory.mkdir(parents=True, exist_ok=True)
        arguments.write_text(MAKERS[name](directory) + "\n")
    return directory, arguments.read_text().split()
