"""The command lines of cases.txt give what llvm-profdata-22 gives. Every input was made for this project."""

import re
import shlex
import tempfile
from pathlib import Path

import pytest
from support import profdata, profkit

HERE = Path(__file__).parent
INPUTS = HERE / "inputs"
CASES = [line for line in (HERE / "cases.txt").read_text().splitlines() if line and not line.startswith("#")]
DERIVED_INPUT = re.compile(r"%(\d*)\{([^{}]*)\}")
INDEXED_MAGIC = b"\xfflprofi\x81"


def with_derived_inputs(case):
    def derive(match):
        path = Path(tempfile.mkdtemp(dir=".")).resolve() / "input"
        profdata("merge", "-o", path, *shlex.split(match[2]), release=match[1] or 22, cwd=INPUTS)
        return shlex.quote(str(path))

    while DERIVED_INPUT.search(case):
        case = DERIVED_INPUT.sub(derive, case)
    return case


def outcome(tool, words):
    """The result of the command, with what it wrote to %o as `written`."""
    output = Path("output").resolve()
    stdin = b""
    if "<" in words:
        words, stdin = words[:-2], (INPUTS / words[-1]).read_bytes()
    arguments = [word.replace("%o", str(output)) for word in words]
    environment = {"PROFKIT_LLVM_VERSION": 22, "LC_ALL": "C"}
    result = tool(*arguments, status=None, stdin=stdin, cwd=INPUTS, env=environment)
    result.written = output.read_bytes() if output.is_file() else None
    output.unlink(missing_ok=True)
    return result


def in_any_order(report):
    """The records of a report, sorted. Lines keep their order inside one."""
    if b"# Func Hash:" in report:
        header = re.match(rb"(?::\w+\n|#.*\n)*", report)[0]
        return [header, *sorted(record.strip() for record in report[len(header) :].split(b"\n\n"))]
    if b"Function level:" in report:
        return sorted(re.split(rb"(?m)^(?=\S)", report))
    if b"amples collected" in report:
        functions, _, hot_list = report.partition(b" Total sample (%)")
        return [functions, *sorted(hot_list.splitlines())]
    return sorted(re.split(rb"(?m)^(?= {0,2}[^ \t])", report))


def meaning_of(profile, is_sample):
    """How LLVM reads a profile, for those whose bytes follow one of its hash tables."""
    Path("profile").write_bytes(profile)
    kind = ["--sample"] if is_sample else []
    views = [["merge", *kind, "--text"], ["show", *kind, "--detailed-summary"]]
    if profile.startswith(INDEXED_MAGIC) and profile[15] & 0x40:
        views.append(["show", "--memory"])
    readings = [profdata(*view, "profile").stdout for view in views]
    # LLVM prints one of its own pointers.
    readings = [re.sub(rb"(AccessHistogram: +)\d+", rb"\1", reading) for reading in readings]
    signature = profile[:9] if b"\0" in profile else b"text"
    return [signature, *map(in_any_order, readings)]


@pytest.mark.parametrize("case", CASES)
def test_same_as_llvm(case):
    mark, command = re.fullmatch(r"(?:\[(\w+)\] )?(.*)", case).groups()
    words = shlex.split(with_derived_inputs(command))
    expected, result = outcome(profdata, words), outcome(profkit, words)
    assert result.returncode == expected.returncode, result.err
    assert bool(result.err.strip()) == (mark == "warns" or bool(expected.err.strip())), result.err + expected.err
    if mark == "status":
        assert bool(result.stdout) == bool(expected.stdout)
        return

    streams = [(result.stdout, expected.stdout)]
    if expected.returncode == 0 and expected.written is not None:
        streams.append((result.written, expected.written))
    for ours, theirs in streams:
        if ours == theirs:
            continue
        if words[0] == "merge" and not any("dump-input-file-list" in word for word in words):
            is_sample = any(word.lstrip("-") == "sample" for word in words)
            assert meaning_of(ours, is_sample) == meaning_of(theirs, is_sample)
        else:
            assert mark == "unordered", (ours, theirs)
            assert in_any_order(ours) == in_any_order(theirs)
