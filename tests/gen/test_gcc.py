"""Profiles for -fauto-profile, checked with each release of gcc."""

import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from gen.workshop import PROGRAMS
from support import BUILD, PROFKIT, profkit, run

from gen import walker

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profkit"
SOURCE = PROGRAMS / "loops.c"
INPUTS = ["--binary=app", "--unsymbolized-profile=counts", "--use-offset=0"]
EACH_RELEASE = pytest.mark.parametrize("release", [12, 13, 14, 15, 16])


def gcc(release, *arguments):
    compiler = shutil.which(f"gcc-{release}") or shutil.which(CACHE / f"gcc-{release}/bin/x86_64-conda-linux-gnu-gcc")
    if not compiler:
        pytest.skip(f"gcc {release} is not installed; ./dev test installs it if there is micromamba")
    return run(compiler, "-O2", "-g", *arguments)


def instructions_of(name):
    instructions, starts = walker.disassemble(Path("app").resolve())
    return {address: it for address, it in instructions.items() if it.function == starts[name]}


def write_counts(*ranges):
    Path("counts").write_text(f"{len(ranges)}\n" + "".join(f"{a:x}-{b:x}:{n}\n" for a, b, n in ranges) + "0\n")


def all_of(name, count=100):
    return min(instructions_of(name)), max(instructions_of(name)), count


def gcov_version(path):
    magic, version = struct.unpack("<4sI", Path(path).read_bytes()[:8])
    return version if magic == b"adcg" else None


def blocks_with_profile(release, function):
    """The count and the text of each block, as gcc has them after all its passes."""
    assert gcc(release, "-fauto-profile=profile", "-fdump-tree-optimized=dump", SOURCE, "-o", "tuned").err == ""
    text = re.search(rf"(?ms)^;; Function {function}\b.*?^}}", Path("dump").read_text())[0]
    return [(int(count), body) for count, body in re.findall(r"(?s)<bb \d+> \[count: (\d+)\]:(.*?)\n\n", text)]


@EACH_RELEASE
def test_gcc_finds_the_hot_call_of_a_line(release):
    gcc(release, SOURCE, "-o", "app")
    # On a busy machine the recorder may rest for 100 ms after a sample, so the run is several times that.
    run(BUILD / "profkit", "record", "--method=software", "-F", "5000", "-o", "recording", "./app", 40_000)
    result = profkit("gen", "--binary=app", "--perfdata=recording", "-o", "profile")
    assert f"-fauto-profile of gcc {release}" in result.err
    assert gcov_version("profile") == (3 if release >= 16 else 2)
    blocks = blocks_with_profile(release, "pick")
    common, rare = (max(n for n, body in blocks if f"= {callee} (" in body) for callee in ("common", "rare"))
    assert common > 0
    assert release == 12 or common > 4 * rare


@EACH_RELEASE
def test_a_function_whose_entry_was_never_sampled_is_optimised_for_speed(release):
    gcc(release, SOURCE, "-o", "app")
    backward = [(it.target, at) for at, it in instructions_of("churn").items() if it.target and it.target < at]
    loop = [(start, end) for start, end in backward if start in instructions_of("churn")]
    write_counts((min(start for start, _ in loop), max(end for _, end in loop), 100_000))
    profkit("gen", *INPUTS, "-o", "profile")
    assert max(count for count, _ in blocks_with_profile(release, "churn")) >= 100_000
    assert not re.search(r"\tdivl?\t", run("llvm-objdump-22", "-d", "--disassemble-symbols=churn", "tuned").out)
    heads = dict(re.findall(r"(?m)^(\w+):\d+:(\d+)$", profkit("merge", "--sample", "--text", "profile").out))
    assert heads == dict.fromkeys(["churn", "start_churning", "main"] if release >= 16 else ["churn"], "1")


@EACH_RELEASE
def test_each_release_gets_the_discriminators_that_it_looks_up(release):
    gcc(release, "-O3", SOURCE, "-o", "app")
    write_counts(all_of("scale"))
    profkit("gen", "--fit-counts=0", *INPUTS, "-o", "profile")
    first_line = SOURCE.read_text().split("void scale(int n) {")[0].count("\n") + 1
    described = run("llvm-symbolizer-22", "--verbose", "-e", "app", *map(hex, instructions_of("scale"))).out
    places = re.findall(r"  Line: (\d+)\n  Column: \d+\n(?:  Discriminator: (\d+))?", described)
    expected = Counter()
    for line, discriminator in {(int(line) - first_line, int(number or 0)) for line, number in places}:
        if release >= 16:
            expected[line, discriminator & 0xFF] += 100 * max(discriminator >> 8 & 0x7F, 1)
        else:
            expected[line, discriminator if release >= 13 else 0] = 100
    text = profkit("merge", "--sample", "--text", "--function=scale", "profile").out
    lines = re.findall(r"(?m)^ (\d+)(?:\.(\d+))?: (\d+)$", text)
    assert {(int(line), int(number or 0)): int(count) for line, number, count in lines} == expected
    assert release < 16 or max(expected.values()) > 400


@pytest.mark.parametrize(
    ("flag", "version"),
    [("--format=extbinary", None), ("--llvm-version=19", None), ("--use-md5", None), ("--gcov-version=1", 1)],
)
def test_a_format_that_is_asked_for_is_written(flag, version):
    gcc(12, SOURCE, "-o", "app")
    write_counts(all_of("pick"))
    assert "-fauto-profile" not in profkit("gen", *INPUTS, flag, "-o", "profile").err
    assert gcov_version("profile") == version


def test_the_name_llvm_profgen_asks_for_its_format():
    gcc(12, SOURCE, "-o", "app")
    write_counts(all_of("pick"))
    Path("llvm-profgen").symlink_to(PROFKIT)
    run("./llvm-profgen", *INPUTS, "-o", "profile")
    assert "pick" in run("llvm-profdata-22", "show", "--sample", "profile").out


def test_the_sampled_code_decides_among_releases():
    Path("old.c").write_text("int old(int x) { return x * x; }")
    gcc(12, "-c", "old.c")
    gcc(16, SOURCE, "old.o", "-o", "app")
    for function, version in [("old", 2), ("pick", 3)]:
        write_counts(all_of(function))
        profkit("gen", *INPUTS, "-o", "profile")
        assert gcov_version("profile") == version


def test_a_program_with_code_from_clang_keeps_llvms_format():
    Path("other.c").write_text("int other(int x) { return x * x; }")
    run("clang-22", "-O2", "-g", "-c", "other.c")
    gcc(12, SOURCE, "other.o", "-o", "app")
    for function, warns in [("other", False), ("pick", True)]:
        write_counts(all_of(function))
        assert ("--format=gcc" in profkit("gen", *INPUTS, "-o", "profile").err) == warns
        assert gcov_version("profile") is None


def test_contexts_in_counted_addresses_are_added_up(workshop):
    binary, script = workshop.inputs("c-gcc", call_stacks=True)
    profkit("gen", binary, script, "--skip-symbolization", "-o", "contexts")
    profkit("gen", binary, script, "--skip-symbolization", "--ignore-stack-samples", "-o", "plain")
    assert " @ " in Path("contexts").read_text()
    for name in ("contexts", "plain"):
        profkit("gen", binary, f"--unsymbolized-profile={name}", "-o", f"{name}.gcov")
    assert Path("contexts.gcov").read_bytes() == Path("plain.gcov").read_bytes()
