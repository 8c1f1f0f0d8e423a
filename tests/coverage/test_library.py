"""What only the library offers: one load for several profiles, and excluding lines."""

import random
import re
from pathlib import Path

import pytest
from coverage_programs import MACROS, RandomProgram, build, cov, execute, line_counts
from support import BUILD, ROOT, run

BRANCHES, ALL, UNSELECTED = 1, 2, 4
SOURCE = """#define CHECK(x) if (!(x)) return 2
int unused(int x) {
  return x ? 1 : 2;
}
int main(int n, char **v) {
  CHECK(n);
  if (n > 1)
    n++;
  return 0;
}
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "cov_probe"
    source = Path(__file__).with_name("cov_probe.c")
    run("gcc", f"-I{ROOT}/include", source, f"-L{BUILD}", "-lprofkit", f"-Wl,-rpath,{BUILD}", "-o", program)
    return program


def figures(tracefile):
    return {key: int(value) for key, value in re.findall(r"(?m)^(FNF|BRF|LF):(\d+)", tracefile)}


def test_mappings_serve_several_profiles_in_turn(probe):
    build("app", SOURCE)
    execute("app", into="one")
    execute("app", "x", into="two")
    profiles = [*Path("one").iterdir(), *Path("two").iterdir()]
    alone = [cov("export", "app", f"-instr-profile={profile}", "-format=lcov").out for profile in profiles]
    assert alone[0] != alone[1]
    assert run(probe, "app", ALL, 2, 1, *profiles).out == "".join(alone)


@pytest.mark.parametrize(
    ("kind", "first", "last", "expected"),
    [
        (ALL, 99, 99, {"FNF": 2, "BRF": 6, "LF": 9}),
        (ALL, 2, 4, {"FNF": 1, "BRF": 4, "LF": 6}),
        (ALL, 5, 5, {"FNF": 2, "BRF": 6, "LF": 8}),
        (ALL, 6, 6, {"FNF": 2, "BRF": 4, "LF": 8}),
        (ALL, 1, 1, {"FNF": 2, "BRF": 4, "LF": 9}),
        (UNSELECTED, 1, 1, {"FNF": 2, "BRF": 6, "LF": 9}),
        (BRANCHES, 6, 2**32 - 1, {"FNF": 2, "BRF": 2, "LF": 9}),
    ],
)
def test_exclusions_apply_before_the_summaries(probe, kind, first, last, expected):
    build("app", SOURCE)
    execute("app")
    assert figures(run(probe, "app", kind, first, last, *Path("raw").iterdir()).out) == expected


def test_excluding_lines_leaves_the_counts_of_the_others(probe):
    Path("macros.h").write_text(MACROS)
    source = RandomProgram(7).text()
    build("app", source, compiler="clang++-22", suffix=".cpp")
    execute("app")
    whole = line_counts(cov("export", "app", "-instr-profile=raw", "-format=lcov").out)["app.cpp"]
    rng = random.Random(1)
    for _ in range(40):
        first = rng.randrange(1, source.count("\n"))
        last = first + rng.choice([0, 1, 5, 30])
        rest = line_counts(run(probe, "app", ALL, first, last, *Path("raw").iterdir()).out)["app.cpp"]
        assert rest == {line: count for line, count in whole.items() if not first <= line <= last}, (first, last)
