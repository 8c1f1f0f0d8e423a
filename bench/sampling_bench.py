"""How much of instrumented PGO's gain `record` and `gen` give, and what recording costs.

Each program is a library that Debian ships as source, behind a small driver from bench/sampling/. It is trained on one
input and measured on another. Speed-ups are over the same compiler's -O2.
"""

import resource
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import PROFKIT, ROOT, Row, Suite, require, scratch

SOURCES = ROOT / "bench" / "sampling"
FONTS = Path("/usr/share/fonts/truetype/dejavu")
CLANG = ("clang-22", "-O2", "-g", "-fdebug-info-for-profiling")
# clang 22 repairs a profile's flow by default, which now and then leaves a hot loop cold.
NO_INFERENCE = "-fno-sample-profile-use-profi"
GCC = ("gcc", "-O2", "-g")
RECORDING_SECONDS = 10
TIMED_RUNS = 41
TIMED_RUN_SECONDS = 0.08
GOAL = "85%"

Words = Sequence[str | Path]


@dataclass(frozen=True)
class Program:
    sources: Words
    training: Words
    measured: Words


def stb(driver: str, *libraries: str) -> Words:
    defines = [f"-D{library.upper()}_IMPLEMENTATION" for library in libraries]
    return [SOURCES / driver, *defines]


PROGRAMS = {
    "duktape": Program(
        [SOURCES / "run_script.c", "/usr/share/duktape/duktape.c"], [SOURCES / "train.js"], [SOURCES / "measure.js"]
    ),
    "stb-image": Program(stb("decode_image.c", "stb_image"), ["1.png", "1.jpg"], ["2.png", "2.jpg"]),
    "stb-image-write": Program(stb("encode_image.c", "stb_image_write"), ["1.raw"], ["2.raw"]),
    "stb-truetype": Program(
        stb("draw_font.c", "stb_truetype"), [FONTS / "DejaVuSerif.ttf"], [FONTS / "DejaVuSans-Bold.ttf"]
    ),
}


def run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=scratch("sampling"), check=True, stdout=subprocess.PIPE, text=True).stdout


def wall_seconds(*command: str | Path) -> float:
    start = time.monotonic()
    run(*command)
    return time.monotonic() - start


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@cache
def make_pictures() -> None:
    run("gcc", "-O2", *stb("make_picture.c", "stb_image_write", "stb_perlin"), "-lm", "-o", "make_picture")
    for seed in "12":
        run("./make_picture", seed, f"{seed}.raw", f"{seed}.png", f"{seed}.jpg")


def build(name: str, variant: str, command: Words, keep: bool = False) -> Path:
    """With `keep`, for builds that owe nothing to profkit, one from an earlier run will do."""
    program = scratch("sampling") / f"{name}-{variant}"
    newest_source = max(source.stat().st_mtime for source in [Path(__file__), *SOURCES.iterdir()])
    if not (keep and program.exists() and program.stat().st_mtime > newest_source):
        run(*command, SOURCES / "driver.c", *PROGRAMS[name].sources, "-lm", "-o", program)
    return program


def rounds_for(seconds: float, program: Path, inputs: Words) -> str:
    return str(max(1, round(3 * seconds / cpu_seconds(program, "3", *inputs))))


def build_instrumented_pgo(name: str) -> Path:
    instrumented = build(name, "instrumented", [*CLANG, "-fprofile-generate"], keep=True)
    run("env", f"LLVM_PROFILE_FILE={name}.profraw", instrumented, "10", *PROGRAMS[name].training)
    run("llvm-profdata-22", "merge", "-o", f"{name}.profdata", f"{name}.profraw")
    return build(name, "pgo", [*CLANG, f"-fprofile-use={name}.profdata"], keep=True)


def sample(name: str, program: Path, method: str, *gen_flags: str) -> str:
    """Records at the default rate, ends the program when the time is up, and returns the profile's name."""
    training = PROGRAMS[name].training
    loop = f'while "$0" {rounds_for(0.5, program, training)} "$@"; do :; done'
    recording, profile = f"{name}.data", f"{program.name}-{method}.afdo"
    record: Words = [PROFKIT, "record", "-q", f"--method={method}", "-o", recording, "--"]
    status = subprocess.run(
        [*record, "timeout", str(RECORDING_SECONDS), "sh", "-c", loop, program, *training],
        cwd=scratch("sampling"),
        stdout=subprocess.DEVNULL,
        check=False,
    ).returncode
    require(status == 124, f"{name}: the recorded run ended with status {status}, before its time was up")
    run(PROFKIT, "gen", f"--binary={program}", f"--perfdata={recording}", "-o", profile, *gen_flags)
    (scratch("sampling") / recording).unlink()
    return profile


