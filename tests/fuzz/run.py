"""Fuzzes each target for some time. `./dev fuzz` builds the program and runs this."""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fuzz import seeds
from support import ROOT

HERE = Path(__file__).resolve().parent
PROGRAM = ROOT / "build-fuzz" / "tests" / "fuzz" / "fuzz"
WORK = ROOT / "build-fuzz" / "work"
MAX_BYTES = {"elf": 8192, "objects": 24000, "names": 400, "sample": 2000}
OPTIONS = ["-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=300", "-close_fd_mask=3", "-print_final_stats=1"]
OPTIONS += ["-entropic_scale_per_exec_time=1"]
ENVIRONMENT = {"ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=8", "UBSAN_OPTIONS": "print_stacktrace=1"}


@dataclass
class Outcome:
    cpu_seconds: float = 0
    executions: int = 0
    edges: int = 0
    has_fault: bool = False


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_libfuzzer(target, seconds, outcome):
    """What it finds stays in WORK/corpus, for the next run to go on from."""
    corpus, faults, log = WORK / "corpus" / target, WORK / "faults" / target, WORK / f"{target}.log"
    for folder in (corpus, faults):
        folder.mkdir(parents=True, exist_ok=True)
    command = [PROGRAM, f"--target={target}", *OPTIONS, f"-max_len={MAX_BYTES.get(target, 3000)}"]
    command += [f"-max_total_time={seconds}", f"-dict={HERE / 'words.dict'}", f"-artifact_prefix={faults}/"]
    command += [corpus, WORK / "seeds" / target, *(HERE / "corpus").glob(target)]
    before = children_cpu_seconds()
    with log.open("wb") as file:
        status = subprocess.call(command, cwd=WORK / "companions", env=ENVIRONMENT | os.environ, stderr=file)
    text = log.read_text(errors="replace")
    outcome.cpu_seconds += children_cpu_seconds() - before
    outcome.executions += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", text)))
    outcome.edges = max([outcome.edges, *map(int, re.findall(r" cov: (\d+)", text))])
    outcome.has_fault = status != 0


def fuzz(target, cpu_seconds):
    """libFuzzer watches the clock, so on a busy machine it is started again until it has had its time."""
    outcome = Outcome()
    while outcome.cpu_seconds < cpu_seconds and not outcome.has_fault:
        run_libfuzzer(target, int(cpu_seconds - outcome.cpu_seconds) + 1, outcome)
    return outcome


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description="Fuzzes profkit's parsers.")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(seeds.SEED_MAKERS)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="processor time for each target (default 600)")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(seeds.SEED_MAKERS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    shutil.rmtree(WORK / "seeds", ignore_errors=True)
    seeds.make(WORK)
    n_faults = 0
    for target in arguments.targets or seeds.SEED_MAKERS:
        outcome = fuzz(target, arguments.seconds)
        print(f"{target}: {outcome.cpu_seconds:.0f} s, {outcome.executions:,} executions, {outcome.edges:,} edges")
        if outcome.has_fault:
            n_faults += 1
            print(f"  FAULT: the report is in {WORK / target}.log, and the input in {WORK / 'faults' / target}")
    return 1 if n_faults else 0


if __name__ == "__main__":
    sys.exit(main())
