"""Real runs of the programs in subject/, from which the large instrumentation workloads are derived.

Building them takes a few minutes, once. The C++ program is template-heavy and mostly not optimised, so it has about
two counters for each function, and names of about 140 bytes.
"""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import WORK

from workloads.common import output_of

SEEDS = WORK / "_seeds"
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]
# Each of these programs links the parts that its digits name, so they share code as a project's tests do.
OVERLAPPING_PROGRAMS = ["0", "1", "2", "3", "01", "20", "03", "12", "31", "23"]


def run(*command: str | Path) -> None:
    # The names of local functions include the source's path, so that must not depend on the checkout's.
    subprocess.run(command, cwd=SEEDS, check=True)


def source_of(part: int) -> list[str]:
    return ["subject_records.cpp", f"-DPART={part}", "-DN_TYPES=16"] if part else ["subject_libraries.cpp"]


def compile_objects() -> None:
    objects = {
        "covm.o": ["-O0", *COVERAGE, "subject_main.cpp"],
        # Value nodes come from one pool for the whole program; this makes it large enough.
        "irm.o": ["-O1", "-fprofile-generate", "-mllvm", "-vp-counters-per-site=20000", "subject_main.cpp"],
    }
    for part in range(4):
        objects[f"cov{part}.o"] = ["-O0", *COVERAGE, "-mllvm", "-system-headers-coverage", *source_of(part)]
        objects[f"ir{part}.o"] = ["-O1" if part < 2 else "-O0", "-fprofile-generate", *source_of(part)]
    compiler = ["clang++-22", "-std=c++17", "-w", "-c", "-I", output_of("llvm-config-22", "--includedir").strip()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: run(*compiler, *objects[name], "-o", name), objects))


def link(program: str, *arguments: str) -> None:
    libraries = [*output_of("llvm-config-22", "--ldflags").split(), "-lLLVM"]
    run("clang++-22", "-fuse-ld=lld-22", "-Wl,--build-id", *arguments, *libraries, "-o", program)


def record_runs(program: str, n_runs: int, percent_of_cases: int, size: int) -> None:
    for index in range(1, n_runs + 1):
        environment = {**os.environ, "LLVM_PROFILE_FILE": str(SEEDS / f"{program}-{index:02}.profraw")}
        command = [str(SEEDS / program), f"1{index:02}", str(percent_of_cases), str(size)]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


def make_seeds() -> None:
    shutil.copytree(Path(__file__).parent / "subject", SEEDS, dirs_exist_ok=True)
    compile_objects()
    link("cov", *COVERAGE, "covm.o", "cov0.o", "cov1.o", "cov2.o")
    record_runs("cov", 48, 4, 200)
    link("ir", "-fprofile-generate", "irm.o", "ir0.o", "ir1.o", "ir2.o", "ir3.o")
    record_runs("ir", 16, 70, 3000)
    for parts in OVERLAPPING_PROGRAMS:
        link(f"multi{parts}", *COVERAGE, "covm.o", *(f"cov{part}.o" for part in parts))
        record_runs(f"multi{parts}", 4, 30, 200)
    run("rustc", "--edition", "2021", "-Cinstrument-coverage", "subject.rs", "-o", "rust")
    record_runs("rust", 16, 4, 200)
    (SEEDS / "tiny.c").write_text("int main(int argc, char **argv) { return argc > 9; }\n")
    run("clang-22", *COVERAGE, "tiny.c", "-o", "tiny")
    record_runs("tiny", 1, 0, 0)


def seed_runs(prefix: str) -> list[list[Path]]:
    """For each program whose name starts with the prefix, the raw profiles of its runs."""
    finished = SEEDS / "finished"
    if not finished.exists():
        make_seeds()
        finished.touch()
    by_program: dict[str, list[Path]] = {}
    for path in sorted(SEEDS.glob(f"{prefix}*.profraw")):
        by_program.setdefault(path.name.split("-")[0], []).append(path)
    return list(by_program.values())
