"""What the benchmarks share: workloads, measurement and tables."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PROFKIT = BUILD / "profkit"
PROFDATA = "llvm-profdata-22"
WORK = Path(os.environ.get("PROFKIT_BENCH_DIR", ROOT / "build-bench"))

Command = Sequence[str | Path]
Row = dict[str, str]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Suite:
    """One table. Each bench/*_bench.py defines SUITE; `measure` gives a workload's row, as heading to text."""

    title: str
    workloads: Sequence[str]
    measure: Callable[[str], Row]


def scratch(name: str) -> Path:
    """A directory for a benchmark's own files, kept from run to run."""
    directory = WORK / "scratch" / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def compile_tool(source: Path, *flags: str) -> Path:
    program = scratch("tools") / source.stem
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        subprocess.run(["gcc", "-O3", *flags, source, "-o", program], check=True)
    return program


def run_once(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Cost:
    """Measures a command, which must succeed. Its standard output is dropped."""
    result = scratch("tools") / f"cost-{os.getpid()}"
    program = shutil.which(command[0]) or command[0]
    subprocess.run(
        [compile_tool(ROOT / "bench" / "measure.c"), result, program, *command[1:]],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    cpu, wall, kilobytes = map(float, result.read_text().split())
    result.unlink()
    return Cost(cpu, wall, kilobytes / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.wall_seconds for cost in costs),
        statistics.median(cost.peak_megabytes for cost in costs),
    )


def measure_in_turns(
    commands: Sequence[Command],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    seconds: float = 2.0,
    new_files: Sequence[Path] = (),
) -> list[Cost]:
    """The medians of as many rounds as fit in `seconds` a command, at least one and at most 200.

    Taking turns puts the machine's slow spells on all the commands alike. `new_files` are removed before each round.
    """
    rounds: list[list[Cost]] = []
    deadline = time.monotonic() + seconds * len(commands)
    while not rounds or (time.monotonic() < deadline and len(rounds) < 200):
        for file in new_files:
            file.unlink(missing_ok=True)
        rounds.append([run_once(command, cwd, env) for command in commands])
    return [median(costs) for costs in zip(*rounds, strict=True)]


def measure(
    command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None, seconds: float = 2.0
) -> Cost:
    return measure_in_turns([command], cwd, env, seconds)[0]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def comparison(ours: Cost, peer: Cost, goal: float | None) -> Row:
    """The usual columns: how many times less CPU and wall time profkit takes, and its share of the peer's memory."""
    return {
        "LLVM CPU": milliseconds(peer.cpu_seconds),
        "profkit CPU": milliseconds(ours.cpu_seconds),
        "CPU ratio": f"{peer.cpu_seconds / ours.cpu_seconds:.1f}x",
        "goal": f"{goal:g}x" if goal else "",
        "wall ratio": f"{peer.wall_seconds / ours.wall_seconds:.1f}x",
        "memory": f"{ours.peak_megabytes:.0f} MB, {ours.peak_megabytes / peer.peak_megabytes:.0%}",
    }


def thread_gain(one_thread: Cost, two_threads: Cost) -> Row:
    """The columns for a second thread, on an idle machine.

    With two threads, both run for the CPU time less the wall time, and one runs alone for the rest of the wall time.
    The serial share is the part of the CPU time that is spent alone. It includes starting the process.
    """
    alone = 2 * two_threads.wall_seconds - two_threads.cpu_seconds
    return {
        "-j 2: speed-up": f"{one_thread.wall_seconds / two_threads.wall_seconds:.2f}x",
        "serial share": f"{min(alone / two_threads.cpu_seconds, 1):.0%}",
    }


def require(condition: bool, problem: str) -> None:
    """A fast wrong answer is no result."""
    if not condition:
        sys.exit(f"bench: {problem}")


def print_table(title: str, rows: Mapping[str, Row]) -> None:
    """As Markdown, ready for docs/performance.md."""
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    lines = [["workload", *headings]] + [[name, *(row.get(h, "") for h in headings)] for name, row in rows.items()]
    widths = [max(len(line[column]) for line in lines) for column in range(len(lines[0]))]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n{title}\n")
    for first, *rest in lines:
        cells = [first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))]
        print("| " + " | ".join(cells) + " |", flush=True)
