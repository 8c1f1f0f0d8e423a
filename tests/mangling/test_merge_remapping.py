"""merge --itanium-remapping-file, with clang making and using the profiles."""

import re
from pathlib import Path

import pytest
from support import profdata, profkit, run

PROGRAM = """
namespace SPACE {
struct Shape { virtual int area(const Shape &other, int n) const = 0; };
struct SQUARE : Shape { int area(const Shape &, int n) const override { return n % 7 ? n : 0; } };
struct Circle : Shape { int area(const Shape &, int n) const override { return n * 3; } };
static __attribute__((noinline)) int twice(SQUARE *, Circle *, SQUARE *, int n) { return n > 3 ? 2 * n : 1; }
template <class T> __attribute__((noinline)) int total(T *volatile *shapes, T *other) {
    int sum = 0;
    for (int i = 0; i < 100000; i++)
        sum += shapes[i % 50 == 0]->area(*other, i) & 1;
    return sum;
}
}
int main(int argc, char **) {
    SPACE::SQUARE square;
    SPACE::Circle circle;
    SPACE::Shape *volatile shapes[] = {&square, &circle};
    return SPACE::total<SPACE::Shape>(shapes, &square) == SPACE::twice(&square, &circle, &square, argc);
}
"""
OLD = ["-DSPACE=geo", "-DSQUARE=Square"]
NEW = ["-DSPACE=lib::shapes", "-DSQUARE=Quad"]
RULES = "name 3geo N3lib6shapesE\ntype N3geo6SquareE N3lib6shapes4QuadE\n"
REMAP = "--itanium-remapping-file=rules"


@pytest.fixture(autouse=True)
def sources(in_empty_directory):
    Path("a.cpp").write_text(PROGRAM)
    Path("rules").write_text(RULES)


def clang(*arguments):
    return run("clang++-22", "-O2", "a.cpp", *arguments)


def new_code_with(*flags):
    return clang(*NEW, *flags, "-S", "-emit-llvm", "-o", "-").out


@pytest.mark.parametrize(
    "flags",
    [
        "-fprofile-generate -mllvm -enable-vtable-value-profiling",
        "-fprofile-instr-generate -mllvm -enable-value-profiling",
    ],
)
def test_a_rewritten_instrumentation_profile_is_the_new_programs(flags):
    for name, defines in (("old", OLD), ("new", NEW)):
        clang(*defines, *flags.split(), "-o", name)
        run(f"./{name}", env={"LLVM_PROFILE_FILE": f"{name}.profraw"})
    assert profkit("merge", REMAP, "old.profraw", "-o", "rewritten").err == ""
    profdata("merge", "new.profraw", "-o", "native")
    profdata("merge", "old.profraw", "-o", "stale")
    use = ["-mllvm", "-enable-value-profiling", "-fno-discard-value-names"]
    code = new_code_with("-fprofile-use=rewritten", *use)
    assert "if.true.direct_targ" in code or '!"VP"' in code
    assert code == new_code_with("-fprofile-use=native", *use) != new_code_with("-fprofile-use=stale", *use)

    # Profiles from before and after the renaming add up, call targets and vtables too.
    mixed = profkit("merge", "--text", REMAP, "old.profraw", "new.profraw").out
    assert "_ZNK3lib6shapes4Quad4areaERKNS0_5ShapeEi:196000" in mixed
    assert mixed == profkit("merge", "--text", "new.profraw", "new.profraw").out
    Path("symbols").write_text(run("nm", "new").out)
    assert profkit("merge", "--text", REMAP, "--new-symbols=symbols", "old.profraw", "new.profraw").out == mixed


SAMPLES = """\
_ZN3geo5totalINS_5ShapeEEEiPVPT_S3_:300000:1
 1: 1
 2: 100000
 3: 100000 _ZNK3geo6Circle4areaERKNS_5ShapeEi:2000
 3: _ZNK3geo6Square4areaERKNS_5ShapeEi:98000
  0: 98000
 4: 1
_ZN3geoL5twiceEPNS_6SquareEPNS_6CircleES1_i:70:77
 0: 70
_ZNK3geo6Circle4areaERKNS_5ShapeEi:2000:2000
 0: 2000
"""


def test_clang_applies_a_rewritten_sample_profile():
    Path("old.txt").write_text(SAMPLES)
    assert profkit("merge", REMAP, "old.txt", "-o", "rewritten").err == ""

    def entry_counts(code):
        return sorted(int(count) for count in re.findall(r'"function_entry_count", i64 (\d+)', code))

    expected = entry_counts(clang(*OLD, "-g", "-fprofile-sample-use=old.txt", "-S", "-emit-llvm", "-o", "-").out)
    assert len(expected) == 3
    assert entry_counts(new_code_with("-g", "-fprofile-sample-use=rewritten")) == expected
    assert entry_counts(new_code_with("-g", "-fprofile-sample-use=old.txt")) != expected
    assert "geo" not in profdata("merge", "--sample", "--text", "rewritten").out


def test_temporal_traces_follow():
    trace = ":ir\n:temporal_prof_traces\n1\n1\n1\n_ZN3geo1fEv,main\n\n"
    Path("in.txt").write_text(trace + "_ZN3geo1fEv\n1\n1\n5\n\nmain\n1\n1\n5\n")
    assert "\n_ZN3lib6shapes1fEv,main" in profkit("merge", "--text", REMAP, "in.txt").out


def test_mistakes():
    Path("old.txt").write_text("main:1:1\n 1: 1\n")
    warnings = profkit("merge", REMAP, "old.txt", "-o", "out").err
    assert "rules: line 1: no name in the profile has '3geo'" in warnings and "no name changed" in warnings
    for flags, message in [
        ([REMAP, "-r", "rules"], "can be used at a time"),
        (["--new-symbols=rules"], "--new-symbols needs --itanium-remapping-file"),
        ([REMAP, "--new-symbols=out"], "out: not a list of symbols"),
        (["--itanium-remapping-file=absent"], "absent: cannot open"),
    ]:
        assert message in profkit("merge", *flags, "old.txt", "-o", "never", status=1).err
    assert not Path("never").exists()
