"""Merging raw profiles that hold only counters, from a generated program of 6,000 functions."""

import random
import re
import shutil
import subprocess
from pathlib import Path

from harness import PROFDATA, PROFKIT, Row, Suite, comparison, measure, require, scratch

N_FUNCTIONS = 6000
BUILD_FLAGS = {
    "debug-info": ["-g", "-fprofile-generate", "-mllvm", "-disable-vp"],
    "binary": ["-fprofile-instr-generate", "-fcoverage-mapping"],
}
# How the program is built, the flags that find it, and how many runs are merged.
WORKLOADS = {
    "correlate-dwarf": ("debug-info", ["--debug-info=program"], 200),
    "correlate-dwarf-one": ("debug-info", ["--debug-info=program"], 1),
    "correlate-binary": ("binary", ["--binary-file=program"], 200),
    "correlate-build-id": ("debug-info", ["--correlate=debug-info", "--debug-file-directory=debug"], 20),
}


def source() -> str:
    rng = random.Random(1)
    lines = ["#include <cstdlib>", "namespace service { struct Request { int id, size; };"]
    for i in range(N_FUNCTIONS):
        steps = "".join(
            f"if (r.id % {rng.randrange(2, 9)} == 0) {{ int step{n} = r.size * {n + 2}; total += step{n}; }} "
            for n in range(rng.randrange(1, 8))
        )
        lines.append(f"int handle_request_{i}(Request r) {{ int total = 0; {steps}return total; }}")
    handlers = ", ".join(f"handle_request_{i}" for i in range(N_FUNCTIONS))
    lines.append(f"int (*handlers[])(Request) = {{{handlers}}}; }}")
    lines.append(
        "int main(int, char **argv) { srand(atoi(argv[1])); "
        f"for (int i = 0; i < 2000; i++) service::handlers[rand() % {N_FUNCTIONS}]({{rand(), i}}); }}"
    )
    return "\n".join(lines)


def prepare(kind: str) -> Path:
    directory = scratch(f"correlate-{kind}")
    if (directory / "done").exists():
        return directory
    (directory / "program.cpp").write_text(source())
    flags = [*BUILD_FLAGS[kind], "-mllvm", f"-profile-correlate={kind}", "-Wl,--build-id"]
    subprocess.run(["clang++-22", *flags, "program.cpp", "-o", "program"], cwd=directory, check=True)
    for run in range(max(n_runs for _, _, n_runs in WORKLOADS.values())):
        subprocess.run(["./program", str(run)], cwd=directory, env={"LLVM_PROFILE_FILE": f"{run}.profraw"}, check=True)
    notes = subprocess.check_output(["llvm-readelf-22", "--notes", directory / "program"], text=True)
    build_id = re.findall(r"Build ID: (\w+)", notes)[0]
    folder = directory / "debug" / ".build-id" / build_id[:2]
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(directory / "program", folder / f"{build_id[2:]}.debug")
    (directory / "done").touch()
    return directory


def measure_workload(name: str) -> Row:
    kind, flags, n_runs = WORKLOADS[name]
    directory = prepare(kind)
    arguments = ["merge", "-j", "1", *flags, *(f"{run}.profraw" for run in range(n_runs))]
    peer = measure([PROFDATA, *arguments, "-o", "llvm.profdata"], directory)
    ours = measure([PROFKIT, *arguments, "--llvm-version=22", "-o", "profkit.profdata"], directory)
    same = (directory / "profkit.profdata").read_bytes() == (directory / "llvm.profdata").read_bytes()
    require(same, f"{name}: the output differs from LLVM's")
    return {"raw files": str(n_runs), **comparison(ours, peer, 3)}


SUITE = Suite("Correlation", list(WORKLOADS), measure_workload)
