"""A fault in one function costs no other function its counts, and no count is taken twice."""

import os
import shutil
from pathlib import Path

import pytest
from raw_profiles import IR, Function, raw_profile
from support import CLANG_RELEASES, PROFKIT, profkit, run

IMPOSSIBLE = 1 << 63
TEMPORAL = 1 << 63


def text_of(*arguments):
    return profkit("merge", "--text", *arguments).out


def one_run(spoiled_count, with_spoiled=True):
    spoiled = [Function("spoiled", 2, [4, spoiled_count], b"\x03", sizes=[[(8, 4)]])] * with_spoiled
    return [Function("first", 1, [5], sizes=[[(1, 2)]]), *spoiled, Function("last", 3, [6], b"\x10", sizes=[[(2, 3)]])]


@pytest.mark.parametrize("mode", ["warn", "all"])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("others", [[], ["good", "good"]])
def test_a_lenient_merge_drops_only_the_run_of_a_function_with_an_impossible_count(mode, threads, others):
    Path("good").write_bytes(raw_profile(one_run(9), flags=IR))
    Path("bad").write_bytes(raw_profile(one_run(IMPOSSIBLE), flags=IR))
    Path("without").write_bytes(raw_profile(one_run(0, with_spoiled=False), flags=IR))
    merged = profkit("merge", "--text", f"--failure-mode={mode}", "-j", threads, *others, "bad", *others)
    assert merged.out == text_of(*others, "without", *others)
    (warning,) = merged.err.splitlines()
    assert warning.startswith("warning: bad: offset 0x150: damaged: spoiled: a count of 9,223,372,036,854,775,808")
    assert warning.endswith("this run of the function is left out")


def test_a_strict_merge_names_the_function_and_show_shows_the_damage():
    Path("bad").write_bytes(raw_profile(one_run(IMPOSSIBLE), flags=IR))
    assert "spoiled: a count of" in profkit("merge", "bad", "-o", "out", status=1).err
    assert not Path("out").exists()
    assert f"[4, {IMPOSSIBLE}]" in profkit("show", "--function=spoiled", "--counts", "bad").out


def test_a_spoiled_function_leaves_the_trace():
    functions = [Function("early", 1, [1, 5]), Function("spoiled", 1, [2, IMPOSSIBLE]), Function("late", 1, [3, 5])]
    Path("bad").write_bytes(raw_profile(functions, flags=IR | TEMPORAL))
    assert "\nearly,late,\n" in text_of("--failure-mode=warn", "bad")


def test_a_file_of_garbage_gives_few_warnings():
    Path("bad").write_bytes(raw_profile([Function(f"f{i}", 1, [IMPOSSIBLE]) for i in range(500)]))
    warnings = profkit("merge", "--failure-mode=warn", "bad", "-o", "out").err.splitlines()
    assert len(warnings) == 11 and "490 more functions" in warnings[-1]


@pytest.mark.parametrize("flags", [[], ["--remove-inputs"]])
def test_the_watcher_follows_the_failure_mode(flags):
    Path("in").mkdir()
    Path("in/bad.profraw").write_bytes(raw_profile(one_run(IMPOSSIBLE), flags=IR))
    expected = text_of("--failure-mode=warn", "in")
    watch = ["merge", "--watch=in", "--text", "-o", "out", *flags]
    assert "spoiled: a count of" in profkit(*watch, "--", "true", status=1).err
    assert "spoiled: a count of" in profkit(*watch, "--failure-mode=warn", "--", "true").err
    assert Path("out").read_text() == expected


