"""Lists of the inputs of the instrumentation benchmarks, and the physical limit of merging them."""

from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, Command, compile_tool, scratch


def inputs_of(directory: Path) -> list[str]:
    """Relative to the directory. A workload that lists its inputs may keep them elsewhere."""
    listed = directory / "inputs"
    if listed.exists():
        return listed.read_text().splitlines()
    return sorted(file.name for file in directory.iterdir() if file.suffix in (".profraw", ".profdata"))


def write_list(name: str, inputs: Sequence[str]) -> Path:
    path = scratch(name) / f"list-{len(inputs)}"
    path.write_text("".join(f"{file}\n" for file in inputs))
    return path


def floor_command(name: str, inputs: Sequence[str]) -> Command:
    """Only reads the inputs and sums their words."""
    floor: Command = [compile_tool(ROOT / "bench" / "workloads" / "floor.c", "-march=native")]
    fits_command_line = len(inputs) <= 10_000
    return [*floor, *inputs] if fits_command_line else ["xargs", "-a", write_list(name, inputs), *floor]
