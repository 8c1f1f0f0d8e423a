"""What the makers of workloads share. A maker fills a directory, and returns the llvm-profdata arguments."""

import functools
import os
import random
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import PROFDATA, WORK

Makers = dict[str, Callable[[Path], str]]


def chance_for(label: str) -> random.Random:
    """The same label gives the same numbers on every run."""
    return random.Random(f"{label}/0")


def profdata(*arguments: str | Path) -> None:
    subprocess.run([PROFDATA, *arguments], check=True)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def common_directory() -> Path:
    """For files that several workloads use."""
    directory = WORK / "_common"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def merge_of(directory: Path, files: Sequence[Path], flags: str = "") -> str:
    (directory / "inputs").write_text("".join(os.path.relpath(file, directory) + "\n" for file in files))
    return f"merge {flags} -f inputs -o out"


@functools.cache
def real_symbols() -> list[str]:
    """The functions that LLVM's and clang's libraries export: some 80,000 names of a real C++ program."""
    folder = Path(output_of("llvm-config-22", "--libdir").strip())
    libraries = [next(folder.glob("libLLVM.so.*")), next(folder.glob("libclang-cpp.so.*"))]
    listing = output_of("nm", "--dynamic", "--defined-only", "--without-symbol-versions", *libraries)
    rows = (line.split() for line in listing.splitlines())
    return sorted({row[2] for row in rows if len(row) == 3 and row[1] in "TW"})
