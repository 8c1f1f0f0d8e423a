"""`overlap` and `order`, beside llvm-profdata."""

import random
import subprocess
from pathlib import Path

import workloads
from harness import PROFDATA, PROFKIT, Row, Suite, comparison, measure, measure_in_turns, require, scratch, thread_gain

GOALS = {"overlap": 8, "sample-overlap": 3, "sample-cs-overlap": 3, "order": 8}
SAMPLE_WORKLOADS = {"sample-overlap": "sample-ext", "sample-cs-overlap": "sample-cs-ext"}
N_FEATURES, N_TRACES = 600, 100


def temporal_profile() -> str:
    """An application of about 20,000 functions. A run starts some of its features, in roughly the same order."""
    rng = random.Random(1)
    features = [
        [(f"_ZN7feature{number}8function{i}Ev", rng.choice([1, 1, 0.9, 0.5, 0.1])) for i in range(rng.randint(3, 64))]
        for number in range(N_FEATURES)
    ]
    popularity = [rng.choice([1, 0.9, 0.5, 0.2, 0.05]) for _ in features]
    lines = [":ir", ":temporal_prof_traces", str(N_TRACES), str(N_TRACES)]
    for _ in range(N_TRACES):
        started = [number for number, chance in enumerate(popularity) if rng.random() < chance]
        started.sort(key=lambda number: number * rng.lognormvariate(0, 0.3))
        calls = [name for number in started for name, chance in features[number] if rng.random() < chance]
        lines += ["1", ",".join(calls)]
    lines += [f"{name}\n1\n1\n1" for feature in features for name, _ in feature]
    return "\n".join(lines) + "\n"


def workload(name: str) -> tuple[Path, list[str]]:
    if name == "order":
        directory = scratch(name)
        if not (directory / "traces.profdata").exists():
            (directory / "traces.proftext").write_text(temporal_profile())
            subprocess.run([PROFDATA, "merge", "traces.proftext", "-o", "traces.profdata"], cwd=directory, check=True)
        return directory, ["order", "--num-test-traces=10", "traces.profdata"]
    if name in SAMPLE_WORKLOADS:
        directory, _ = workloads.workload(SAMPLE_WORKLOADS[name])
        return directory, ["overlap", "--sample", *(directory / "inputs").read_text().split()[:2]]
    return workloads.workload(name)


def measure_report(name: str) -> Row:
    directory, arguments = workload(name)
    commands: list[list[str | Path]] = [[PROFKIT, *arguments], [PROFDATA, *arguments]]
    ours, theirs = (subprocess.check_output(command, cwd=directory) for command in commands)
    require(ours == theirs, f"{name}: the reports differ")
    peer = measure([PROFDATA, *arguments], directory)
    if name == "overlap":
        return {**comparison(measure([PROFKIT, *arguments], directory), peer, GOALS[name]), "output": "same bytes"}
    one_thread, two_threads = measure_in_turns([[PROFKIT, *arguments, "-j", n] for n in "12"], directory)
    return {**comparison(one_thread, peer, GOALS[name]), "output": "same bytes", **thread_gain(one_thread, two_threads)}


SUITE = Suite("overlap and order: profkit beside llvm-profdata-22", list(GOALS), measure_report)
