"""Instrumentation profiles, against fresh ones and against what clang accepts."""

from pathlib import Path

import pytest
from check.shops import NEW_BRANCH, RUSTC, as_json, needs_rust, source
from match.editing import Program, as_text, build, count, counters, match, overlap, records
from support import profdata, profkit, run

IR, FRONT_END = ["-fprofile-generate"], ["-fprofile-instr-generate"]
MARK = "__profkit_matched"


def complaints(profile, flags, compiler="clang-22"):
    use = "-fprofile-use" if IR[0] in flags else "-fprofile-instr-use"
    warnings = ["-Wprofile-instr-missing", "-mllvm", "-pgo-warn-missing-function"]
    return run(compiler, "-O2", f"{use}=../{profile}", *warnings, "-S", "-emit-llvm", "app.c", cwd="new").err


def versions(seed, flags, compiler="clang-22"):
    program = Program(seed)
    texts = {"old": program.text(), "new": program.edit(8).text()}
    return [build(folder, text, *flags, compiler=compiler) for folder, text in texts.items()]


@pytest.mark.parametrize(
    ("seed", "flags", "compiler"),
    [
        (1, IR, "clang-22"),
        (2, [*IR, "-g"], "clang-22"),
        (3, IR, "clang-14"),
        (4, [*IR, "-fprofile-update=atomic", "-no-pie"], "clang-19"),
        (5, FRONT_END, "clang-22"),
        (6, [*FRONT_END, "-O0"], "clang-22"),
        (7, [*FRONT_END, "-g"], "clang-16"),
    ],
)
def test_random_edits_give_nearly_the_fresh_profile(seed, flags, compiler):
    old, new = versions(seed, flags, compiler)
    stale, fresh = count(old), count(new)
    report = match(stale, old, new)

    assert overlap(counters(fresh), counters(stale)) < 0.9
    assert overlap(counters(fresh), counters("matched")) > 0.95
    assert report["inferred_share"] > 0.05 and report["dropped_share"] < 0.05
    assert sum(report[f"{outcome}_weight"] for outcome in ("kept", "moved", "inferred", "dropped")) == report["weight"]
    assert complaints(stale, flags, compiler) and not complaints("matched", flags, compiler)
    before, after, wanted = records(stale), records("matched"), records(fresh)
    assert all(after[name] == record for name, record in before.items() if wanted.get(name, [0])[0] == record[0])
    assert {name: values for name, (_, _, values) in after.items() if name != MARK} == {
        name: values for name, (_, _, values) in wanted.items()
    }


def test_an_unchanged_program_gets_the_same_profile():
    app = build("old", Program(1).text(), *IR)
    report = match(count(app), app, app)
    assert (report["kept_share"], report["changed"]) == (1, [])
    assert Path("matched").read_bytes() == Path(f"{app}.profdata").read_bytes()


SMALL = """
#include <stdlib.h>
volatile int sink;
__attribute__((noinline)) int first(int x) { if (x % 3) sink++; if (x % 5) sink--; if (x % 7) sink = 3; return x; }
__attribute__((noinline)) int second(int x) { return sink; }
int (*volatile hook)(int) = first, (*volatile other)(int) = second;
__attribute__((noinline)) void unused(int x) { if (x) sink++; /* UNUSED */ }
int main(int argc, char **argv) {
    for (int i = atoi(argv[1]); i; i--) {
        /* EDIT */
        if (i % 4) sink = hook(i);
    }
}
"""


def test_call_targets_follow_a_new_site_and_a_new_name():
    text = SMALL.replace("first", "primary").replace("/* EDIT */", "if (sink == -99) other(i);")
    old, new = build("old", SMALL, *IR), build("new", text, *IR)
    report = match(count(old), old, new)
    assert {(row["function"], row["new_function"]) for row in report["changed"]} == {
        ("first", "primary"),
        ("main", None),
    }
    assert "primary:1500" in records("matched")["main"][2]
    assert records("matched")["main"][2] == records(count(new))["main"][2]


@pytest.mark.parametrize("new_flags", [[], ["-ftemporal-profile"]])
def test_timestamps_are_no_counters(new_flags):
    old = build("old", SMALL, *IR, "-ftemporal-profile")
    new = build("new", SMALL.replace("/* EDIT */", "if (sink == -99) other(i);"), *IR, *new_flags)
    stale = count(old)
    assert [row["function"] for row in as_json("check", stale, f"--binary={new}")["stale"]] == ["main"]
    match(stale, old, new)
    assert overlap(counters(count(new)), counters("matched")) > 0.97


def test_an_edited_function_that_never_ran_stays_cold():
    old, new = build("old", SMALL, *IR), build("new", SMALL.replace("/* UNUSED */", "if (x > 9) rand();"), *IR)
    match(count(old), old, new)
    assert records("matched")["unused"] == records(count(new))["unused"]


@pytest.mark.parametrize("compiler", ["clang-16", "clang-19", "clang-22"])
def test_the_first_large_function_gets_the_version_that_its_hash_needs(compiler):
    """Small functions hash alike in every release, so their profile does not tell which one it is for."""
    text = SMALL.replace("if (x % 7) sink = 3;", "")
    edited = text.replace("/* EDIT */", "if (sink == -99) abort(); if (sink == -7) rand(); if (sink > 1e9) exit(1);")
    old, new = build("old", text, *FRONT_END, compiler=compiler), build("new", edited, *FRONT_END, compiler=compiler)
    assert match(count(old), old, new)["inferred_weight"]
    assert not complaints("matched", FRONT_END, compiler)


