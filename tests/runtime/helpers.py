"""Building instrumented programs, running them, and reading what they leave."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support import BUILD, profdata, profkit, run

ARCHIVE = BUILD / "libprofkit_rt.a"
PROGRAMS = Path(__file__).parent / "programs"
FRONT_END = ("-fprofile-instr-generate", "-fcoverage-mapping")
IR = ("-fprofile-generate", "-O1")
MCDC = (*FRONT_END, "-fcoverage-mcdc")
API = ("-DUSE_API",)
EXTERNAL = "** External Symbol **"
KILL = "raise 9"
UNAVAILABLE = 77

_builds = Path(tempfile.mkdtemp(prefix="profkit-runtime-"))
atexit.register(shutil.rmtree, _builds)


def _new_path(suffix=""):
    return Path(tempfile.mkdtemp(dir=_builds)) / f"program{suffix}"


@functools.cache
def compiled(source, flags, release=22):
    output = _new_path(".o")
    run(f"clang-{release}", "-c", "-fPIC", *flags, source, "-o", output, cwd=PROGRAMS)
    return output


@functools.cache
def build(source="scenario.c", flags=IR, release=22, link=(), runtime=(ARCHIVE,)):
    """An empty `runtime` leaves the link to LLVM's."""
    output = _new_path()
    run(f"clang-{release}", *flags, compiled(source, flags, release), *link, *runtime, "-pthread", "-o", output)
    return output


def library(flags=IR, release=22, **options):
    return build("library.c", flags, release, ("-shared",), **options)


@functools.cache
def many_sites(release=22):
    """An object with so many value sites that each site of a program with it starts with little room."""
    source = _new_path(".c")
    source.write_text(f"void many_sites(void (*f)(void)) {{ {'f();' * 2000} }}")
    return compiled(source, IR, release)


@functools.cache
def many_functions(instrumentation):
    """An object that makes a program's profile large."""
    source = _new_path(".c")
    source.write_text("".join(f"int f{i}(int x) {{ return x ? 1 : {i}; }}\n" for i in range(16000)))
    return compiled(source, (instrumentation,))


def bare_host(*link):
    """The scenario program, without instrumentation or a runtime."""
    return build(flags=(), link=("-Wl,--no-as-needed", *link) if link else (), runtime=())


def play(program, script="", name="out/p.profraw", status=0, env=None, quiet=True):
    """Runs a program under a profile name; None leaves the variable unset."""
    variables = {**({"LLVM_PROFILE_FILE": name} if name else {}), **(env or {})}
    result = run(program, *script.split(), status=status, env=variables, timeout=120)
    assert not (quiet and result.err), result.err
    return result


def reaped(program):
    """The program, under a shell. That reaps it at once, where Python would wait for its children too."""
    wrapper = _new_path(".sh")
    wrapper.write_text(f'#!/bin/sh\n{program} "$@"\nexit\n')
    wrapper.chmod(0o755)
    return wrapper


@contextmanager
def paused(program, script, name="out/p.profraw"):
    """Runs a script up to its `pause`, and lets it finish afterwards."""
    environment = {**os.environ, "LLVM_PROFILE_FILE": name}
    with subprocess.Popen(
        [program, *script.split()], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert b"ready\n" in iter(process.stdout.readline, b"")
        yield process
        process.communicate(timeout=120)
        assert process.returncode in (0, -9)


def files(directory="out"):
    return sorted(path for path in Path(directory).rglob("*") if path.is_file())


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


@functools.cache
def runtime_flags(*options):
    return tuple(run(BUILD / "profkit", "flags", *options).out.split())


def target(index):
    return f"target_{index:03o}"


@dataclass
class Function:
    counters: list
    bitmap: list = field(default_factory=list)
    sites: dict = field(default_factory=dict)  # by kind, a list of {value: count}


def _plain(name):
    return name.replace(";", ":").rpartition(":")[2]


def _parse_site(lines):
    site = Counter()
    for _ in range(int(lines.pop())):
        value, _, count = lines.pop().rpartition(":")
        site[_plain(value)] += int(count)
    return dict(site)


def _parse_function(lines):
    function = Function([int(lines.pop()) for _ in range(int(lines.pop()))])
    if lines and lines[-1].startswith("$"):
        function.bitmap = [int(lines.pop(), 16) for _ in range(int(lines.pop()[1:]))]
    for _ in range(int(lines.pop()) if lines and lines[-1].isdigit() else 0):
        kind = int(lines.pop())
        function.sites[kind] = [_parse_site(lines) for _ in range(int(lines.pop()))]
    return function


class Profile(dict):
    """Functions by name, without the file name in front."""

    def __init__(self, text):
        lines = [line for line in reversed(text.splitlines()) if line and not line.startswith("#")]
        self.traces = []
        while lines and lines[-1].startswith(":"):
            if lines.pop() == ":temporal_prof_traces":
                n_traces, _ = int(lines.pop()), lines.pop()
                self.traces = [(lines.pop(), lines.pop())[1].split(",")[:-1] for _ in range(n_traces)]
        while lines:
            name, _ = lines.pop(), lines.pop()
            self[_plain(name)] = _parse_function(lines)

    def count(self, name="work"):
        return self[name].counters[0]

    def calls(self, name="dispatch"):
        return self[name].sites[0][0]

    def sizes(self, name="copy_bytes"):
        return {int(size): count for size, count in self[name].sites[1][0].items()}


def read(*paths, release=22, flags=()):
    """Merges files, by default all in out/, with the compiler's own tool and with profkit. Both must agree,
    without a warning."""
    paths = paths or files()
    theirs = profdata("merge", "--text", *flags, *paths, release=release)
    ours = profkit("merge", "--text", *flags, *paths)
    assert theirs.err + ours.err == ""
    profile = Profile(theirs.out)
    assert Profile(ours.out) == profile
    return profile


def read_alone(path):
    """Without the files beside it, which profkit would find by its name."""
    return read(shutil.copy(path, "alone"))


def line_counts(program, directory="out", release=22):
    """By line number, as llvm-cov shows them for a program of one source file."""
    profkit("merge", f"--llvm-version={release}", directory, "-o", "lines.profdata")
    report = run(f"llvm-cov-{release}", "export", "--format=lcov", program, "-instr-profile=lines.profdata").out
    return {int(line): int(count) for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", report)}


def marked_lines(source, *cases):
    """The counts that comments such as `// CASE = 3` ask for."""
    marks = [re.search(r"// (\w+) = (\d+)$", line) for line in (PROGRAMS / source).read_text().splitlines()]
    expected = {number: int(mark[2]) for number, mark in enumerate(marks, 1) if mark and mark[1] in cases}
    assert expected
    return expected


def check_marks(program, source, *cases, release=22):
    counts, expected = line_counts(program, release=release), marked_lines(source, *cases)
    assert {line: counts[line] for line in expected} == expected
    assert max(counts.values()) < 2**32
