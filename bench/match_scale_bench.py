"""`match` beside the link of the same generated program, after an edit to one function in a hundred."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PROFKIT, Command, Row, Suite, measure_in_turns, milliseconds, require, scratch

N_FILES = 50
FUNCTIONS_PER_FILE = 1000
N_EDITED_FILES = 5
EDITED_EVERY = 10  # in those files
SAMPLED_EVERY = 5

WORKLOADS = {"match-scale-instr": ["-fprofile-generate"], "match-scale-lines": ["-g"]}


def name_of(file: int, number: int) -> str:
    return f"application_module{file}_handle_request_of_kind{number}"


def source_of(file: int, is_edited: bool) -> str:
    """Each function calls the one before it, and a constructor calls the last."""
    lines = []
    for number in range(FUNCTIONS_PER_FILE):
        lines += [f"int {name_of(file, number)}(int n) {{"]
        lines += ["  if (n == -7) return 0;"] if is_edited and number % EDITED_EVERY == 0 else []
        lines += [f"  if (n > {number})", "    n = n % 77;"]
        lines += [f"  return {name_of(file, number - 1)}(n + 1); }}" if number else "  return n; }"]
    lines += [f"__attribute__((constructor)) static void start(void) {{ {name_of(file, number)}(1); }}"]
    return "\n".join(lines + (["int main(void) {}"] if file == 0 else [])) + "\n"


def link(name: str, version: str, linker: str = "lld") -> Command:
    edited = "old" if version == "old" else "new"
    objects = [f"{edited if file < N_EDITED_FILES else 'old'}{file}.o" for file in range(N_FILES)]
    return ["clang-22", f"-fuse-ld={linker}", *WORKLOADS[name], *objects, "-o", f"{version}-{linker}"]


def prepare(name: str) -> Path:
    directory = scratch(name)
    if (directory / "profile").exists():
        return directory

    def compile_file(version: str, file: int) -> None:
        command = ["clang-22", "-O0", *WORKLOADS[name], "-c", "-xc", "-", "-o", f"{version}{file}.o"]
        subprocess.run(command, cwd=directory, input=source_of(file, version == "new"), text=True, check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_file, ["old"] * N_FILES + ["new"] * N_EDITED_FILES, [*range(N_FILES)] * 2))
    for version in ("old", "new"):
        subprocess.run(link(name, version), cwd=directory, check=True)
    if "instr" in name:
        subprocess.run(["./old-lld"], cwd=directory, env={"LLVM_PROFILE_FILE": "input"}, check=True)
    else:
        sampled = [name_of(f, n) for f in range(N_FILES) for n in range(0, FUNCTIONS_PER_FILE, SAMPLED_EVERY)]
        (directory / "input").write_text("".join(f"{f}:21:9\n 1: 9\n 2: 3\n 3: 9\n" for f in sampled))
    subprocess.run([PROFKIT, "merge", "input", "-o", "profile"], cwd=directory, check=True)
    return directory


def measure(name: str) -> Row:
    directory = prepare(name)
    match: Command = [PROFKIT, "match", "profile", "--old-binary=old-lld", "--binary=new-lld", "-o", "matched"]
    report = json.loads(subprocess.check_output([*match, "--json"], cwd=directory))
    n_edited = N_EDITED_FILES * FUNCTIONS_PER_FILE // EDITED_EVERY
    require((report["n_changed"], report["dropped_weight"]) == (n_edited, 0), f"{name}: not all edits were matched")
    ours, lld, bfd = measure_in_turns([match, link(name, "linked"), link(name, "linked", "bfd")], directory)
    return {
        "match CPU": milliseconds(ours.cpu_seconds),
        "lld CPU": milliseconds(lld.cpu_seconds),
        "GNU ld CPU": milliseconds(bfd.cpu_seconds),
        "match / lld": f"{ours.cpu_seconds / lld.cpu_seconds:.2f}",
        "match / GNU ld": f"{ours.cpu_seconds / bfd.cpu_seconds:.2f}",
        "goal": "< 1",
        "memory": f"{ours.peak_megabytes:.0f} MB",
    }


SUITE = Suite("match: a program of 50,000 functions, beside its link", list(WORKLOADS), measure)
