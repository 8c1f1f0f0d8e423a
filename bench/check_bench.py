"""`check` beside profkit's own merge of the same profile, on a generated program."""

import json
import random
import subprocess
from pathlib import Path

from harness import PROFKIT, Row, Suite, measure, milliseconds, require, scratch

GOAL = 2
N_FUNCTIONS = 5000
EDITED_EVERY = 100

# The flags, and whether some functions are edited after the profile is made.
WORKLOADS = {
    "check-instr": (["-fprofile-instr-generate"], False),
    "check-instr-stale": (["-fprofile-instr-generate"], True),
    "check-probes": (["-fpseudo-probe-for-profiling"], False),
    "check-lines": (["-gline-tables-only", "-fdebug-info-for-profiling"], False),
}


def function_name(number: int) -> str:
    return f"application_module{number // 50}_handle_request_of_kind{number}"


def build(directory: Path, flags: list[str], is_edited: bool) -> None:
    """An edit adds a branch, or renames the function."""
    lines = []
    for number in range(N_FUNCTIONS):
        edit = number % EDITED_EVERY if is_edited else None
        lines += [
            f"int {function_name(number)}{'_new' if edit == 0 else ''}(int n) {{",
            f"  if (n > {number})",
            "    n *= 3;" + (" if (n == 7) n++;" if edit == 1 else ""),
            "  return n; }",
        ]
    (directory / "app.c").write_text("\n".join([*lines, "int main(void) {}\n"]))
    subprocess.run(["clang-22", "-O0", *flags, "app.c", "-o", "app"], cwd=directory, check=True)


def samples(directory: Path, has_probes: bool) -> str:
    """Every function has samples, which is the most work for `check`."""
    rng, checksums = random.Random(1), {}
    if has_probes:
        command = ["llvm-objcopy-22", "--dump-section=.pseudo_probe_desc=descriptors", "app", "/dev/null"]
        subprocess.run(command, cwd=directory, check=True)
        data, at = (directory / "descriptors").read_bytes(), 0
        while at < len(data):  # two 64-bit hashes, then the name after its length
            end = at + 17 + data[at + 16]
            checksums[data[at + 17 : end].decode()] = int.from_bytes(data[at + 8 : at + 16], "little")
            at = end
    lines = []
    for name in map(function_name, range(N_FUNCTIONS)):
        counts = [rng.randrange(1, 10**5) for _ in range(3)]
        lines += [f"{name}:{sum(counts)}:1", *(f" {line}: {count}" for line, count in enumerate(counts, 1))]
        lines += [f" !CFGChecksum: {checksums[name]}"] if has_probes else []
    return "\n".join(lines) + "\n"


def prepare(name: str) -> Path:
    directory, (flags, is_edited) = scratch(name), WORKLOADS[name]
    if (directory / "profile").exists():
        return directory
    build(directory, flags, False)
    if "instr" in name:
        subprocess.run(["./app"], cwd=directory, env={"LLVM_PROFILE_FILE": "input"}, check=True)
    else:
        (directory / "input").write_text(samples(directory, "probes" in name))
    if is_edited:
        build(directory, flags, True)
    subprocess.run([PROFKIT, "merge", "input", "-o", "profile"], cwd=directory, check=True)
    return directory


def measure_check(name: str) -> Row:
    directory = prepare(name)
    check: list[str | Path] = [PROFKIT, "check", "profile", "--binary=app"]
    n_stale = json.loads(subprocess.check_output([*check, "--json"], cwd=directory))["n_stale"]
    expected = 2 * N_FUNCTIONS // EDITED_EVERY if WORKLOADS[name][1] else 0
    require(n_stale == expected, f"{name}: {n_stale} stale functions, not {expected}")
    merge = measure([PROFKIT, "merge", "-j", "1", "profile", "-o", "merged"], directory)
    ours = measure(check, directory)
    return {
        "merge CPU": milliseconds(merge.cpu_seconds),
        "check CPU": milliseconds(ours.cpu_seconds),
        "check / merge": f"{ours.cpu_seconds / merge.cpu_seconds:.2f}",
        "goal": f"< {GOAL}",
    }


SUITE = Suite("check: CPU time as a multiple of profkit merge -j 1", list(WORKLOADS), measure_check)
