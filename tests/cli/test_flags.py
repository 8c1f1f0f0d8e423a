"""Flags, help, the version and messages."""

import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import PROFKIT, profdata, profkit, run

LLVM_COMMANDS = ["merge", "show", "overlap", "order"]
# Options of the LLVM library that change what some command of llvm-profdata does. Not all are in its help.
LIBRARY_FLAGS = """color
    correlate=binary debug-file-directory=x enable-name-compression extbinary-write-vtable-type-prof
    fs-discriminator-pass=Base generate-merged-base-profiles profile-isfs profile-summary-cold-count=1
    profile-summary-contextless profile-summary-cutoff-cold=1 profile-summary-cutoff-hot=1 profile-summary-hot-count=1
    profile-symbol-list-cutoff=1 write-prev-version"""


@pytest.fixture
def profile():
    Path("profile").write_text("main\n1\n2\n10\n5\n")
    return "profile"


def link(name):
    Path(name).symlink_to(PROFKIT)
    return f"./{name}"


def commands():
    return re.findall(r"(?m)^  (\w+) ", profkit("--help").out)


@pytest.mark.parametrize("command", LLVM_COMMANDS)
def test_every_flag_and_choice_in_llvms_help_is_known(command):
    words = []
    for line in profdata(command, "--help-hidden").out.splitlines():
        if flag := re.match(r" +(--[-\w]+)(=<\w+>|=<[\d,]+>)? +- ", line):
            name = flag[1]
            words += [] if flag[2] == "=<value>" else [name + "=1" * bool(flag[2])]
        elif choice := re.match(r" +(=\w+) +- ", line):
            words.append(name + choice[1])
        elif alias := re.match(r" +(-\w) +- Alias for --(\w+)", line):
            words.append(alias[1] + "=1" * (alias[2] != "help"))
    assert len(words) >= 10
    assert profkit(command, *words, "--help").out.count("Usage:") == 1
    own_help = profkit(command, "--help-hidden").out
    assert [word for word in words if not re.search(rf" {word.split('=')[0]}\b", own_help)] == []


@pytest.mark.parametrize("command", LLVM_COMMANDS)
def test_the_flags_that_llvm_takes_after_any_command_are_taken(command):
    words = [f"--{flag}" for flag in LIBRARY_FLAGS.split()]
    profdata(command, *words, "--help")
    profkit(command, *words, "--help")


def test_a_flag_that_has_no_effect_says_so(profile):
    assert "--profile-isfs has no effect on order" in profkit("order", "--profile-isfs", profile).err
    assert "no effect on instrumentation" in profkit("overlap", "--similarity-cutoff=1", profile, profile).err
    Path("samples").write_text("main:1:1\n 1: 1\n")
    assert "no effect" in profkit("overlap", "--profile-summary-cold-count=1", "samples", "samples").err
    assert "no effect" in profkit("merge", "--zero-counter-threshold=1", profile, "-o", "out").err


def test_a_file_or_pattern_that_a_later_one_replaces_is_named(profile):
    result = profkit("merge", "--text", profile, "--function=f", "--function=main", "-o", "first", "-o", "-")
    assert "main" in result.out and result.err.count("replaces") == 1
    assert "--function takes one value, so 'main' replaces 'f'" in result.err
    assert "replaces" not in profkit("merge", "--text", profile, "--function=main", "--function=main").err


def test_a_compilers_flag_is_refused_with_the_reason(profile):
    assert "belong to the compiler" in profkit("show", "--pgo-verify-bfi", profile, status=1).err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("merge --sprase", "--sparse"),
        ("merge -j4", "-j 4"),
        ("merge --profile-isf", "--profile-isfs"),
        ("show --all", "--all-functions"),
        ("overlap --similarity=5", "--similarity-cutoff"),
        ("order --num-test-trace=1", "--num-test-traces"),
        ("mrege", "merge"),
    ],
)
def test_a_slip_gets_a_suggestion(typed, meant):
    assert f"did you mean '{meant}'?" in profkit(*typed.split(), status=1).err


def test_what_is_like_nothing_points_to_the_help():
    assert "'profkit show --help' lists the flags" in profkit("show", "--qqqqqq", status=1).err
    assert "'profkit --help' lists the commands" in profkit(status=1).err


def test_each_command_has_help_that_fits_a_screen_and_examples_that_parse():
    assert set(LLVM_COMMANDS) < set(commands())
    for command in commands():
        text = profkit(command, "--help").out
        assert text == profkit("help", command).out
        _, usage, examples, *flags = text.split("\n\n")
        assert usage.startswith(f"Usage: profkit {command} ")
        assert max(map(len, "\n".join(flags).splitlines())) <= 100
        found = re.findall(rf"(?m)^  profkit {command}\b([^|>\n]*)", examples)
        assert found or f"profkit {command}" in examples
        for example in found:
            profkit(command, "--help", *shlex.split(example, comments=True))


@pytest.mark.parametrize(
    ("name", "env", "release"),
    [("llvm-profdata", {}, 22), ("llvm-profdata-19", {}, 19), ("llvm-profdata", {"PROFKIT_LLVM_VERSION": 16}, 16)],
)
def test_under_llvms_name_the_version_reads_as_llvms(name, env, release):
    pattern = r"LLVM version (\d+)\.\d+\.\d+"
    assert re.search(pattern, profdata("--version").out)
    program = link(name)
    for arguments in [["--version"], ["-version"], ["merge", "--version"], ["show", "--version"]]:
        text = run(program, *arguments, env=env).out
        assert re.search(pattern, text.splitlines()[0])[1] == str(release)
        assert "profkit" in text


def test_under_its_own_name_the_version_is_its_own():
    assert re.fullmatch(r"profkit \d+\.\d+\.\d+\n", profkit("--version").out)


def test_a_response_file_holds_flags_and_operands(profile):
    Path("with space").write_text(Path(profile).read_text())
    Path("words").write_text(f'--function main\r\n{profile} "with space"\n')
    assert profkit("overlap", "@words").out == profdata("overlap", "@words").out != ""


def stderr_on_a_terminal(*arguments, **env):
    reader, terminal = pty.openpty()
    subprocess.run([PROFKIT, *arguments], stderr=terminal, env={"TERM": "xterm", **env}, check=False)
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_messages_are_coloured_on_a_terminal_or_when_asked():
    assert profkit("show", "absent", status=1).err.startswith("error: absent")
    assert profkit("show", "--color", "absent", status=1).err.startswith("\033[1;31merror:\033[0m absent")
    assert stderr_on_a_terminal("show", "absent").startswith("\033[")
    assert stderr_on_a_terminal("show", "absent", "--color=false").startswith("error:")
    assert stderr_on_a_terminal("show", "absent", NO_COLOR="1").startswith("error:")


@pytest.mark.parametrize("flag", ["--covered", "--profile-version", "--detailed-summary-cutoffs=500000"])
def test_show_warns_of_a_flag_for_instrumentation_given_samples(flag):
    Path("samples.txt").write_text("main:10:1\n 1: 10\n")
    command = ["show", "--sample", "--detailed-summary", flag, "samples.txt"]
    result = profkit(*command)
    assert f"{flag.split('=')[0]} has no effect on sample profiles" in result.err
    assert result.out == profdata(*command).out
