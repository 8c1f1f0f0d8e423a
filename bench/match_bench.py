"""How much of a fresh profile's gain is left in one from an earlier release, with and without `match`.

Both releases are trained on one input, and builds of the new one are measured on another. Builds and recordings are
kept from run to run; a build that uses a profile is known by that profile's bytes.
"""

import hashlib
import json
import os
import statistics
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import PROFKIT, Row, Suite, require, run_once
from match_programs import CJSON, LUA, MD4C, MUJS, Release

RECORDED_SECONDS = 1.5
TIMED_RUNS = 15
TIMED_RUN_SECONDS = 0.06
LEAST_GAIN = 0.02  # a share of less is noise
MEASURING = threading.Lock()  # the harness measures one command at a time
LINES = ("-gline-tables-only", "-fdebug-info-for-profiling")
PROBES = ("-gline-tables-only", "-fpseudo-probe-for-profiling")
SALVAGE = {True: ("-mllvm", "-salvage-stale-profile"), False: ("-mllvm", "-salvage-stale-profile=false")}

# The flags of the training build, and those that use its profile.
KINDS = {
    "instr": (("-gline-tables-only", "-fprofile-generate"), ("-fprofile-use={}",)),
    "lines": (LINES, (*LINES, "-fprofile-sample-use={}")),
    "probes": (PROBES, (*PROBES, "-fprofile-sample-use={}")),
}


@dataclass(frozen=True)
class Pair:
    old: Release
    new: Release
    is_minor: bool = False


PAIRS = {
    "lua-patch": Pair(Release(LUA, "lua5.4/bookworm"), Release(LUA, "lua5.4/trixie")),
    "mujs-patch": Pair(Release(MUJS, "mujs/bookworm"), Release(MUJS, "mujs/trixie")),
    "cjson-patch": Pair(Release(CJSON, "cjson/bookworm"), Release(CJSON, "cjson/trixie")),
    "lua-minor": Pair(Release(LUA, "lua5.3/bookworm"), Release(LUA, "lua5.4/trixie"), is_minor=True),
    "md4c-minor": Pair(Release(MD4C, "md4c/bookworm"), Release(MD4C, "md4c/trixie"), is_minor=True),
}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def build(release: Release, flags: Sequence[str], profile: Path | None = None) -> Path:
    key = hashlib.sha256(" ".join(flags).encode() + (profile.read_bytes() if profile else b"")).hexdigest()[:12]
    program = release.directory() / f"build-{key}"
    if not program.exists():
        release.compile([flag.format(profile) for flag in flags], program)
    return program


def input_of(pair: Pair, is_training: bool) -> Path:
    path = pair.new.directory() / ("training" if is_training else "measured")
    if not path.exists():
        path.write_text(pair.new.program.make_input(pair.new.sources(), is_training))
    return path


def rounds_for(seconds: float, program: Path, given: Path) -> str:
    with MEASURING:
        return str(max(1, round(3 * seconds / run_once([program, "3", given]).cpu_seconds)))


def train(release: Release, kind: str, given: Path) -> Path:
    program, profile = build(release, KINDS[kind][0]), release.directory() / f"{kind}.profile"
    if profile.exists():
        return profile
    raw = profile.with_suffix(".raw")
    if kind == "instr":
        output_of("env", f"LLVM_PROFILE_FILE={raw}", program, "10", given)
        output_of(PROFKIT, "merge", raw, "-o", profile)
    else:
        rounds = rounds_for(RECORDED_SECONDS, program, given)
        output_of(PROFKIT, "record", "-q", "--method=software", "-o", raw, "--", program, rounds, given)
        output_of(PROFKIT, "gen", f"--binary={program}", f"--perfdata={raw}", "-o", profile)
    raw.unlink()
    return profile


def instructions(program: Path, given: Path) -> float:
    counts, stripped = program.with_suffix(".counts"), program.with_suffix(".stripped")
    if not counts.exists():
        tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--log-file=/dev/null"]
        output_of("objcopy", "--strip-debug", program, stripped)  # valgrind 3.19 gives up on clang's DWARF 5
        output_of(*tool, f"--cachegrind-out-file={counts}", stripped, "1", given)
    return float(counts.read_text().rsplit("summary:", 1)[1])