def slowdown(program: Path, inputs: Words) -> float:
    command: Words = [program, rounds_for(0.5, program, inputs), *inputs]
    record: Words = [PROFKIT, "record", "-q", "--method=software", "-o", "slowdown.data", "--"]
    return statistics.median(wall_seconds(*record, *command) / wall_seconds(*command) for _ in range(5))


def instructions(program: Path, inputs: Words) -> float:
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--log-file=/dev/null", "--cachegrind-out-file=counts"]
    run("objcopy", "--strip-debug", program, "stripped")  # valgrind 3.19 gives up on clang's DWARF 5
    run(*tool, "./stripped", "1", *inputs)
    return float((scratch("sampling") / "counts").read_text().rsplit("summary:", 1)[1])


def times(programs: Mapping[str, Path], inputs: Words) -> dict[str, float]:
    """Relative to clang's. The builds take turns at short runs, as a shared machine's speed drifts."""
    rounds = rounds_for(TIMED_RUN_SECONDS, programs["clang"], inputs)
    turns = [{v: cpu_seconds(path, rounds, *inputs) for v, path in programs.items()} for _ in range(TIMED_RUNS)]
    return {variant: statistics.median(turn[variant] / turn["clang"] for turn in turns) for variant in programs}


@dataclass(frozen=True)
class Result:
    slowdown: float
    in_time: Mapping[str, float]  # speed-ups, by variant
    in_instructions: Mapping[str, float]


def speedups(costs: Mapping[str, float]) -> dict[str, float]:
    return {variant: costs["gcc" if "gcc" in variant else "clang"] / cost for variant, cost in costs.items()}


@cache
def evaluate(name: str) -> Result:
    make_pictures()
    clang, gcc = build(name, "clang", CLANG, keep=True), build(name, "gcc", GCC, keep=True)
    programs = {"clang": clang, "gcc": gcc, "pgo": build_instrumented_pgo(name)}
    use_branches = f"-fprofile-sample-use={sample(name, clang, 'software')}"
    programs["branches"] = build(name, "branches", [*CLANG, use_branches, NO_INFERENCE])
    programs["inferred"] = build(name, "inferred", [*CLANG, use_branches])
    programs["timer"] = build(name, "timer", [*CLANG, f"-fprofile-sample-use={sample(name, clang, 'timer')}"])
    gcc_profile = sample(name, gcc, "software", "--format=gcc")
    programs["gcc-afdo"] = build(name, "gcc-afdo", [*GCC, f"-fauto-profile={gcc_profile}"])

    inputs = PROGRAMS[name].measured
    require(len({run(path, "1", *inputs) for path in programs.values()}) == 1, f"{name}: its builds disagree")
    return Result(
        slowdown(clang, PROGRAMS[name].training),
        speedups(times(programs, inputs)),
        speedups({variant: instructions(path, inputs) for variant, path in programs.items()}),
    )


def mean_of_all() -> Result:
    results = [evaluate(name) for name in PROGRAMS]
    variants = results[0].in_time
    return Result(
        statistics.geometric_mean(result.slowdown for result in results),
        {v: statistics.geometric_mean(result.in_time[v] for result in results) for v in variants},
        {v: statistics.geometric_mean(result.in_instructions[v] for result in results) for v in variants},
    )


def measure(workload: str) -> Row:
    is_mean = workload == "sampling-mean"
    result = mean_of_all() if is_mean else evaluate(workload)
    both = [result.in_time, result.in_instructions]

    def speedup(variant: str) -> str:
        return " / ".join(f"{ratios[variant]:.3f}" for ratios in both)

    def share(variant: str) -> str:
        return " / ".join(f"{(r[variant] - 1) / (r['pgo'] - 1):.0%}" if r["pgo"] > 1.02 else "-" for r in both)

    return {
        "instrumented PGO": speedup("pgo"),
        "branch stacks": speedup("branches"),
        "share of the gain": share("branches"),
        "goal": GOAL if is_mean else "",
        "with clang's inference": speedup("inferred"),
        "its share": share("inferred"),
        "plain samples": speedup("timer"),
        "gcc -fauto-profile": speedup("gcc-afdo"),
        "recording (goal: 2x)": f"{result.slowdown:.2f}x",
    }


SUITE = Suite("Sampling PGO: speed-up over -O2, in time / in instructions", [*PROGRAMS, "sampling-mean"], measure)
