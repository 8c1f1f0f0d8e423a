"""`merge --supplement-instr-with-sample`."""

import hashlib
import re
from pathlib import Path

import pytest
from support import profdata, profkit, run

HOT_MARK = 2**64 - 1
TRAINED = "trained\n1\n1\n1000000\n"


def supplement(counters, samples, *flags, tool=profkit):
    Path("counters").write_text(counters)
    if samples:
        Path("samples").write_text(samples)
    flags = ["--suppl-min-size-threshold=0", "--instr-prof-cold-threshold=10", *flags]
    result = tool("merge", "--text", "--supplement-instr-with-sample=samples", *flags, "counters", "-o", "out")
    result.text = re.sub(r"(?m)^#.*\n", "", Path("out").read_text())
    return result


def test_clang_then_takes_the_untrained_function_as_hot():
    Path("app.c").write_text("""volatile int sink;
        __attribute__((noinline)) void untrained(void) { sink++; }
        int main(int argc, char **argv) { for (int i = 0; i < 1000; i++) if (argc > 1) untrained(); else sink--; }""")
    run("clang-22", "-O1", "-fprofile-generate", "app.c", "-o", "app")
    run("./app", env={"LLVM_PROFILE_FILE": "app.profraw"})
    Path("samples").write_text("untrained:500:500\n 0: 500\n")

    def attributes(*flags):
        profkit("merge", "app.profraw", *flags, "-o", "app.profdata")
        ir = run("clang-22", "-O1", "-fprofile-use=app.profdata", "-S", "-emit-llvm", "app.c", "-o", "-").out
        group = re.search(r"define .*@untrained.* (#\d+)", ir)[1]
        return re.search(rf"attributes {group} = (.*)", ir)[1].split()

    assert "hot" not in attributes()
    assert "hot" in attributes("--supplement-instr-with-sample=samples", "--suppl-min-size-threshold=0")


def test_scaling_is_exact_where_the_product_needs_more_than_64_bits():
    counters = f":ir\ntrained\n1\n1\n{2**62}\nf\n1\n2\n8\n4\n"
    ours, theirs = (supplement(counters, "f:9:9\n 1: 9\n", tool=tool) for tool in (profkit, profdata))
    assert f"f\n1\n2\n{3 * 2**62}\n{3 * 2**61}\n" in ours.text and ours.err == ""
    assert f"{3 * 2**62}" not in theirs.text


def test_a_count_that_reaches_the_ceiling_is_reported():
    result = supplement(f":ir\ntrained\n1\n1\n{2**63}\nf\n1\n1\n8\n", "f:9:9\n 1: 9\n")
    assert "warning: f: counter overflow" in result.err
    assert f"f\n1\n1\n{HOT_MARK - 2}\n" in result.text


def test_counters_that_tell_something_are_scaled():
    result = supplement(f":ir\n{TRAINED}f\n1\n2\n4\n1\n", "f:9:9\n 1: 9\n")
    assert "f\n1\n2\n3000000\n750000\n" in result.text


@pytest.mark.parametrize("tool", [profkit, profdata])
def test_a_local_function_is_found_under_its_unique_name(tool):
    suffix = int(hashlib.md5(b"dir/a.c").hexdigest(), 16)
    result = supplement(f":ir\n{TRAINED}dir/a.c;f\n1\n1\n0\n", f"f.__uniq.{suffix}:9:9\n 1: 9\n", tool=tool)
    assert f"dir/a.c;f\n1\n1\n{HOT_MARK}\n" in result.text


def test_a_name_that_two_files_have_is_reported_and_left():
    result = supplement(f":ir\n{TRAINED}a.c;f\n1\n1\n0\nb.c;f\n1\n1\n0\n", "f:9:9\n 1: 9\n")
    assert "warning: f: several files" in result.err
    assert str(HOT_MARK) not in result.text


def test_samples_with_hashed_names_count():
    Path("named").write_text("f:9:9\n 1: 9\n")
    profdata("merge", "--sample", "--use-md5", "named", "-o", "samples")
    counters = f":ir\n{TRAINED}f\n1\n1\n0\n"
    assert str(HOT_MARK) not in supplement(counters, None, tool=profdata).text
    assert str(HOT_MARK) in supplement(counters, None).text


def test_traces_and_filters_are_not_lost():
    counters = f":ir\n:temporal_prof_traces\n1\n1\n1\ntrained,\n{TRAINED}f\n1\n1\n0\n"
    theirs, ours = (supplement(counters, "f:9:9\n 1: 9\n", "--function=trained", tool=t) for t in (profdata, profkit))
    assert "trained,\n" in ours.text and "\nf\n" not in ours.text
    assert "trained,\n" not in theirs.text and "\nf\n" in theirs.text


def test_a_release_that_would_misread_the_marks_is_refused():
    Path("counters").write_text(TRAINED)
    error = profkit("merge", "--supplement-instr-with-sample=x", "--llvm-version=15", "counters", status=1).err
    assert "release 16 or later" in error
