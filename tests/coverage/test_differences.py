"""Where profkit cov differs from llvm-cov on purpose. docs/compatibility.md lists these."""

import itertools
import shutil
from pathlib import Path

from coverage_programs import (
    ALL_DETAIL,
    COVERAGE,
    build,
    cov,
    execute,
    exported,
    handmade_object,
    handmade_profile,
    line_counts,
    llvm_cov,
    merge,
    uleb,
)
from support import PROFKIT, run

SHARED_HEADER = """inline int limit(int x) {
#ifdef CAREFUL
  if (x < 0) return 0;
#endif
  return x;
}
inline int rare(int x) {
  if (x) return 1;
  return 2;
}
"""
MAIN = "int main(int n, char **v) {\n  if (n > 1)\n    return 1;\n  return 0;\n}\n"


def lcov_of(*arguments):
    result = cov("export", "-format=lcov", *arguments)
    return line_counts(result.out), result.err


def build_three_users():
    """`rare` is compiled only in the last, and never runs. `limit` has two forms."""
    Path("shared.h").write_text(SHARED_HEADER)
    for name, body, flags in [
        ("a", "limit(1);", []),
        ("b", "for (int i = 0; i < 3; i++) limit(i);", ["-DCAREFUL"]),
        ("c", "if (limit(0)) rare(1);", []),
    ]:
        build(name, f'#include "shared.h"\nint main() {{ {body} }}\n', *flags, compiler="clang++-22", suffix=".cpp")
        execute(name)
    return merge()


def test_the_order_of_the_binaries_changes_nothing():
    profile = build_three_users()
    orders = [[f"-object={name}" for name in order] for order in itertools.permutations("abc")]
    assert len({llvm_cov("report", profile, *order).out for order in orders}) > 1
    for command in (["export"], ["export", "-format=lcov"], ["show", *ALL_DETAIL]):
        assert len({cov(*command, profile, *order).out for order in orders}) == 1
    counts, warnings = lcov_of(profile, *orders[0])
    assert counts["shared.h"][1] == 1 + 3 + 1, "every form that ran counts"
    assert warnings == "", "a stub is no mismatch"
    names = [function["name"] for function in exported(profile, *orders[0])["functions"]]
    assert names.count("_Z4rarei") == 1


def build_twins():
    """Both have a `main` with the same hash."""
    build("one", MAIN)
    build("two", "\n" + MAIN)
    return ["one", "-object=two"]


def test_raw_profiles_keep_the_mains_of_two_programs_apart():
    twins = build_twins()
    execute("one")
    execute("two", "x")
    execute("two", "x")
    counts, warnings = lcov_of(*twins, "-instr-profile=raw")
    assert (counts["one.c"][3], counts["one.c"][4], counts["two.c"][4], counts["two.c"][5]) == (0, 1, 2, 0)
    assert warnings == ""

    counts, warnings = lcov_of(*twins, merge())
    assert counts["one.c"][1] == 3
    assert "2 functions have the name and control flow of a function in another binary" in warnings
    assert "two.c, in two)" in warnings


def test_a_program_that_a_merged_profile_does_not_name_has_not_run():
    twins = build_twins()
    execute("one")
    counts, warnings = lcov_of(*twins, merge())
    assert (counts["one.c"][1], counts["two.c"][2], warnings) == (1, 0, "")


def test_the_main_of_a_program_that_never_ran_is_uncovered_and_no_mismatch():
    build("one", MAIN)
    build("two", "int main(void) { return 0; }\n")
    execute("one")
    arguments = ["one", "-object=two", merge()]
    assert "mismatched" in llvm_cov("report", *arguments).err
    counts, warnings = lcov_of(*arguments)
    assert (counts["two.c"], warnings) == ({1: 0}, "")


def test_a_real_mismatch_is_named_with_its_binary_and_cause():
    source = "".join(f"int f{n}(int x) {{ EDIT return x; }}\n" for n in range(7)) + "int main(void) { return f0(0); }\n"
    build("app", source, "-DEDIT=")
    execute("app")
    build("app", source, "-DEDIT=if (x) x++;")
    warning = cov("report", "app", merge()).err
    assert "7 functions have mismatched data" in warning
    assert "other code of the same name" in warning
    assert f"  f0 ({Path.cwd()}/app.c, in app)\n" in warning
    assert "and 2 more" in warning
    assert "  f6 (" in cov("report", "app", merge(), "-dump").err


