"""What each route of PGO gains on real programs, beside the same compiler's instrumented PGO.

Flags and heuristics were chosen on the tuning half alone.
"""

import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness import Row, Suite
from pgo_programs import COMPILERS, PROGRAMS
from pgo_routes import in_one_command, instructions, instrumented, plain, sampled, slowdown, times, with_gccs_counts

PREFIX = "pgo-"
# Instrumented PGO gains under 5% on stb-truetype, so it is in neither half. No route may make it slower.
HALVES = {
    "tuning-half": ["lua", "stb-image", "nlohmann-json", "roxmltree"],
    "held-out-half": ["duktape", "cpptoml", "sqlite", "json-rust"],
}
INSTRUMENTED = "instrumented"
GOALS = {
    "clang, profkit pgo": "110%",
    "clang, with layout": "130%",
    "clang, sampled": "90%",
    "rustc, sampled": "90%",
    "gcc-12, sampled": "70%",
    "gcc-16, sampled": "70%",
    "recording": "1.2x",
}


class Speedup(NamedTuple):
    in_time: float
    in_instructions: float


def compilers_of(name: str) -> list[str]:
    if PROGRAMS[name].language == "rs":
        return ["rustc"]
    if name == "sqlite":  # each of its builds takes about a minute
        return ["clang"]
    # The newest gcc comes from conda-forge, which not every machine has.
    return ["clang", "gcc-12", *(["gcc-16"] if Path(COMPILERS["gcc-16"][1]).exists() else [])]


@cache
def speedups(name: str, compiler: str) -> Mapping[str, Speedup]:
    """By route."""
    binaries = {"plain": plain(name, compiler), INSTRUMENTED: instrumented(name, compiler)}
    if compiler == "clang":
        binaries["profkit pgo"], binaries["with layout"] = in_one_command(name)
        binaries["with LTO"], binaries["with both"] = in_one_command(name, "--lto")
    elif compiler != "rustc":
        binaries["profkit pgo"] = with_gccs_counts(name, compiler)
    binaries["sampled"] = sampled(name, compiler)
    files = PROGRAMS[name].measured
    seconds = times(binaries, files)
    counts = {route: instructions(binary, files) for route, binary in binaries.items()}
    return {route: Speedup(1 / seconds[route], counts["plain"] / counts[route]) for route in list(binaries)[1:]}


@cache
def recording_cost(name: str) -> float:
    return slowdown(name, compilers_of(name)[0])


def mean_speedup(names: Sequence[str], compiler: str, route: str) -> Speedup:
    by_unit = zip(*(speedups(name, compiler)[route] for name in names), strict=True)
    return Speedup(*map(statistics.geometric_mean, by_unit))


def share(speedup: float, of: float) -> str:
    return f"{(speedup - 1) / (of - 1):.0%}" if of > 1.02 else "-"


def row_of(names: Sequence[str], with_shares: bool) -> Row:
    row = {}
    for compiler in COMPILERS:
        built = [name for name in names if compiler in compilers_of(name)]
        for route in speedups(built[0], compiler) if built else []:
            mean, peer = mean_speedup(built, compiler, route), mean_speedup(built, compiler, INSTRUMENTED)
            is_share = with_shares and route != INSTRUMENTED
            cells = map(share, mean, peer) if is_share else (f"{ratio:.3f}" for ratio in mean)
            row[f"{compiler}, {route}"] = " / ".join(cells)
    return row | {"recording": f"{statistics.geometric_mean(map(recording_cost, names)):.2f}x"}


def measure(workload: str) -> Row:
    name = workload.removeprefix(PREFIX)
    if name == "goal":
        return GOALS
    return row_of(HALVES.get(name, [name]), with_shares=name in HALVES)


SUITE = Suite(
    "PGO: speed-up over the plain build, in time / in instructions; for a half, the share of the instrumented gain",
    [PREFIX + name for name in [*PROGRAMS, *HALVES, "goal"]],
    measure,
)
