"""The repair flags of `merge`, on profiles written as text."""

import random
from fractions import Fraction

import pytest
from check.shops import save
from support import FIXTURES, profkit


def instr(name, functions):
    return save(
        name, ":ir\n" + "".join(f"{f}\n1\n{len(c)}\n" + "".join(f"{n}\n" for n in c) for f, c in functions.items())
    )


def merged(*arguments, **options):
    """The text of the result, without comments and blank lines."""
    lines = profkit("merge", "--text", *arguments, **options).out.splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize(
    ("rules", "old", "new"),
    [
        (["/a=/b"], "/a/x.c;f", "/b/x.c;f"),
        (["/a/=/b"], "/a/x.c:f", "/b/x.c:f"),
        (["/a=/b"], "/ab/x.c;f", "/ab/x.c;f"),
        (["/a=/b", "/a/c=/d/"], "/a/c/x.c;f", "/d/x.c;f"),
        (["/a="], "/a/x.c;f", "x.c;f"),
        (["=/a"], "src/x.c;f", "/a/src/x.c;f"),
        (["=/a"], "f", "f"),
        (["x.c=y.c"], "x.c;f", "y.c;f"),
        (["C:\\a=D:\\b"], "C:\\a\\x.c;f", "D:\\b\\x.c;f"),
    ],
)
def test_a_prefix_is_whole_parts_of_a_path(rules, old, new):
    assert merged(instr("p", {old: [1]}), *(f"--path-prefix={rule}" for rule in rules))[1] == new


TRACE = ":ir\n:temporal_prof_traces\n1\n1\n1\n{0},main\n"
CALLS = TRACE + "{0}\n1\n1\n{1}\ng\n1\n1\n9\nmain\n1\n1\n9\n1\n0\n1\n2\n{0}:{1}\ng:{2}\n"


@pytest.mark.parametrize("flag", ["--path-prefix=/a=/b", "--renames=table"])
def test_call_targets_and_traces_follow(flag):
    save("table", "/a/x.c;f /b/x.c;f\n")
    assert merged(save("old", CALLS.format("/a/x.c;f", 7, 2)), flag) == merged(
        save("new", CALLS.format("/b/x.c;f", 7, 2))
    )


def test_call_targets_follow_two_functions_that_swap_names():
    def calls(first, second):
        return f":ir\n{first}\n1\n1\n7\n{second}\n2\n1\n3\nmain\n3\n1\n1\n1\n0\n1\n2\n{first}:7\n{second}:3\n"

    save("table", "f g\ng f\n")
    assert merged(save("old", calls("f", "g")), "--renames=table") == merged(save("new", calls("g", "f")))


def test_an_idle_prefix_is_reported():
    assert (
        "no function's name starts with the path '/c'"
        in profkit("merge", "--text", instr("p", {"f": [1]}), "--path-prefix=/c=/d").err
    )


@pytest.mark.parametrize("factor", ["0.5", "1/3", ".001", "2.75", "4294967295/4294967294"])
def test_scaling_is_exact_and_keeps_what_ran(factor):
    rng = random.Random(factor)
    counts = [0, 1, *(rng.getrandbits(rng.randrange(62)) for _ in range(200))]
    expected = [max(int(n * Fraction(factor) + Fraction(1, 2)), n > 0) for n in counts]
    assert [int(n) for n in merged(instr("p", {"f": counts}), f"--scale={factor}")[4:]] == expected


def test_normalised_inputs_count_alike():
    inputs = [instr("long", {"f": [2000, 1000]}), instr("short", {"g": [5, 2]})]
    assert merged(*inputs, "--normalize") == merged(instr("p", {"f": [2000, 1000], "g": [2143, 857]}))
    weighted = merged(
        "long", "--weighted-input=2,short", "--normalize", "--scale=0.5", "--failure-mode=all", save("bad", "?")
    )
    assert weighted == merged(instr("p", {"f": [1000, 500], "g": [2143, 857]}))


def test_normalising_leaves_the_weight_of_a_raw_trace_whole():
    raw = FIXTURES / "instr" / "clang-22" / "temporalbyte.profraw"
    text = profkit("merge", "--text", "--normalize", f"--weighted-input=3,{raw}").out
    assert "# Weight:\n3\n" in text


def test_a_baseline_is_subtracted_down_to_zero():
    run, start = instr("run", {"f": [100, 3], "g": [7]}), instr("start", {"f": [10, 2], "g": [1, 1], "h": [1]})
    assert merged(run, "--subtract=2,start") == merged(instr("p", {"f": [80, 0], "g": [7]}))
    assert "start: 2 of its functions are not subtracted" in profkit("merge", "--text", run, f"--subtract={start}").err
    calls = merged(save("a", CALLS.format("f", 9, 5)), "--subtract", save("b", CALLS.format("f", 8, 1)))
    assert calls[-3:] == ["2", "g:4", "f:1"]


SAMPLES = "main:{}:{}\n 1: {} lex:{}\n 2: parse:{}\n  1: {}\n"
CONTEXTS = "[main]:{}:{}\n 1: {} lex:{}\n[main:2 @ parse]:{}:0\n 1: {}\n"


@pytest.mark.parametrize("form", [SAMPLES, CONTEXTS])
def test_samples_are_reweighed_at_every_level(form):
    def profile(name, factor):
        return save(name, form.format(*(n * factor for n in (100, 2, 30, 20, 60, 50))))

    assert merged(profile("a", 10), "--scale=0.3") == merged(profile("expected", 3))
    assert merged(profile("a", 10), profile("b", 1), "--normalize") == merged(profile("expected", 20))
    profkit("merge", "--use-md5", profile("b", 4), "-o", "hashed")
    assert merged("a", "--subtract=b") == merged("a", "--subtract=hashed") == merged(profile("expected", 6))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale=0"], "above zero"),
        (["--scale=1/0"], "above zero"),
        (["--scale=half"], "not 'half'"),
        (["--scale=8"], "does not fit"),
        (["--normalize"], "too large"),
        (["--normalize", "-"], "reads each input twice"),
        (["--path-prefix=/a"], "OLD=NEW"),
        (["--path-prefix=/a=/b", "--renames=p"], "only one of"),
        (["--subtract=absent"], "absent"),
        (["--subtract=front"], "cannot subtract front"),
        (["--subtract=empty"], "no functions"),
    ],
)
def test_bad_requests_write_nothing(flags, message, tmp_path):
    save("front", "f\n1\n1\n1\n")
    save("empty", "")
    assert message in profkit("merge", instr("p", {"f": [2**62]}), *flags, "-o", "out", status=1).err
    assert not (tmp_path / "out").exists()
