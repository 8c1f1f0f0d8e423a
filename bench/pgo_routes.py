"""The ways from a program to a faster one, and what the results cost to run."""

import resource
import shlex
import statistics
import time
from collections.abc import Mapping
from pathlib import Path

from harness import PROFDATA, PROFKIT, ROOT, require, scratch
from pgo_programs import PROGRAMS, Words, build, build_commands, cached, digest, inputs, run, workshop

TRAINING_ROUNDS = "3"
RECORDED_SECONDS = 3
TIMED_SECONDS = 0.05
SLOWED_SECONDS = 0.15
N_SLOWED_TURNS = 15
N_TURNS = 21

# For the other compilers it is -g.
DEBUG_FLAGS = {"rustc": "-Cdebuginfo=1"}
USE_FLAGS = {"clang": "-fprofile-sample-use={}", "rustc": "-Zprofile-sample-use={}"}


def shell(words: Words) -> str:
    return shlex.join(map(str, words))


def wall_seconds(*command: str | Path) -> float:
    start = time.monotonic()
    run(*command)
    return time.monotonic() - start


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def lasting(seconds: float, binary: Path, files: Words) -> Words:
    """The arguments that keep the program busy for about so long."""
    return [str(max(1, round(3 * seconds / cpu_seconds(binary, "3", *files)))), *files]


def training_key(name: str, *more: object) -> str:
    return digest(*(inputs() / file for file in PROGRAMS[name].training), *more)


# ---- Instrumented PGO, with the compilers' own tools ----


def count_with_llvm(name: str, binary: Path, *earlier: Path) -> Path:
    def train(profile: Path) -> None:
        run("env", f"LLVM_PROFILE_FILE={profile}.raw", binary, TRAINING_ROUNDS, *PROGRAMS[name].training)
        run(PROFDATA, "merge", f"{profile}.raw", *earlier, "-o", profile)

    return cached("profdata", training_key(name, binary, *earlier), train)


def count_with_gcc(name: str, binary: Path) -> Path:
    def train(directory: Path) -> None:
        settings = [f"GCOV_PREFIX={directory}", "GCOV_PREFIX_STRIP=1"]
        run("env", *settings, binary, TRAINING_ROUNDS, *PROGRAMS[name].training)

    return cached("gcda", training_key(name, binary), train)


def instrumented(name: str, compiler: str) -> Path:
    if compiler.startswith("gcc"):
        profile = count_with_gcc(name, build(name, compiler, "-fprofile-generate=/counts"))
        return build(name, compiler, "-fprofile-use={}", "-Werror=missing-profile", profile=profile)
    dash = "-C" if compiler == "rustc" else "-f"
    profile = count_with_llvm(name, build(name, compiler, f"{dash}profile-generate"))
    return build(name, compiler, f"{dash}profile-use={{}}", profile=profile)


# ---- profkit's routes ----


def sources_of(*patterns: str) -> list[Path]:
    """For the keys of what profkit makes. Its binary would do too, but changes with every edit of any part."""
    return sorted(path for pattern in patterns for path in (ROOT / "src").glob(pattern))


def recipe(*options: str) -> list[str]:
    """What `profkit flags` prints for the build with a profile, with {} for that."""
    return run(PROFKIT, "flags", "--pgo=use", "--profile=/profile", *options).replace("=/profile", "={}").split()


def with_gccs_counts(name: str, compiler: str) -> Path:
    """What `profkit pgo` makes with gcc, from the training that `instrumented` has done anyway."""
    profile = count_with_gcc(name, build(name, compiler, "-fprofile-generate=/counts"))
    return build(name, compiler, *recipe("--gcc"), profile=profile)


def plain(name: str, compiler: str) -> Path:
    return build(name, compiler, DEBUG_FLAGS.get(compiler, "-g"))


