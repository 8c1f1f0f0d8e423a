"""The commands of each section of the manual, and the examples of each `--help`, run in order in one shell.

All must succeed, print what the page shows, and give no warning that it does not show. A new command is run without a
change here, unless it needs a file: name that in GIVEN, and make it in given.sh.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from manual import pages
from manual.exceptions import NOT_AS_PRINTED
from support import BUILD, ROOT, run

HERE = Path(__file__).parent

# What the reader of each `##` section already has; "" is the top of a page. The section must make the rest itself.
GIVEN = {
    "README.md": {"": "unoptimised/. profiles old.profdata new.profdata"},
    "docs/coverage.md": {
        "": "uncovered/.",
        "Reporting on profiles that you have": "covered/.",
        "In CI": "covered/.",
        "Only the lines that changed": "covered/.",
        "Which tests reach a line": "covered/.",
    },
    "docs/editing.md": {
        "Will the profile still apply?": "app.profdata edited/app-instrumented app app.afdo",
        "Carrying a profile over to new code": "v1.profdata app-v1 app-v2",
        "The sources moved": "moved/app.profdata app-instrumented",
        "A C++ namespace or type was renamed": "renamed/old.profdata renamed/old.afdo renamed/new-app",
        "Reweighing": "today.profdata history.profdata short.profdata long.profdata runs startup.profraw",
        "Shrinking a sample profile": "web.afdo batch.afdo",
        "Prefetch hints": "sum.c hints.txt",
    },
    "docs/explaining.md": {
        "A report for the browser": "app app.afdo old.profdata new.profdata",
        "The hottest code": "app.afdo",
        "What changed between two profiles": "old.profdata new.profdata checked-in.profdata fresh.profdata "
        "training.profdata production.profdata monday.afdo friday.afdo",
        "Who calls whom": "app.c app.afdo",
        "Counts on source lines": "app app.afdo",
        "Exporting to other tools": "app.afdo app.profdata",
    },
    "docs/install.md": {"From source": "build"},
    "docs/layout.md": {
        "Rewriting the binary with BOLT": "app.c input",
        "Compiling again with Propeller": "app.c input",
        "Ordering functions": "app.c app.profdata",
    },
    "docs/merging-at-scale.md": {
        "Merging while programs run": "Makefile app-instrumented",
        "Shards": "profiles Makefile app-instrumented",
        "Dask": "profiles hosts",
    },
    "docs/merging.md": {
        "": "default.profraw profiles hosts",
        "Adding runs to a total": "default.profraw",
        "Bad inputs": "damaged/runs",
        "Writing for a compiler release": "app.profdata app.afdo",
        "Profiles that hold only counters": "app.c",
    },
    "docs/pgo.md": {
        "": "unoptimised/.",
        "By hand": "app.c",
        "Fewer page faults at start-up": "app.c",
        "When training misses code that runs in production": "training.profdata production.afdo",
        "Finding cold allocations with MemProf": "app.cpp",
    },
    "docs/runtime.md": {"": "server.c", "Adding it to a build": "app.c Makefile CMakeLists.txt Cargo.toml src"},
    "docs/sampling.md": {"": "app.c input", "Profiles for gcc": "app.c input"},
}

# The `--help` of any other command gets everything.
GIVEN_TO_HELP = {"cov": "covered/.", "pgo": "unoptimised/."}

# An edit to a command voids its exception, and must not make the test change the system or call another machine.
NEVER_RUN = re.compile(r"\b(sudo|apt|apt-get|pip|curl|wget)\b|\./dev\b|://|--scheduler")
# These come of how small the programs are, and of where a short run's samples happen to fall.
HARMLESS_WARNING = re.compile(r"too small to tell|samples are too few|ranges between branches|samples ended")


def recipes_of_the_install_tests():
    """The sections whose `sh` blocks tests/install reads and runs, in projects of their own."""
    source = "".join(path.read_text() for path in (ROOT / "tests" / "install").glob("test_*.py"))
    return {(f"docs/{page}", section) for page, section in re.findall(r'recipe\("([^"]+)", "([^"]+)"\)', source)}


def to_run(page):
    elsewhere = recipes_of_the_install_tests()
    return [command for command in pages.commands(page) if (page, command.section) not in elsewhere]


def sections_to_run():
    return list(dict.fromkeys((page, command.section) for page in pages.PAGES for command in to_run(page)))


@pytest.fixture(scope="session")
def user(tmp_path_factory):
    """The environment of a user with profkit and its cluster command, whose `clang` is release 22."""
    programs = tmp_path_factory.mktemp("bin")
    for name, target in {
        "profkit": BUILD / "profkit",
        "python3": sys.executable,
        "flamegraph.pl": "/usr/share/perl5/Devel/NYTProf/flamegraph.pl",
    }.items():
        (programs / name).symlink_to(target)
    (programs / "profkit-cluster").write_text('#!/bin/sh\nexec python3 -m profkit_cluster "$@"\n')
    (programs / "profkit-cluster").chmod(0o755)
    llvm = Path(run("clang-22", "-print-prog-name=clang").out.strip()).parent
    return {
        "PATH": f"{programs}:{llvm}:{os.environ['PATH']}:{Path.home()}/.cargo/bin",
        "CHECKOUT": ROOT,
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"),
        "CARGO_NET_OFFLINE": "true",
        # Python may use no address but the loopback one.
        "PYTHONPATH": f"{ROOT}/tests/cluster/loopback_only:{ROOT}/python",
        "ADDRESS_LOG": os.devnull,
    }


@pytest.fixture(scope="session")
def stock(tmp_path_factory, user):
    folder = shutil.copytree(HERE / "project", tmp_path_factory.mktemp("given") / "src")
    run(HERE / "given.sh", cwd=folder, env=user)
    return folder


def provide(stock, names):
    for name in names:
        if name == "build":
            Path(name).symlink_to(BUILD)
        else:
            run("cp", "-a", f"{stock}/{name}", ".")


def runnable(command):
    if command.text in NOT_AS_PRINTED:
        return NOT_AS_PRINTED[command.text].near_form
    assert not NEVER_RUN.search(command.text), f"`{command.text}` needs an entry in exceptions.py"
    return command.text


def skip_without_programs(script, user):
    """`./dev test` cannot install these on every distribution."""
    for program in re.findall(r"\b(cargo|[a-z]+-[12]\d) ", script):
        if not shutil.which(program, path=user["PATH"]) and "CI" not in os.environ:
            pytest.skip(f"this machine has no {program}")


def run_in_one_shell(lines, env, home):
    """Gives what each line printed, on either stream. The first that fails ends the test."""
    logs = [home / f"{number}.log" for number in range(len(lines))]
    steps = [f"{{ {line}\n}} >{shlex.quote(str(log))} 2>&1" for line, log in zip(lines, logs, strict=True)]
    status = run("bash", "-euo", "pipefail", "-c", "\n".join(steps), env={**env, "HOME": home}, status=None).returncode
    outputs = [log.read_text(errors="replace") for log in logs if log.exists()]
    assert status == 0, f"`{lines[len(outputs) - 1]}` gave {status}:\n{''.join(outputs[-1:])[-3000:]}"
    return outputs


def is_shown(shown, printed):
    """A line of three dots stands for any lines, and three dots at the end of a line for the rest of it."""
    pattern = ""
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)+?"
        else:
            pattern += re.escape(line.removesuffix("...")) + (".*\n" if line.endswith("...") else " *\n")
    return re.fullmatch(pattern, printed) is not None


def check(commands, stock, user, home):
    (home / "bin").mkdir()
    lines = [runnable(command) for command in commands]
    skip_without_programs("\n".join(lines), user)
    for command, printed in zip(commands, run_in_one_shell(lines, user, home), strict=True):
        printed = printed.replace(str(stock), "/src")
        if command.output:
            assert is_shown(command.output, printed), f"`{command.text}` now prints:\n{printed}"
        else:
            warnings = [line for line in re.findall(r".*\bwarning: .*", printed) if not HARMLESS_WARNING.search(line)]
            assert warnings == [], command.text


@pytest.mark.parametrize(("page", "section"), sections_to_run())
def test_a_section(page, section, stock, user, tmp_path_factory):
    provide(stock, GIVEN.get(page, {}).get(section, "").split())
    commands = [command for command in to_run(page) if command.section == section]
    check(commands, stock, user, tmp_path_factory.mktemp("home"))


@pytest.mark.parametrize("page", pages.help_pages())
def test_the_examples_of_a_help(page, stock, user, tmp_path_factory):
    examples = pages.commands(page)
    assert examples
    if page.startswith("profkit-cluster"):  # a cluster takes seconds to start, so nothing is run twice
        on_the_page = {command.text for command in to_run("docs/merging-at-scale.md")}
        examples = [example for example in examples if example.text not in on_the_page]
    provide(stock, [GIVEN_TO_HELP.get(page.split()[1], ".")])
    if page == "profkit pgo --help":  # a configured folder cannot be copied
        run("cmake", "-B", "build", "-DCMAKE_C_FLAGS=-O2 -DROUNDS=1000")
    check(examples, stock, user, tmp_path_factory.mktemp("home"))


def test_every_exception_is_still_in_the_manual():
    printed = {command.text for page in pages.PAGES + pages.help_pages() for command in to_run(page)}
    assert NOT_AS_PRINTED.keys() - printed == set()
    assert {(page, section) for page in GIVEN for section in GIVEN[page]} - set(sections_to_run()) == set()


@pytest.mark.parametrize("page", pages.PAGES)
def test_no_command_hides_where_it_would_not_be_run(page):
    command = re.compile(r"(?m)^\W*(?:\$ |\./dev |(?:profkit|profkit-cluster|clang|cargo|cmake|make) [-\w]).*")
    other_blocks = [body for label, body in pages.FENCE.findall(pages.read(page)) if label in ("", "text")]
    indented_lines = re.findall(r"(?m)^ {4}.*", pages.prose(page))
    assert command.findall("\n".join(other_blocks + indented_lines)) == []
    assert set(re.findall(r"(?m)^\s*```(.*)", pages.read(page))) <= {"", "sh", "console", "text", "c", "cmake", "yaml"}


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("sh\ntrue\nprofkit show absent | cat\ntrue", "`profkit show absent | cat` gave 1"),
        ("sh\nprofkit order --profile-isfs app.profdata", "has no effect"),
        ("console\n$ seq 3\n1\n...\n4", "`seq 3` now prints"),
        ("sh\necho sudo", "needs an entry"),
    ],
)
def test_a_page_that_has_drifted_fails(block, complaint, stock, user, tmp_path):
    provide(stock, ["app.profdata"])
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        check(list(pages.in_markdown(f"```{block}\n```\n")), stock, user, tmp_path)


def test_the_sample_code_for_the_library(stock):
    (code,) = pages.blocks("docs/library.md", "c")
    includes = "#include <inttypes.h>\n#include <profkit/sample.h>\n#include <stdio.h>\n"
    Path("main.c").write_text(f"{includes}int main(void) {{\n{code}}}\n")
    run("gcc", "-Wall", "-Werror", f"-I{ROOT}/include", "main.c", f"-L{BUILD}", "-lprofkit", f"-Wl,-rpath,{BUILD}")
    counts_of_parse = (stock / "recorded.txt").read_text().split("\nparse:")[1].splitlines()[1:3]
    assert run(Path("a.out").resolve(), cwd=stock).out.splitlines()[:2] == [line.strip() for line in counts_of_parse]


def test_the_sample_heap_profile():
    (profile,) = pages.blocks("docs/formats.md", "yaml")
    run(BUILD / "profkit", "merge", "-", "-o", "heap.profdata", stdin=profile.encode())
    assert re.search(r"AccessCount: +136", run(BUILD / "profkit", "show", "--memory", "heap.profdata").out)


@pytest.mark.parametrize(
    "line",
    [
        "top app.afdo",
        "top app.profdata",
        "diff old.profdata new.profdata",
        *(f"graph --view={view} app.afdo" for view in ("calls", "order", "contexts", "marked")),
        "check app.profdata --binary=edited/app-instrumented",
        "check app.afdo --binary=app --coverage",
        "annotate app.afdo",
        "annotate app.afdo --binary=app",
        "annotate app.afdo --binary=app --function=parse --blocks",
    ],
)
def test_every_key_of_the_json_is_described(line, stock):
    keys = set()
    json.loads(run(BUILD / "profkit", *line.split(), "--json", cwd=stock).out, object_hook=keys.update)
    introduction, *sections = pages.read("docs/formats.md").split("\n## JSON reports\n")[1].split("\n### ")
    (section,) = (text for text in sections if text.startswith(line.split()[0]))
    described = set(pages.SPAN.findall(introduction + section))
    assert keys
    assert {key.removesuffix("_symbol") for key in keys} - described == set()
