"""Sample profiles of real runs, against fresh ones and against what clang makes of them."""

import functools
import platform
from pathlib import Path

import pytest
from check.shops import as_json
from match.editing import LINES, PROBES, Program, as_text, build, match, overlap, samples
from support import BUILD, profkit, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")
FRAMES = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]


def record(binary, *flags):
    run(BUILD / "profkit", "record", "-q", "--method=software", *flags, "-o", f"{binary}.data", "--", binary, 400_000)
    return f"{binary}.data"


def generate(binary, recording, *flags):
    profkit("gen", f"--binary={binary}", f"--perfdata={recording}", "-o", f"{binary}.afdo", *flags)
    return f"{binary}.afdo"


def versions(seed, flags, compiler="clang-22"):
    program = Program(seed)
    texts = {"old": program.text(), "new": program.edit(10).text()}
    return [build(folder, text, *flags, compiler=compiler) for folder, text in texts.items()]


@pytest.mark.parametrize(
    ("seed", "compiler", "gen_flags"),
    [(1, "clang-22", []), (2, "clang-16", ["--use-md5"]), (3, "gcc", ["--format=gcc"])],
)
def test_after_lines_only_move_the_result_is_the_fresh_profile(seed, compiler, gen_flags):
    """The code is the same, so one recording gives both profiles."""
    program, flags = Program(seed), ["-g"] if compiler == "gcc" else LINES
    old = build("old", program.text(), *flags, compiler=compiler)
    for _ in range(12):
        program.add_comment()
    new = build("new", program.text(), *flags, compiler=compiler)
    recording = record(old)
    stale, fresh = generate(old, recording, *gen_flags), generate(new, recording, *gen_flags)

    report = match(stale, old, new)
    assert as_text(stale) != as_text(fresh)
    assert as_text("matched") == as_text(fresh)
    assert Path("matched").read_bytes()[:8] == Path(fresh).read_bytes()[:8]
    assert report["moved_share"] > 0.1 and report["dropped_weight"] == 0
    assert match(fresh, new, new)["kept_share"] == 1


@pytest.mark.parametrize(
    ("seed", "flags", "record_flags", "gen_flags"),
    [
        (4, LINES, [], []),
        (5, PROBES, [], []),
        (6, [*PROBES, *FRAMES], ["-g"], ["--gen-cs-nested-profile=0"]),
        (7, [*PROBES, *FRAMES], ["-g"], []),
    ],
)
def test_random_edits_give_nearly_the_fresh_profile(seed, flags, record_flags, gen_flags):
    old, new = versions(seed, flags)
    stale, fresh = (generate(app, record(app, *record_flags), *gen_flags) for app in (old, new))
    likeness = functools.partial(overlap, samples(fresh))

    assert match(stale, old, new)["dropped_share"] < 0.05
    assert likeness(samples("matched")) > max(0.8, likeness(samples(stale)) + 0.1)
    assert as_json("check", "matched", f"--binary={new}")["matched_weight_share"] > 0.97
    assert "without the old binary" in profkit("match", stale, f"--binary={new}", "-o", "guessed").err
    applying = [as_json("check", each, f"--binary={new}")["matched_weight_share"] for each in (stale, "guessed")]
    assert applying[0] < applying[1]
    assert run("clang-22", "-O2", *flags, "-fprofile-sample-use=../matched", "-c", "app.c", cwd="new").err == ""


CALLER = """volatile int sink;
static void leaf(int x) {
    sink = x * 77;
}
void outer(int x) {
    sink = x + 1;
    leaf(x);
    sink = x ^ 5;
    sink = x * 9;
}
int main(int argc, char **argv) { outer(argc); leaf(argc); }
"""
CALLERS_SAMPLES = "outer:4000:1000\n 1: 1000\n 3: 1000\n 4: 1000\n 2: leaf:1000\n  1: 1000\n"


def test_an_inlinee_whose_call_is_gone_becomes_a_function():
    Path("stale").write_text(CALLERS_SAMPLES)
    old, new = build("old", CALLER, *LINES), build("new", CALLER.replace("    leaf(x);\n", ""), *LINES)
    report = match("stale", old, new)
    assert Path("matched").read_text() == "outer:3000:1000\n 1: 1000\n 2: 1000\n 3: 1000\nleaf:1000:1000\n 1: 1000\n"
    assert [report[f"{outcome}_weight"] for outcome in ("kept", "moved", "inferred", "dropped")] == [
        1000,
        2000,
        1000,
        0,
    ]


def test_much_new_code_gets_the_average_count():
    Path("stale").write_text(CALLERS_SAMPLES)
    added = "".join(f"    if (sink == {n}) puts(__func__);\n" for n in range(3))
    text = "int puts(const char *);\n" + CALLER.replace("    sink = x * 9;", added + "    sink = x * 9;")
    match("stale", build("old", CALLER, *LINES), build("new", text, *LINES))
    found = samples("matched")
    assert [found["outer", f"{line}:"] for line in (4, 5, 6, 7)] == [1000] * 4


def test_another_binarys_functions_stay():
    Path("stale").write_text(CALLERS_SAMPLES + "library:50:1\n 7: 50\n")
    old, new = build("old", CALLER, *LINES), build("new", CALLER.replace("    leaf(x);", "\n    leaf(x);"), *LINES)
    assert match("stale", old, new)["dropped_weight"] == 0
    assert Path("matched").read_text().endswith(" 3: leaf:1000\n  1: 1000\nlibrary:50:1\n 7: 50\n")


def test_check_counts_samples_that_land_on_other_code_as_lost():
    Path("stale").write_text(CALLERS_SAMPLES)
    new = build("new", CALLER.replace("    leaf(x);", "    sink = x - 3;\n    leaf(x);\n"), *LINES)
    report = as_json("check", "stale", f"--binary={new}")
    assert [(row["function"], row["cause"]) for row in report["stale"]] == [("outer", "edited")]
    assert report["matched_weight_share"] <= 0.25


@pytest.mark.parametrize("release", [19, 22])
def test_check_tells_what_clang_salvages_of_probes(release):
    old, new = versions(5, PROBES, f"clang-{release}")
    stale = generate(old, record(old))
    report = as_json("check", stale, f"--binary={new}")
    assert report["matched_weight_share"] + 0.1 < report["usable_weight_share"] <= 1
    use = [f"clang-{release}", "-O2", *PROBES, f"-fprofile-sample-use=../{stale}", "-S", "app.c", "-o", "-"]
    default, salvaged, unsalvaged = (
        run(*use, *flags, cwd="new").out
        for flags in ([], ["-mllvm", "-salvage-stale-profile"], ["-mllvm", "-salvage-stale-profile=false"])
    )
    assert default == salvaged != unsalvaged


def test_a_binary_without_what_the_profile_counts_is_refused():
    Path("lines").write_text(CALLERS_SAMPLES)
    Path("probes").write_text("outer:10:1\n 1: 10\n !CFGChecksum: 5\n")
    plain, tables = build("plain", CALLER), build("tables", CALLER, "-gline-tables-only")
    for profile, binary, message in [
        ("lines", plain, "debug information"),
        ("lines", tables, "first lines"),
        ("probes", plain, "no pseudo-probes"),
    ]:
        assert message in profkit("match", profile, f"--binary={binary}", "-o", "out", status=1).err