def record(name: str, binary: Path, *flags: str) -> Path:
    def make(recording: Path) -> None:
        arguments = lasting(RECORDED_SECONDS, binary, PROGRAMS[name].training)
        run(PROFKIT, "record", *flags, "-o", recording, "--", binary, *arguments)

    return cached("perf.data", training_key(name, binary, flags, RECORDED_SECONDS, *sources_of("record/*")), make)


def sampled(name: str, compiler: str) -> Path:
    """From a recording of the plain build, by the manual's recipe. For LLVM, that only names the profile."""
    binary, profile = plain(name, compiler), scratch("pgo") / f"{name}-{compiler}.afdo"
    run(PROFKIT, "gen", f"--binary={binary}", f"--perfdata={record(name, binary)}", "-o", profile)
    if compiler not in USE_FLAGS:
        return build(name, compiler, *recipe("--gcc", "--method=lines"), profile=profile)
    return build(name, compiler, DEBUG_FLAGS.get(compiler, "-g"), USE_FLAGS[compiler], profile=profile)


def in_one_command(name: str, *options: str) -> tuple[Path, Path]:
    """What `profkit pgo --layout` makes with clang: before its last stage, and after it."""

    def optimise(directory: Path) -> None:
        directory.mkdir()
        (compiling,) = build_commands(name, "clang", [])
        files = [inputs() / file for file in PROGRAMS[name].training]
        training = ["./program", *lasting(RECORDED_SECONDS / 2, plain(name, "clang"), files)]
        building = f"{shell(compiling)} && {shell(['cp', 'program', directory / 'picked'])}"
        flags = [f"--build={building}", f"--train={shell(training)}", f"--output={directory / 'profile'}"]
        run(PROFKIT, "pgo", "--layout", *options, *flags, cwd=workshop(name))
        (workshop(name) / "program").replace(directory / "laid-out")

    layout = sources_of("cli/commands/pgo_bolt.c", "gen/layout/bolt.c")
    directory = cached("pgo", training_key(name, plain(name, "clang"), options, recipe(), *layout), optimise)
    return directory / "picked", directory / "laid-out"


# ---- Measuring ----


def instructions(binary: Path, files: Words) -> float:
    def count(result: Path) -> None:
        # valgrind 3.19 gives up on clang's DWARF 5, and GNU's objcopy breaks what BOLT has written.
        stripped = result.with_name("stripped")
        run("llvm-objcopy-22", "--strip-debug", binary, stripped)
        run("valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={result}", stripped, "1", *files)
        result.write_text(result.read_text().rsplit("summary:", 1)[1])

    return float(cached("instructions", digest(binary, *(inputs() / file for file in files)), count).read_text())


def times(binaries: Mapping[str, Path], files: Words) -> dict[str, float]:
    """Relative to the first. The builds take turns at short runs, as a shared machine's speed drifts."""
    first = next(iter(binaries))
    require(len({run(path, "1", *files) for path in binaries.values()}) == 1, f"the builds disagree on {files[0]}")
    arguments = lasting(TIMED_SECONDS, binaries[first], files)
    turns = [{route: cpu_seconds(path, *arguments) for route, path in binaries.items()} for _ in range(N_TURNS)]
    return {route: statistics.median(turn[route] / turn[first] for turn in turns) for route in binaries}


def slowdown(name: str, compiler: str) -> float:
    """The time on the clock of `profkit record`, start and end included, over that of the same work unrecorded.

    On a shared machine, one run can take half as long again as the next, so even the median of the turns' ratios is
    often under 1. Such noise only adds time, so the fastest run of each kind counts.
    """
    binary = plain(name, compiler)
    command: Words = [binary, *lasting(SLOWED_SECONDS, binary, PROGRAMS[name].training)]
    recorder: Words = [PROFKIT, "record", "--method=software", "-o", scratch("pgo") / "slowdown.data", "--"]
    recorded, unrecorded = [], []
    for _ in range(N_SLOWED_TURNS):
        recorded.append(wall_seconds(*recorder, *command))
        unrecorded.append(wall_seconds(*command))
    return min(recorded) / min(unrecorded)
