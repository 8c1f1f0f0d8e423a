"""Fitted counts: those of lines, as the compiler will read them. Each program's true counts are known."""

import csv
import json
import re
from pathlib import Path

import pytest
from gen.test_gcc import all_of, gcc, instructions_of, write_counts
from support import BUILD, PROFKIT, profkit, run

MAIN = """
#include <stdlib.h>
volatile unsigned sink;
int main(int argc, char **argv) {
    for (long n = atol(argv[1]); n; n--) sink = work(n, 12 + argc);
}
"""
TURNS = 14  # the second argument of `work`
WORK = "__attribute__((noinline)) unsigned work(unsigned x, int n) {\n"


def clang(*flags, output="app"):
    return run("clang-22", "-O2", "-g", "app.c", *flags, "-o", output)


def write(source):
    Path("app.c").write_text(source + MAIN)


def record(rounds=5_000_000):
    run(BUILD / "profkit", "record", "--method=software", "-F", 1000, "-o", "recording", "./app", rounds)


def gen(*flags):
    return profkit("gen", "--binary=app", "--perfdata=recording", "-o", "profile", *flags)


def runs_per_call(function="work"):
    """By location."""
    text = profkit("merge", "--sample", "--text", "profile").out
    head, body = re.search(rf"(?m)^{function}:\d+:(\d+)\n((?: .*\n)*)", text).groups()
    return {place: int(count) / int(head) for place, count in re.findall(r"(?m)^ ([\d.]+): (\d+)", body)}


def loaded_by_clang():
    """The module, just after the profile is applied."""
    return clang("-fprofile-sample-use=profile", "-mllvm", "-print-after=sample-profile", "-c", output="o").err


def test_clang_learns_the_turns_of_a_loop_on_one_line():
    write(WORK + '_Pragma("nounroll") for (int i = 0; i < n; i++) x = x * 7 ^ x >> 3;\nreturn x;\n}\n')
    clang()
    record()

    def turns():
        module = loaded_by_clang()
        body = re.search(r"(?s)define [^\n]*@work\(.*?\n}", module)[0]
        number = re.search(r"br i1 .*!prof (!\d+)", body)[1]
        inside, out = map(int, re.search(rf'{number} = .*"branch_weights", i32 (\d+), i32 (\d+)', module).groups())
        return inside / out

    gen()
    assert turns() == pytest.approx(TURNS, rel=0.1)
    assert json.loads(profkit("check", "profile", "--binary=app", "--json").out)["stale"] == []
    gen("--fit-counts=0")
    assert turns() < 2


def test_loops_on_one_line_inside_each_other():
    loops = '_Pragma("nounroll") for (int i = 0; i < n; i++) _Pragma("nounroll") for (int j = 0; j < n; j++)'
    write(f"{WORK}{loops} x = x * 7 ^ x >> 3;\nreturn x;\n}}\n")
    clang()
    record(500_000)
    gen()
    runs = runs_per_call()
    assert [runs["1"], runs["1.1"], runs["1.3"]] == pytest.approx([1, TURNS + 1, TURNS * (TURNS + 1)], rel=0.15)


def test_clang_enters_a_loop_whose_first_test_was_merged_into_other_code():
    loop = '_Pragma("nounroll") for (int i = 0; i < n; i++)\nx = x * 7 ^ x >> 3;\n'
    write(
        f"static unsigned mix(unsigned x, int n) {{\n{loop}return x;\n}}\n{WORK}if (n > 0)\nx = mix(x, n);\nreturn x;}}"
    )
    clang("-fdebug-info-for-profiling")
    record()

    def turns(*flags):
        gen(*flags)
        weights = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', loaded_by_clang())
        inside, out = max((int(inside), int(out)) for inside, out in weights)
        return inside / max(out, 1)

    assert turns() == pytest.approx(TURNS, rel=0.1)
    assert turns("--fit-counts=0") > 100