def times(programs: Mapping[str, Path], given: Path) -> dict[str, float]:
    """Relative to the plain build's. The builds take turns at short runs, as a shared machine's speed drifts."""
    rounds = rounds_for(TIMED_RUN_SECONDS, programs["plain"], given)
    distinct = set(programs.values())
    turns = [{p: run_once([p, rounds, given]).cpu_seconds for p in distinct} for _ in range(TIMED_RUNS)]
    return {name: statistics.median(t[p] / t[programs["plain"]] for t in turns) for name, p in programs.items()}


@dataclass(frozen=True)
class Builds:
    programs: Mapping[str, Path]
    predicted: tuple[float, float]  # by check, for the old profile as it is, and with salvaging
    placed: float  # by match


def build_variants(pair: Pair, kind: str) -> Builds:
    training_flags, use = KINDS[kind]
    stale, fresh = (train(release, kind, input_of(pair, True)) for release in (pair.old, pair.new))
    old_binary, binary = (build(release, training_flags) for release in (pair.old, pair.new))
    matched = stale.with_suffix(".matched")
    command: list[str | Path] = [PROFKIT, "match", stale, f"--old-binary={old_binary}", f"--binary={binary}"]
    report = json.loads(output_of(*command, "--json", "-o", matched))
    verdict = json.loads(output_of(PROFKIT, "check", stale, f"--binary={binary}", "--json"))
    programs = {"fresh": build(pair.new, use, fresh), "matched": build(pair.new, use, matched)}
    if kind == "instr":
        programs["stale"] = build(pair.new, use, stale)
    else:
        programs["stale"] = build(pair.new, [*use, *SALVAGE[False]], stale)
        programs["salvaged"] = build(pair.new, [*use, *SALVAGE[True]], stale)
    for program in programs.values():
        instructions(program, input_of(pair, False))
    return Builds(
        programs, (verdict["matched_weight_share"], verdict["usable_weight_share"]), 1 - report["dropped_share"]
    )


@cache
def builds_of(name: str) -> dict[str, Builds]:
    pair = PAIRS[name]
    for is_training in (True, False):
        input_of(pair, is_training)
    pair.old.sources()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(KINDS, pool.map(lambda kind: build_variants(pair, kind), KINDS), strict=True))


def measure(workload: str) -> Row:
    name, kind = workload.removeprefix("match-").rsplit("-", 1)
    pair, builds = PAIRS[name], builds_of(name)[kind]
    given, programs = input_of(pair, False), {"plain": build(pair.new, []), **builds.programs}
    require(len({output_of(p, "1", given) for p in programs.values()}) == 1, f"{workload}: its builds disagree")
    both = [times(programs, given), {variant: instructions(p, given) for variant, p in programs.items()}]
    gains = [{variant: costs["plain"] / cost - 1 for variant, cost in costs.items()} for costs in both]

    def share(variant: str) -> str:
        if variant not in programs:
            return ""
        return " / ".join(f"{g[variant] / g['fresh']:.0%}" if g["fresh"] > LEAST_GAIN else "-" for g in gains)

    return {
        "releases": f"{pair.old.version()} to {pair.new.version()}",
        "fresh gain": " / ".join(f"{g['fresh']:.1%}" for g in gains),
        "unmatched": share("stale"),
        "check's figure": f"{builds.predicted[0]:.0%}",
        "LLVM's salvaging": share("salvaged"),
        "check's for that": f"{builds.predicted[1]:.0%}" if kind == "probes" else "",
        "matched": share("matched"),
        "goal": "50%" if pair.is_minor else "75%" if kind == "instr" else "85%",
        "weight placed": f"{builds.placed:.0%}",
    }


SUITE = Suite(
    "match: share of a fresh profile's gain over -O2, in time / in instructions",
    [f"match-{name}-{kind}" for name in PAIRS for kind in KINDS],
    measure,
)