@pytest.mark.parametrize("form", ["raw", "indexed", "text"])
def test_a_function_with_two_shapes_gives_one_warning(form):
    Path("first").write_bytes(raw_profile([Function("f", 7, [1]), Function("g", 7, [1])]))
    later = [f"later{i}" for i in range(6)]
    for i, name in enumerate(later):  # three different programs, each run twice
        Path(name).write_bytes(
            raw_profile([Function("f", 7, [1, 2]), Function("g", 7, [1, 2]), Function("h", i % 3, [1])])
        )
        if form != "raw":
            profkit("merge", name, "-o", name, *["--text"] * (form == "text"))
    warnings = profkit("merge", "first", *later, "-o", "out").err.splitlines()
    assert sorted(line.split(": ")[1:4] for line in warnings) == [["later0", name, "counter mismatch"] for name in "fg"]


@pytest.mark.parametrize("form", ["raw", "indexed", "text", "intermediate"])
def test_a_shape_that_never_ran_gives_way_to_the_first_that_did(form):
    runs = [[0], [0, 0], [5, 4, 1], [9, 9, 9, 9], [0], [5, 4, 1]]
    inputs = [f"run{i}" for i in range(len(runs))]
    for i, (name, counts) in enumerate(zip(inputs, runs, strict=True)):
        others = [Function("f", 6, [1]), Function("f", 8 + i, [2]), Function(f"g{i}", 1, [3])]
        Path(name).write_bytes(raw_profile([Function("f", 7, counts), *others]))
        Path(f"{name}-alone").write_bytes(raw_profile([Function("f", 7, counts)] * (len(counts) == 3) + others))
        if form in ("indexed", "text"):
            profkit("merge", name, "-o", name, *["--text"] * (form == "text"))
    expected = text_of(*(f"{name}-alone" for name in inputs))
    if form == "intermediate":
        profkit("merge", "--intermediate", *inputs, "-o", "shard")
        inputs = ["shard"]
    result = profkit("merge", "--text", *inputs)
    assert result.out == expected and "10\n8\n2\n" in expected
    assert result.err.count("counter mismatch") == 1


def test_a_worse_mismatch_is_still_reported():
    Path("first").write_bytes(raw_profile([Function("f", 7, [1])]))
    Path("sites").write_bytes(raw_profile([Function("f", 7, [1], sizes=[[(8, 1)]])]))
    Path("counters").write_bytes(raw_profile([Function("f", 7, [1, 2])]))
    err = profkit("merge", "first", "sites", "sites", "counters", "sites", "counters", "-o", "out").err
    assert [line.split(": ")[3] for line in err.splitlines()] == ["value site count mismatch", "counter mismatch"]


HOOK = "__attribute__((weak, noinline)) void hook(void (*call)(void)) { call(); }\n"
MAIN = """
void other(void);
static void callee(void) {}
int main(void) { hook(callee); hook(callee); other(); return 0; }
"""
OTHER = "static void nothing(void) {}\nvoid other(void) { hook(nothing); }\n"


def run_with_hooks(release, second_hook, *flags):
    Path("one.c").write_text(HOOK + MAIN)
    Path("two.c").write_text(second_hook + OTHER)
    run(f"clang-{release}", *flags, "one.c", "two.c", "-o", "app")
    run("./app", env={"LLVM_PROFILE_FILE": "app.profraw"})


@pytest.mark.parametrize("release", CLANG_RELEASES)
@pytest.mark.parametrize("flag", ["-fprofile-instr-generate", "-fprofile-generate"])
def test_a_weak_function_defined_twice_counts_once(release, flag):
    run_with_hooks(release, HOOK, flag)
    profkit("merge", "app.profraw", "-o", "merged")
    shown = profkit("show", "--function=hook", "--counts", "--ic-targets", "merged").out
    assert "Functions shown: 1\n" in shown and ("Function count: 3\n" in shown or "Block counts: [3]" in shown)
    if flag == "-fprofile-generate":
        assert "callee,          2 ]" in shown and "nothing,          1 ]" in shown
    raw, merged = (profkit("show", "--function=hook", "--counts", name).out for name in ("app.profraw", "merged"))
    assert raw == merged