def test_the_second_inlinee_of_a_line_keeps_its_counts_and_is_not_counted_twice():
    helpers = "".join(f"unsigned {name}(unsigned x) {{\nreturn x * 9 ^ x >> {len(name)};\n}}\n" for name in ["f", "gg"])
    write(f"{helpers}{WORK}return f(x) * gg(n);\n}}\n")
    clang()
    record(50_000_000)

    def entry_count_and_weight(*flags):
        gen(*flags)
        module = loaded_by_clang()
        number = re.search(r"define [^\n]*@gg\([^\n]*!prof (!\d+)", module)[1]
        count = int(re.search(rf'{number} = !{{!"function_entry_count", i64 (-?\d+)', module)[1])
        return count, json.loads(profkit("top", "profile", "--json").out)["weight"]

    (fitted, weight), (unfitted, true_weight) = entry_count_and_weight(), entry_count_and_weight("--fit-counts=0")
    assert unfitted <= 0 and fitted > 100 and weight == true_weight


def test_gccs_format_keeps_the_mark_of_a_copy():
    write(f"static unsigned f(unsigned x) {{\nreturn x * 9 ^ x >> 3;\n}}\n{WORK}return f(x) + n;\n}}\n")
    gcc(12, "app.c", "-o", "app")
    record(50_000_000)

    def weight_of_f(*flags):
        profkit("gen", "--binary=app", "--perfdata=recording", "-o", "first", *flags)
        profkit("merge", "first", "-o", "merged")
        rows = csv.DictReader(profkit("export", "merged", "--format=csv").out.splitlines())
        return next(int(row["weight"]) for row in rows if row["function"] == "f")

    assert weight_of_f() == pytest.approx(weight_of_f("--fit-counts=0"), rel=0.1)


def test_rust_gets_no_copies_of_inlinees(workshop):
    text = profkit("gen", *workshop.inputs("rust"), "--format=text", "-o", "-").out
    assert re.search(r"(?m)^  \d", text) and "!Attributes" not in text


def test_the_copies_of_an_unswitched_loop_are_added_up():
    body = 'x += x >> 5;\nif (is_odd)\n__asm__ volatile("nop");\nelse\n__asm__ volatile("nop; nop");\n'
    write(f'{WORK}int is_odd = x & 1;\n_Pragma("nounroll") for (int i = 0; i < n; i++) {{\n{body}}}\nreturn x;\n}}\n')
    clang("-O3", "-fdebug-info-for-profiling")
    record()
    gen()
    assert [runs_per_call()[line] for line in "357"] == pytest.approx([TURNS, TURNS / 2, TURNS / 2], rel=0.1)
    gen("--fit-counts=0")
    assert runs_per_call()["3"] == pytest.approx(TURNS / 2, rel=0.1)


@pytest.mark.parametrize("release", [12, 16])
def test_what_gcc_hoists_out_of_a_loop_is_counted_there(release):
    write(
        WORK
        + "unsigned sum = 0;\ndo {\nunsigned step = x * x * x;\nsum = sum * 7 ^ step;\n} while (--n);\nreturn sum;}"
    )
    gcc(release, "app.c", "-o", "app")
    record()
    gen()
    assert runs_per_call()["3"] == pytest.approx(TURNS, rel=0.1)
    gen("--fit-counts=0")
    assert runs_per_call()["3"] == pytest.approx(1, rel=0.1)


def test_the_way_to_a_sampled_loop_has_run():
    checks = "".join(f'if (x == {i * i})\nreturn puts("{i}");\n' for i in range(2, 5))
    write(f"#include <stdio.h>\n{WORK}{checks}do\nx = x * 7 ^ x >> 3;\nwhile (--n);\nreturn x;\n}}\n")
    gcc(16, "app.c", "-o", "app")
    first, _, _ = all_of("work")
    loop = next((it.target, at) for at, it in instructions_of("work").items() if first < (it.target or 0) < at)
    write_counts((*loop, 100_000))
    profkit("gen", "--binary=app", "--unsymbolized-profile=counts", "--use-offset=0", "-o", "profile")
    runs = {place.split(".")[0]: count for place, count in runs_per_call().items()}
    assert [runs[line] for line in "1358"] == [1, 1, 1, 100_000] and runs["2"] == runs["6"] == 0


