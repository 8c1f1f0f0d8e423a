"""A real program: the raw profiles that googletest's and googlemock's own tests write, just as they wrote them.

The coverage benchmarks build and run the same programs, so the two share their files.
"""

from pathlib import Path

from workloads.common import Makers, merge_of
from workloads.covered import covered_workload


def merge_of_runs(directory: Path, program: str) -> str:
    return merge_of(directory, sorted((covered_workload(program) / "raw").iterdir()), "-sparse")


WORKLOADS: Makers = {
    "googletest": lambda directory: merge_of_runs(directory, "large"),
    "googletest-binaries": lambda directory: merge_of_runs(directory, "suite"),
}