def test_a_weak_definition_that_lost_never_ran():
    rival = "__attribute__((weak)) void hook(void (*call)(void)) { if (call) call(); }\n"
    run_with_hooks(22, rival, "-fprofile-instr-generate")
    profkit("merge", "app.profraw", "-o", "merged")
    for name in ("app.profraw", "merged"):
        shown = profkit("show", "--function=hook", "--counts", name).out
        assert "Counters: 1\n    Function count: 3\n" in shown
        assert "Counters: 2\n    Function count: 0\n    Block counts: [0]" in shown


def test_a_weak_function_is_in_the_trace_once():
    run_with_hooks(22, HOOK, "-fprofile-generate", "-ftemporal-profile")
    assert text_of("app.profraw").count("hook,") == 1


def test_a_lack_of_descriptors_never_makes_an_input_bad():
    names = [f"in{i}" for i in range(8)]
    for name in names:
        Path(name).write_text(":ir\nhit\n1\n1\n1\n" + "".join(f"f{i}\n1\n1\n1\n" for i in range(3000)))
    merge = [PROFKIT, "merge", "--instr", "--failure-mode=all", "-j", 8, *names, "-o", "out"]
    done = run(
        "sh", "-c", 'ulimit -n 5 && exec "$@"', "sh", *merge, status=None, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    if done.returncode:
        assert "Too many open files" in done.err and not Path("out").exists()
    else:
        assert "Block counts: [8]" in profkit("show", "--function=hit", "--counts", "out").out


def test_a_contextual_profile_is_named_with_the_tool_that_reads_it():
    tool = shutil.which("llvm-ctxprof-util", path=f"/usr/lib/llvm-22/bin{os.pathsep}{os.environ['PATH']}")
    if not tool:
        pytest.skip("this distribution has no llvm-ctxprof-util")
    Path("in.yaml").write_text("Contexts:\n  - Guid: 1000\n    TotalRootEntryCount: 5\n    Counters: [1, 2]\n")
    run(tool, "fromYAML", "--input=in.yaml", "--output=in")
    for command in (["show"], ["top"], ["order"], ["overlap", "in"], ["merge", "-o", "out"], ["show", "--sample"]):
        err = profkit(*command, "in", status=1).err
        assert "is a contextual profile" in err and "llvm-ctxprof-util toYAML" in err
    assert "1000" in run(tool, "toYAML", "--input=in").out


def test_a_function_may_be_named_like_that_signature():
    Path("in").write_text("CTXP_init\n1\n1\n5\n")
    assert text_of("in").startswith("CTXP_init\n")


def test_reports_find_the_counts_of_a_killed_run():
    Path("app.profkit-7_1.profraw").write_bytes(raw_profile([Function("f", 1, [5])]))
    assert "Function count: 5" in profkit("show", "--function=f", "app.profraw").out
    assert "overlap: 100.000%" in profkit("overlap", "app.profraw", "app.profraw").out
    assert "Ordered 0 functions" in profkit("order", "app.profraw").out
    Path("app.profkit-8_1.profraw").write_bytes(raw_profile([Function("f", 1, [5])]))
    assert "Function count: 10" in profkit("show", "--function=f", "app.profraw").out
    Path("app.profraw").write_bytes(raw_profile([Function("f", 1, [100])]))
    assert "Function count: 110" in profkit("show", "--function=f", "app.profraw").out
    assert "would replace the input" in profkit("show", "app.profraw", "-o", "app.profraw", status=1).err
    assert "No such file" in profkit("show", "absent/app.profraw", status=1).err


def test_overlap_adds_up_the_modules_of_a_raw_file():
    module = raw_profile([Function("f", 1, [50])])
    Path("test").write_bytes(module + module)
    Path("base").write_bytes(raw_profile([Function("f", 1, [50]), Function("g", 1, [50])]))
    assert "Edge profile overlap: 50.000%" in profkit("overlap", "base", "test").out
