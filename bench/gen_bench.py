"""`profkit gen` beside `llvm-profgen-22 --perfdata`, whose cost includes that of the `perf script` that it runs.

Each input is a real recording of Duktape, by `profkit record` at its default rate, that goes on until it has 200 MB.
"""

import os
import signal
import subprocess
import time
from pathlib import Path

import perf_text
from harness import PROFKIT, ROOT, Row, Suite, comparison, measure_in_turns, require, run_once, scratch, thread_gain

SOURCES = ROOT / "bench" / "sampling"
RECORDING_BYTES = 200_000_000
GOALS = {"gen-lines": 40, "gen-contexts": 30}

LINES = ["-fdebug-info-for-profiling"]
PROBES = ["-fpseudo-probe-for-profiling", "-fno-omit-frame-pointer"]
# The compiler's flags, and whether to record call stacks.
WORKLOADS = {"gen-lines": (LINES, False), "gen-contexts": (PROBES, True)}


def build(flags: list[str]) -> Path:
    program = scratch("gen") / ("duktape-probes" if flags == PROBES else "duktape")
    if not program.exists():
        sources = [SOURCES / "driver.c", SOURCES / "run_script.c", Path("/usr/share/duktape/duktape.c")]
        subprocess.run(["clang-22", "-O2", "-g", *flags, *sources, "-lm", "-o", program], check=True)
    return program


def record(name: str, program: Path, call_stacks: bool) -> Path:
    recording, unfinished = scratch("gen") / f"{name}.data", scratch("gen") / "unfinished.data"
    if recording.exists() and recording.stat().st_mtime > program.stat().st_mtime:
        return recording
    unfinished.unlink(missing_ok=True)
    flags = ["-q", "--method=software", *(["-g"] if call_stacks else [])]
    command = [
        str(PROFKIT),
        "record",
        *flags,
        "-o",
        str(unfinished),
        str(program),
        "1000000",
        str(SOURCES / "train.js"),
    ]
    with subprocess.Popen(command, start_new_session=True) as recorder:
        try:
            while not unfinished.exists() or unfinished.stat().st_size < RECORDING_BYTES:
                require(recorder.poll() is None, f"{name}: the recorder ended early")
                time.sleep(0.2)
        finally:
            os.killpg(recorder.pid, signal.SIGTERM)
    return unfinished.rename(recording)


def quietly(*command: str | Path) -> list[str | Path]:
    return ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command]


def measure_workload(name: str) -> Row:
    flags, call_stacks = WORKLOADS[name]
    program = build(flags)
    recording = record(name, program, call_stacks)
    ours, threaded, theirs, text = (scratch("gen") / f"{file}.txt" for file in ("ours", "threaded", "theirs", "script"))
    common = [f"--binary={program}", "--format=text"]
    gen = quietly(PROFKIT, "gen", "--fit-counts=0", *common, f"--perfdata={recording}")
    one_thread, two_threads = measure_in_turns([[*gen, "-j", "1", "-o", ours], [*gen, "-j", "2", "-o", threaded]])
    require(ours.read_bytes() == threaded.read_bytes(), f"{name}: the output depends on the number of threads")
    their_cost = run_once(quietly("llvm-profgen-22", *common, f"--perfdata={recording}", "-o", theirs))
    if call_stacks:
        # Through perf 6.1 the peer misreads call stacks. That only saves it work, but its result is no oracle.
        perf_text.convert(recording, text)
        run_once(quietly("llvm-profgen-22", *common, f"--perfscript={text}", "-o", theirs))
        text.unlink()
    require(ours.read_bytes() == theirs.read_bytes(), f"{name}: {ours} and {theirs} differ")
    return {
        "recording": f"{recording.stat().st_size / 1e6:.0f} MB",
        **comparison(one_thread, their_cost, GOALS[name]),
        **thread_gain(one_thread, two_threads),
    }


SUITE = Suite("Making a sample profile from a recording", list(WORKLOADS), measure_workload)
