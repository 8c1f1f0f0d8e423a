"""The same comparison on recordings of programs that really ran."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from gen.workshop import ALL_CONTEXTS, gen, profgen, without_phantoms, without_was_inlined
from support import BUILD, ROOT, run

from gen import walker

ROUNDS = {"c": 1_000_000, "c-probes": 1_000_000, "c++": 100_000, "c++-probes": 100_000, "rust": 200_000}


def record(workshop, build, *flags):
    """Returns the flags that name the binary and the recording."""
    binary = workshop.binary(build)
    run(BUILD / "profkit", "record", "--method=software", *flags, "-o", "recording", binary, ROUNDS[build])
    return f"--binary={binary}", "--perfdata=recording"


def as_text():
    run(sys.executable, ROOT / "bench" / "perf_text.py", "recording", "script")
    return "--perfscript=script"


def hide_main(binary):
    """rustc's `main` has no debug information, and llvm-profgen would drop every sample under it."""
    text = Path("script").read_text()
    bias = int(re.search(r"\[(0x\w+).* r-xp .*/rust\n", text)[1], 16) - walker.code_segment(binary)[1]
    instructions, functions = walker.disassemble(binary)
    for address, instruction in instructions.items():
        if instruction.function == functions["main"]:
            text = text.replace(f"\t{address + bias:16x}\n", "")
    Path("script").write_text(text)


@pytest.mark.parametrize("build", ROUNDS)
def test_without_contexts(workshop, build):
    flags = record(workshop, build)
    assert without_phantoms(gen(*flags).out) == without_phantoms(profgen(*flags)) != ""


@pytest.mark.parametrize("build", ROUNDS)
def test_with_contexts(workshop, build):
    binary, recording = record(workshop, build, "-g")
    script = as_text()
    if build == "rust":
        hide_main(workshop.binary(build))
    contexts = gen(binary, recording, *ALL_CONTEXTS).out
    assert " @ " in contexts
    assert without_was_inlined(contexts) == without_was_inlined(profgen(binary, script, *ALL_CONTEXTS))
    if "probes" in build:
        assert gen(binary, recording).out == profgen(binary, script)


@pytest.mark.parametrize(("build", "rounds"), [("rust", ROUNDS["rust"]), ("c-static", 2 * ROUNDS["c"])])
def test_a_caller_without_debug_information_loses_no_counts(workshop, build, rounds):
    binary = workshop.binary(build)
    run(BUILD / "profkit", "record", "--method=software", "-g", "-o", "recording", binary, rounds)
    flags = [f"--binary={binary}", "--perfdata=recording"]
    totals = re.findall(r"(?m)^(\S+):(\d+):\d+$", gen(*flags, "--ignore-stack-samples").out)
    hottest = max(totals, key=lambda function: int(function[1]))[0]
    assert re.search(rf"(?m)^\[(.* @ )?{re.escape(hottest)}\]:[1-9]", gen(*flags, *ALL_CONTEXTS).out)
    assert re.search(rf"(?m)^( +[\d.]+: )?{re.escape(hottest)}:[1-9]", gen(*flags).out)


def test_a_stripped_binary_is_told_to_lack_debug_information(workshop):
    _, recording = record(workshop, "c")
    run("llvm-objcopy-22", "--strip-all", workshop.binary("c"), "stripped")
    assert re.search(r"error: stripped: .*debug information", gen("--binary=stripped", recording, status=1).err)


def test_a_cut_recording_gives_the_samples_before_the_cut(workshop):
    flags = record(workshop, "c")
    whole = Path("recording").read_bytes()
    as_text()
    samples = Path("script").read_text().splitlines(keepends=True)
    Path("recording").write_bytes(whole[: len(whole) * 3 // 4 + 1])
    result = gen(*flags)
    assert "warning: recording: offset 0x" in result.err
    assert "truncated" in result.err
    n_samples = int(re.search(r"(?m)^([\d,]+) samples", result.err)[1].replace(",", ""))
    last = [i for i, line in enumerate(samples) if "MMAP" not in line][n_samples - 1]
    Path("script").write_text("".join(samples[: last + 1]))
    assert result.out == profgen(flags[0], "--perfscript=script")


def test_a_renamed_binary_is_known_by_its_build_id(workshop):
    binary, recording = record(workshop, "c")
    shutil.copy(workshop.binary("c"), "renamed")
    assert gen("--binary=renamed", recording).out == gen(binary, recording).out
    shutil.copy(workshop.binary("c-probes"), "c")
    assert "build id" in gen("--binary=c", recording, status=1).err


def test_processes_at_different_addresses(workshop):
    binary = workshop.binary("c")
    command = f"{binary} {ROUNDS['c']} & echo $! >first; {binary} {ROUNDS['c']} & echo $! >second; wait"
    run(BUILD / "profkit", "record", "--method=software", "-o", "recording", "sh", "-c", command)
    flags = [f"--binary={binary}", "--perfdata=recording"]
    for name in ("first", "second"):
        result = gen(*flags, "--skip-symbolization", f"--pid={Path(name).read_text().strip()}")
        assert "of other processes" in result.err
        Path(f"{name}.counts").write_text(result.out)
    assert gen(*flags).out == gen(flags[0], "--up=first.counts", "--up=second.counts").out


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_the_directory_of_perf_record_with_threads(workshop, flags):
    binary = workshop.binary("c")
    command = f"{binary} {ROUNDS['c']} & {binary} {ROUNDS['c']}; wait"
    perf = ["perf", "record", "--threads", "-N", *flags, "-e", "cpu-clock:u", "-o", "recording", "sh", "-c", command]
    if run(*perf, status=None).returncode:
        pytest.skip("perf cannot record here")
    Path("script").write_text(run("perf", "script", "--show-mmap-events", "-F", "pid,ip", "-i", "recording").out)
    ours, through_perf = (gen(f"--binary={binary}", flag) for flag in ("--perfdata=recording", "--perfscript=script"))
    assert (ours.out, ours.err) == (through_perf.out, through_perf.err)