def test_an_old_binary_that_was_not_profiled_is_named():
    old, new = build("old", SMALL, *IR), build("new", SMALL.replace("/* EDIT */", "if (sink == -99) abort();"), *IR)
    command = ["match", count(old), f"--binary={new}", "-o", "matched"]
    assert "new/app: 1 of its functions differ" in profkit(*command, f"--old-binary={new}").err
    assert profkit(*command, f"--old-binary={old}").err == ""


def test_a_rewritten_function_is_left_as_it_was():
    body = 'for (char *p = getenv("A"); p && *p; p++) switch (*p) { case 1: free(p); case 7: srand(x); } return 0;'
    text = SMALL.replace("if (x % 3) sink++; if (x % 5) sink--; if (x % 7) sink = 3; return x;", body)
    old, new = build("old", SMALL, *IR), build("new", text, *IR)
    stale = count(old)
    (row,) = match(stale, old, new)["changed"]
    assert (row["function"], row["inferred_weight"]) == ("first", 0) and row["dropped_weight"]
    assert as_text("matched") == as_text(stale)


def test_without_the_old_binary_only_names_change():
    text = SMALL.replace("first", "primary").replace("/* EDIT */", "if (sink == -99) other(i);")
    old, new = build("old", SMALL, *IR), build("new", text, *IR)
    stale = count(old)
    assert "without the old binary" in profkit("match", stale, f"--binary={new}", "-o", "matched").err
    assert records("matched")["primary"] == records(stale)["first"]
    assert records("matched")["main"][:2] == records(stale)["main"][:2]


def test_a_changed_signature_and_another_file():
    text = SMALL.replace("int first", "static int first")
    edited = text.replace("void unused(int x)", "void unused(long x)").replace(
        "first(int x) {", "first(int x) { if (x < 0) abort();"
    )
    edited = edited.replace("int main", "int total(long);\nint main").replace("hook(i)", "hook(i) + total(i)")
    total = "__attribute__((noinline)) int total(TYPE n) { for (; n % 8; n--) sink++; BRANCH return sink; }"
    text = text.replace("int main", "int total(int);\nint main").replace("hook(i)", "hook(i) + total(i)")
    old = build(
        "old", text + total.replace("TYPE", "int").replace("BRANCH", ""), *IR, compiler="clang++-22", source="a.cpp"
    )
    edited += total.replace("TYPE", "long").replace("BRANCH", "if (n < 0) abort();")
    new = build("new", edited, *IR, compiler="clang++-22", source="b.cpp")
    report = match(count(old), old, new)
    renamed = {row["function_symbol"]: row["new_function_symbol"] for row in report["changed"]}
    assert renamed == {"a.cpp;_ZL5firsti": "b.cpp;_ZL5firsti", "_Z5totali": "_Z5totall"}
    assert overlap(counters(count(new)), counters("matched")) > 0.99


@needs_rust
def test_a_new_crate_hash_and_an_edit():
    for folder, edits in (("old", []), ("new", [NEW_BRANCH["rs"]])):
        flags = ["-O", "-Cprofile-generate", f"-Cmetadata={folder}"]
        run(RUSTC, *flags, Path(source(f"{folder}/shop.rs", *edits)).name, "-o", "app", cwd=folder)
    stale, fresh = count("old/app"), count("new/app")
    match(stale, "old/app", "new/app")
    assert overlap(counters(fresh), counters(stale)) < 0.1
    assert overlap(counters(fresh), counters("matched")) > 0.9


def test_cov_refuses_matched_counts_even_after_a_merge():
    old, new = versions(5, [*FRONT_END, "-fcoverage-mapping"])
    match(count(old), old, new)
    profdata("merge", "--sparse", "matched", count(new), "-o", "mixed")
    profkit("merge", "--function=step", "matched", "-o", "chosen")
    profkit("merge", "--no-function=^_", "matched", "-o", "trimmed")
    profkit("merge", "--sparse", "mixed", "--subtract=matched", "-o", "less")
    for profile in ("matched", "mixed", "chosen", "trimmed", "less"):
        error = profkit("cov", "report", new, f"-instr-profile={profile}", status=1).err
        assert f"{profile}: has counts that were matched" in error
    profkit("cov", "report", new, f"-instr-profile={new}.profdata")
    assert as_json("check", "matched", f"--binary={new}")["stale"] == []


def test_check_prints_a_command_that_works():
    old, new = versions(1, IR)
    command = profkit("check", count(old), f"--binary={new}").out.split("  profkit ")[1].splitlines()[0]
    assert "% inferred" in profkit(*command.replace("PROFILED", old).split()).out


def test_the_wrong_files_are_refused():
    old = build("old", SMALL, *IR)
    profile, plain, front_end = count(old), build("plain", SMALL), build("front", SMALL, *FRONT_END)
    other = build("other", "int main(int n, char **v) { while (n--) v[n] = 0; }", *IR)
    for old_binary, binary, output, message in [
        (old, plain, "out", "plain/app: not instrumented"),
        (old, front_end, "out", "front/app: has front-end instrumentation"),
        (other, old, "out", "other/app: has none of the profile's functions"),
        (old, old, profile, profile),
        (old, old, "-", "needs -o FILE"),
    ]:
        command = ["match", profile, f"--old-binary={old_binary}", f"--binary={binary}", "-o", output]
        assert message in profkit(*command, status=1).err
    assert not Path("out").exists()
