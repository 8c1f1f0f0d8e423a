"""The inputs of the instrumentation benchmarks, and the physical limit of merging them."""

from collections.abc import Sequence
from pathlib import Path

import plain_c
from harness import SHARED, Command, compile_tool, scratch, shared_workload


def workload(name: str) -> tuple[Path, list[str]]:
    """Its directory and llvm-profdata arguments."""
    return plain_c.plain_c_workload(name) if name in plain_c.WORKLOADS else shared_workload(name)


def inputs_of(directory: Path) -> list[str]:
    return sorted(file.name for file in directory.iterdir() if file.suffix in (".profraw", ".profdata"))


def write_list(name: str, inputs: Sequence[str]) -> Path:
    path = scratch(name) / f"list-{len(inputs)}"
    path.write_text("".join(f"{file}\n" for file in inputs))
    return path


def floor_command(name: str, inputs: Sequence[str]) -> Command:
    """Only reads the inputs and sums their words."""
    floor: Command = [compile_tool(SHARED / "workloads" / "src" / "floor.c", "-march=native"), "read"]
    fits_command_line = len(inputs) <= 10_000
    return [*floor, *inputs] if fits_command_line else ["xargs", "-a", write_list(name, inputs), *floor]
