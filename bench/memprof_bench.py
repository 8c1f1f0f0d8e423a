"""Heap profiles of a generated program, whose 3,000 functions allocate from about 20,000 call stacks a run."""

import filecmp
import random
import subprocess
from pathlib import Path

from harness import PROFDATA, PROFKIT, Command, Row, Suite, comparison, measure_in_turns, require, scratch, thread_gain

N_LAYERS, LAYER_WIDTH, N_RUNS = 12, 250, 8
BUILD_FLAGS = [
    *("-O1", "-g", "-fmemory-profile", "-fdebug-info-for-profiling", "-fno-omit-frame-pointer"),
    *("-mno-omit-leaf-frame-pointer", "-fno-optimize-sibling-calls", "-no-pie", "-Wl,--build-id,-z,noseparate-code"),
]
BINARY = "--profiled-binary=program"
WORKLOADS = {
    "memprof-raw": ["merge", BINARY, "0.memprofraw"],
    "memprof-runs": ["merge", BINARY, *(f"{run}.memprofraw" for run in range(N_RUNS))],
    "memprof-yaml": ["merge", "heap.yaml"],
    "memprof-show": ["show", "--memory", "heap.profdata"],
    "memprof-show-raw": ["show", "--memory", BINARY, "0.memprofraw"],
}


def source() -> str:
    """Each function calls one of three in the next layer, or allocates."""
    rng = random.Random(1)
    lines = [
        "#include <cstdlib>",
        "static inline __attribute__((always_inline)) char *make_buffer(int size) { return new char[size]; }",
    ]
    for layer in reversed(range(N_LAYERS)):
        for i in range(LAYER_WIDTH):
            lines.append(f"__attribute__((noinline)) char *stage_{layer}_{i}() {{ switch (rand() % 24 / 7) {{")
            for case in range(3 if layer + 1 < N_LAYERS else 0):
                lines.append(f"case {case}: return stage_{layer + 1}_{rng.randrange(LAYER_WIDTH)}();")
            lines.append(f"default: return make_buffer({rng.randrange(8, 512)}); }} }}")
    entries = ", ".join(f"stage_0_{i}" for i in range(LAYER_WIDTH))
    lines.append(f"char *(*entries[])() = {{{entries}}};")
    lines.append(
        "int main(int, char **argv) { srand(atoi(argv[1])); for (int i = 0; i < 30000; i++) { "
        f"volatile char *buffer = entries[i % {LAYER_WIDTH}](); buffer[0] = 1; delete[] buffer; }} }}"
    )
    return "\n".join(lines)


def prepare() -> Path:
    directory = scratch("memprof")
    if (directory / "heap.yaml").exists():
        return directory
    (directory / "program.cpp").write_text(source())
    subprocess.run(["clang++-22", *BUILD_FLAGS, "program.cpp", "-o", "program"], cwd=directory, check=True)
    for run in range(N_RUNS):
        raw = subprocess.check_output(
            ["./program", str(run)], cwd=directory, env={"MEMPROF_OPTIONS": "log_path=stdout"}
        )
        (directory / f"{run}.memprofraw").write_bytes(raw)
    subprocess.run([PROFDATA, *WORKLOADS["memprof-raw"], "-o", "heap.profdata"], cwd=directory, check=True)
    subprocess.run([PROFDATA, *WORKLOADS["memprof-show"], "-o", "heap.yaml"], cwd=directory, check=True)
    return directory


def count_allocations(path: Path) -> int:
    return subprocess.check_output([PROFDATA, "show", "--memory", path]).count(b"Callstack:")


def measure_workload(name: str) -> Row:
    directory = prepare()
    ours, theirs = directory / "profkit.out", directory / "llvm.out"
    arguments: Command = WORKLOADS[name]
    # llvm-profdata keeps every input only if each has a thread of its own.
    peer_threads = ["-j", str(N_RUNS)] if name == "memprof-runs" else []
    [peer] = measure_in_turns([[PROFDATA, *arguments, *peer_threads, "-o", theirs]], directory, new_files=[theirs])
    threaded = directory / "threaded.out"
    commands: list[Command] = [[PROFKIT, *arguments, "-j", n, "-o", out] for n, out in (("1", ours), ("2", threaded))]
    cost, two_threads = measure_in_turns(
        commands, directory, {"PROFKIT_LLVM_VERSION": "22"}, seconds=1.5, new_files=[ours, threaded]
    )
    require(filecmp.cmp(ours, threaded, shallow=False), f"{name}: the output depends on the number of threads")
    if name == "memprof-runs":  # llvm-profdata loses the later runs' calls
        require(count_allocations(ours) == count_allocations(theirs), f"{name}: the allocations differ from LLVM's")
    else:
        require(filecmp.cmp(ours, theirs, shallow=False), f"{name}: the output differs from LLVM's")
    return {**comparison(cost, peer, 3), **thread_gain(cost, two_threads)}


SUITE = Suite("MemProf heap profiles", list(WORKLOADS), measure_workload)