def test_a_profile_with_too_few_counters_is_a_mismatch():
    inputs = [handmade_object({"f": uleb(1, 1, 0, 1, 5 << 2 | 1, 1, 1, 0, 9)}), handmade_profile({"f": [1]})]
    assert "another number of counters" in cov("report", *inputs).err
    assert exported(*inputs)["functions"] == []


def test_a_count_below_zero_is_reported_and_not_covered():
    difference = uleb(1, 1, 1, 0 << 2 | 1, 1 << 2 | 1, 2, 1, 1, 1, 0, 9, 0 << 2 | 2, 1, 1, 0, 9)
    Path("a.c").write_text("entered;\nthe rest;\n")
    inputs = [handmade_object({"f": difference}), handmade_profile({"f": [2, 3]})]
    assert "18.4E" in llvm_cov("show", *inputs).out
    shown = cov("show", *inputs)
    assert shown.out == "    1|      2|entered;\n    2|      0|the rest;\n\n"
    assert "1 function has a count below zero" in shown.err
    assert "  f (" in shown.err
    assert exported(*inputs)["totals"]["lines"]["covered"] == 1


def test_large_counts_and_line_numbers_stay_whole():
    branch = uleb(1, 1, 0, 2, 1, 123456, 1, 0, 9, 4 << 3, 0 << 2 | 1, 1 << 2 | 1, 0, 1, 0, 2)
    Path("a.c").write_text("\n" * 123455 + "x ? y : z\n")
    inputs = [handmade_object({"f": branch}), handmade_profile({"f": [2**32, 2**63 + 5]})]
    assert f"BRDA:123456,0,0,{2**32}\nBRDA:123456,0,1,{2**63 + 5}\n" in cov("export", *inputs, "-format=lcov").out
    assert "\n123456|  4.29G|x ? y : z\n" in cov("show", *inputs).out


def test_profiles_need_no_merge_first():
    build("app", MAIN)
    execute("app")
    execute("app", "x", into="more/deep")
    raw = next(Path("raw").iterdir())
    assert lcov_of("app", f"-instr-profile={raw}")[0]["app.c"][1] == 1
    assert lcov_of("app", merge(), "-instr-profile=more")[0]["app.c"][1] == 2
    piped = cov("export", "-format=lcov", "app", "-instr-profile=-", stdin=Path("merged.profdata").read_bytes())
    assert line_counts(piped.out)["app.c"][1] == 1
    Path("nothing").mkdir()
    assert "nothing" in cov("report", "app", "-instr-profile=nothing", status=1).err


def test_an_archive_may_have_members_without_a_mapping():
    build("app", MAIN)
    execute("app")
    run("clang-22", *COVERAGE, "-c", "app.c", "-o", "covered.o")
    run("clang-22", "-c", "app.c", "-o", "plain.o")
    run("llvm-ar-22", "rc", "lib.a", "plain.o", "app.c", "covered.o")
    assert lcov_of("lib.a", "-instr-profile=raw")[0] == lcov_of("app", "-instr-profile=raw")[0]


def test_a_binary_or_source_that_is_named_twice_counts_once():
    build("app", MAIN)
    execute("app")
    shutil.copy2("app", "copy")
    Path("loop").symlink_to(".")
    once = cov("report", "app", merge()).out
    assert cov("report", "app", "-object=app", "-object=copy", merge(), "app.c", ".").out == once


def test_pages_stay_inside_the_output_directory():
    Path("build").mkdir()
    Path("app.c").write_text(MAIN)
    run("clang-22", *COVERAGE, "-fcoverage-compilation-dir=.", "../app.c", "-o", "app", cwd="build")
    cov("show", "app", "-empty-profile", "-output-dir=out", cwd="build")
    assert sorted(map(str, Path().rglob("*.txt"))) == ["build/out/coverage/__/app.c.txt", "build/out/index.txt"]


def test_gcov_is_refused_by_name():
    Path("llvm-cov").symlink_to(PROFKIT)
    assert "gcov is another tool" in run("./llvm-cov", "gcov", "-b", "app.gcda", status=1).err
    assert "did you mean 'report'?" in cov("reprot", status=1).err