def test_code_that_never_ran_does_not_make_the_samples_too_few():
    rare = "".join(f"sink = {i};\n" for i in range(400))
    write(f"extern volatile unsigned sink;\n{WORK}if (n == 0) {{\n{rare}}}\nreturn x * 3;\n}}\n")
    clang()
    first, last, _ = all_of("work")
    Path("llvm-profgen").symlink_to(PROFKIT)

    def warns(count, *program):
        write_counts((first, first, count), (last, last, count))
        flags = ["--binary=app", "--unsymbolized-profile=counts", "--use-offset=0", "-o", "profile"]
        return "samples are too few" in run(*program, *flags).err

    assert warns(2, PROFKIT, "gen") and not warns(500, PROFKIT, "gen") and warns(500, "./llvm-profgen")


def test_the_outer_loop_of_a_line_has_started_although_other_code_was_moved_into_it():
    loops = '_Pragma("nounroll") for (int i = 0; i < n; i++) _Pragma("nounroll") for (int j = 0; j < 3; j++)'
    write(f"#define MIX(x) x = x * 7 ^ x >> 3\n{WORK}unsigned step = 0;\n{loops} MIX(x) + step;\nreturn x;\n}}\n")
    # The line table puts a statement of the outer loop on the line before.
    source = Path("app.c").read_text().replace("i++) ", 'i++) {\n#line 3\n__asm__ volatile("nop");\n#line 4\n')
    Path("app.c").write_text(source.replace("+ step;", "+ step; }"))
    clang()
    record(2_000_000)
    gen()
    runs = runs_per_call()
    assert [runs["2"], runs["2.1"], runs["2.3"]] == pytest.approx([1, TURNS + 1, TURNS * 4], rel=0.15)


def test_clang_promotes_an_indirect_call_that_is_the_second_of_its_line():
    write(
        "typedef unsigned step_fn(unsigned);\nunsigned triple(unsigned x) { return x * 3; }\n"
        "step_fn *volatile chosen = triple;\nstatic step_fn *choice(void) {\nreturn chosen;\n}\n"
        f"{WORK}return choice()(x) + n;\n}}\n"
    )
    clang()
    record(50_000_000)

    def is_promoted(*flags):
        gen(*flags)
        remarks = clang("-fprofile-sample-use=profile", "-Rpass=pgo-icall-prom|sample-profile", output="tuned").err
        return "Promote indirect call to triple" in remarks

    assert is_promoted() and not is_promoted("--fit-counts=0")


def test_rust_keeps_the_counts_of_its_instructions(workshop):
    def lines(*flags):
        text = profkit("gen", *workshop.inputs("rust"), "--format=text", "-o", "-", *flags).out
        return re.findall(r"(?m)^ +[\d.]+: \d+$", text)

    assert lines() == lines("--fit-counts=0") != []


def write_chain_of_calls():
    """Each callee is too large for gcc's own taste."""
    body = "".join(f"x = x * {2 * i + 3} ^ x >> {i % 7 + 1};\n" for i in range(30))
    callees = {"inner": "x", "outer": "inner(x) + 1", "rare": "x + 2"}
    source = "".join(f"unsigned {name}(unsigned x) {{\n{body}return {end};\n}}\n" for name, end in callees.items())
    write(f"{source}{WORK}if (n == 0)\nreturn rare(x) + rare(n) + inner(n);\nreturn outer(x) + 1;\n}}\n")


@pytest.mark.parametrize("release", [12, 14, 16])
def test_gcc_inlines_the_hot_calls(release):
    write_chain_of_calls()
    gcc(release, "app.c", "-o", "app")
    record(3_000_000)

    def calls(*flags):
        gen(*flags)
        gcc(release, "-fauto-profile=profile", "app.c", "-o", "tuned")
        code = run("llvm-objdump-22", "-d", "--disassemble-symbols=work,work.cold", "tuned").out
        return re.findall(r"call.*<(\w+)>", code)

    assert "outer" in calls("--fit-counts=0")
    assert "outer" not in calls() and "rare" in calls()


def test_reports_count_what_gcc_is_to_inline_once():
    write_chain_of_calls()
    gcc(16, "app.c", "-o", "app")
    record(3_000_000)

    def weight(*flags):
        gen(*flags)
        return json.loads(profkit("top", "profile", "--json").out)["weight"]

    assert weight() == pytest.approx(weight("--fit-counts=0"), rel=0.1)
