"""profkit cov writes what llvm-cov writes."""

import random
import re
from pathlib import Path

import pytest
from coverage_programs import (
    ALL_DETAIL,
    MACROS,
    RandomProgram,
    build,
    cov,
    execute,
    handmade_object,
    handmade_profile,
    llvm_cov,
    merge,
    uleb,
)
from support import FIXTURES, PROFKIT, ROOT, SHARED, needs_shared, profdata, run

TABLE_FLAGS = ["-show-mcdc-summary", "-show-instantiation-summary"]


def assert_same(*arguments):
    assert cov(*arguments).out.splitlines() == llvm_cov(*arguments).out.splitlines(), arguments


@needs_shared
def test_the_conformance_suite():
    llvm_cov("--version")
    exceptions = ROOT / "tests" / "coverage-exceptions.txt"
    command = [SHARED / "coverage" / "run", "--except", exceptions, "--skip-unbuilt", "-v", PROFKIT, "cov"]
    result = run(*command, status=None, timeout=1800)
    assert result.returncode == 0, result.out[-8000:] + result.err
    assert int(re.search(r"(\d+) passed", result.out)[1]) > 250


@pytest.mark.parametrize(("release", "seed"), [(22, 1), (22, 2), (22, 3), (19, 4), (16, 5), (14, 6)])
def test_a_random_program(release, seed):
    Path("macros.h").write_text(MACROS)
    flags = ["-fcoverage-mcdc"] if release >= 19 else []
    build("app", RandomProgram(seed).text(), *flags, compiler=f"clang++-{release}", suffix=".cpp")
    execute("app")
    inputs = ["app", merge(release=release)]
    assert_same("report", *inputs, *TABLE_FLAGS)
    assert_same("report", *inputs, *TABLE_FLAGS, "-show-functions", "-use-color", "app.cpp")
    assert_same("export", *inputs)
    assert_same("export", *inputs, "-format=lcov")
    assert_same("export", *inputs, "-format=lcov", "-unify-instantiations=false")
    assert_same("show", *inputs, *ALL_DETAIL)
    assert_same("show", *inputs, "-show-expansions", "-use-color", "-line-coverage-lt=90")
    assert cov("export", "app", "-instr-profile=raw", "-j", 1).out == cov("export", *inputs, "-j", 3).out


def random_regions(rng):
    """They may be empty, be equal, and overlap without nesting, as no compiler would have them."""
    places = [(line, column) for line in range(1, 7) for column in (1, 3, 5)]
    spans = sorted(sorted(rng.choices(places, k=2)) for _ in range(rng.randint(1, 9)))
    encoded, previous_line = uleb(1, 1, 0, len(spans)), 0
    for (line, column), (end_line, end_column) in spans:
        kind = rng.choice(["code"] * 4 + ["skipped", "gap"])
        head = 2 << 3 if kind == "skipped" else rng.randrange(3) << 2 | 1
        encoded += uleb(head, line - previous_line, column, end_line - line, end_column | (kind == "gap") << 31)
        previous_line = line
    return encoded


def test_random_regions_give_the_same_segments_and_lines():
    rng = random.Random(1)
    paths = [f"{n}.c" for n in range(600)]
    functions = {}
    for n in range(1000):
        functions[f"f{n}"] = uleb(1, 1 + n % len(paths)) + random_regions(rng)[2:]
    for path in paths:
        Path(path).write_text("a line\n" * 7)
    counters = {name: [rng.randrange(3) for _ in range(3)] for name in functions}
    inputs = [handmade_object(functions, paths), handmade_profile(counters)]
    assert_same("export", *inputs, "-format=lcov")
    assert_same("show", *inputs, "-show-line-counts-or-regions", "-use-color")
    assert cov("export", *inputs).out.split('{"branches"') == llvm_cov("export", *inputs).out.split('{"branches"')


def test_absolute_paths_with_dots():
    Path("sub").mkdir()
    paths = [f"{Path.cwd()}/{name}" for name in ("sub/../a.c", "sub/./b.c", "c.c")]
    for path in paths:
        Path(path).write_text("a line\n")
    functions = {f"f{n}": uleb(1, n + 1, 0, 1, 1, 1, 1, 0, 7) for n in range(3)}
    inputs = [handmade_object(functions, paths), handmade_profile({"f1": [4]})]
    for command in ("report", "show", "export"):
        assert_same(command, *inputs)


@pytest.mark.parametrize("release", [16, 19])
def test_a_link_with_a_release_writes_that_releases_json(release):
    flags = ["-fcoverage-mcdc"] if release >= 19 else []
    build("app", "int main(int n, char **v) { return n > 1 && v[1]; }\n", *flags, compiler=f"clang-{release}")
    execute("app")
    Path(f"llvm-cov-{release}").symlink_to(PROFKIT)
    arguments = ["export", "app", merge(release=release)]
    assert run(f"./llvm-cov-{release}", *arguments).out == llvm_cov(*arguments, release=release).out


@pytest.mark.parametrize("folder", sorted((FIXTURES / "coverage").glob("clang-*")), ids=lambda path: path.name)
def test_compilers_that_debian_lacks(folder):
    """llvm-profdata 22 gives clang 18's MC/DC bits a version that stands for the newer numbering."""
    profdata("merge", folder / "subject.profdata", "-o", "newer.profdata")
    for command in (["export"], ["show", *ALL_DETAIL]):
        arguments = [*command, folder / "subject.o", f"-path-equivalence=/tmp,{folder.parent}"]
        expected = llvm_cov(*arguments, f"-instr-profile={folder}/subject.profdata").out
        assert "choose" in expected
        for profile in (folder / "subject.profraw", folder / "subject.profdata", "newer.profdata"):
            assert cov(*arguments, f"-instr-profile={profile}").out == expected


def test_every_flag_of_llvm_cov_is_known():
    """Its help also lists the flags of LLVM's code generators, which all its tools have."""

    def flags_of(*command):
        return set(re.findall(r"(?m)(?:^ |(?<=\w),) --?([\w-]+)", run(*command, "--help-hidden").out))

    of_every_tool = flags_of("opt-22") | flags_of("llc-22")
    for command in ("report", "show", "export"):
        own = flags_of("llvm-cov-22", command) - of_every_tool
        assert {"instr-profile", "name-allowlist", "dump-collected-paths"} < own
        assert own - flags_of(PROFKIT, "cov", command) == set()
