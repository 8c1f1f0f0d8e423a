"""Every kind of profile comes from a pipe, and every output goes to one, as it would with files."""

import random
from pathlib import Path

import pytest
from random_profiles import SampleProgram, temporal_profile
from support import PROFKIT, profkit, run

INSTR = {"indexed": [], "instr-text": ["--text"], "raw": None}
SAMPLE = {
    "sample-text": ["--text"],
    "binary": ["--binary"],
    "extbinary": ["--extbinary"],
    "compressed": ["--compress-all-sections"],
    "gcc": ["--gcc"],
}


@pytest.fixture(params=[*INSTR, *SAMPLE])
def kind(request):
    """Makes the file `profile`. The instrumentation text is larger than a pipe holds."""
    rng = random.Random(3)
    if request.param == "raw":
        Path("main.c").write_text("int main(void) { return 0; }")
        run("clang-22", "-fprofile-generate", "-ftemporal-profile", "main.c")
        run("./a.out", env={"LLVM_PROFILE_FILE": "profile"})
    else:
        is_sample = request.param in SAMPLE
        text = SampleProgram(rng, plain=True).profile() if is_sample else temporal_profile(rng, 2000, 2)
        Path("source").write_text(text)
        profkit("merge", *{**INSTR, **SAMPLE}[request.param], "source", "-o", "profile")
    return request.param


def shell(script, **options):
    return run("bash", "-euo", "pipefail", "-c", script, env={"P": PROFKIT}, **options)


def test_from_standard_input_and_to_standard_output(kind):
    content = Path("profile").read_bytes()
    commands = [["merge"], ["merge", "--text"], ["show", "--all-functions"], *([["order"]] if kind in INSTR else [])]
    for command in commands:
        profkit(*command, "profile", "-o", "expected")
        assert profkit(*command, "-", stdin=content).stdout == Path("expected").read_bytes(), command
    expected = profkit("overlap", "profile", "profile").out.splitlines()[1:]
    assert expected
    for pair in [("-", "profile"), ("profile", "-")]:
        assert profkit("overlap", *pair, stdin=content).out.splitlines()[1:] == expected


def test_from_the_shells_pipes(kind):
    twice = profkit("merge", "profile", "profile").stdout
    assert shell("$P merge <(cat profile) <(cat profile) -o >(cat) | cat").stdout == twice
    assert shell("cat profile | $P merge /dev/stdin profile -o /dev/stdout | cat").stdout == twice
    assert shell("$P merge - profile < profile").stdout == twice
    assert "overlap: 100.000%" in shell("$P overlap <(cat profile) <(cat profile)").out


@pytest.mark.parametrize("encoding", SAMPLE.values(), ids=SAMPLE)
def test_each_sample_encoding_goes_to_a_pipe(encoding):
    Path("samples").write_text("main:10:1\n 1: 10 f:3\n")
    profkit("merge", *encoding, "samples", "-o", "expected")
    assert profkit("merge", *encoding, "samples").stdout == Path("expected").read_bytes()


def test_a_named_pipe_is_read_once_so_it_needs_the_kind():
    Path("samples").write_text("main:10:1\n 1: 10\n")
    assert shell("mkfifo one; cat samples > one & $P merge --sample --text one").out == "main:10:1\n 1: 10\n"
    assert "is a sample profile" in shell("mkfifo two; cat samples > two & $P show two", status=1).err


def test_standard_input_cannot_be_both_profiles():
    assert "only one" in profkit("overlap", "-", "-", status=1).err


@pytest.mark.parametrize("command", ["merge", "merge --text", "show", "order", "overlap profile"])
def test_a_full_device_is_an_error(command):
    Path("profile").write_text("main\n1\n1\n1\n")
    assert "No space left" in shell(f"$P {command} profile > /dev/full", status=1).err


@pytest.mark.parametrize(
    ("inputs", "stdin"),
    [("- -", ":ir\n"), ("- --weighted-input=2,-", ":ir\n"), ("- -f -", ""), ("-f -", "-\n")],
)
def test_standard_input_is_read_only_once(inputs, stdin):
    result = profkit("merge", *inputs.split(), "-o", "out", stdin=stdin.encode(), status=1)
    assert "standard input is named twice" in result.err
    assert not Path("out").exists()


def test_help_that_cannot_be_written_says_why():
    assert "cannot write: No space left on device" in shell('"$P" --help >/dev/full', status=1).err
