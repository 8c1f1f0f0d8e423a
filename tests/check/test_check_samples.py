"""`check` and `annotate` of sample profiles that are recorded from a real program."""

import re
from collections import Counter
from pathlib import Path

import pytest
from check.shops import CHECKSUM, NEW_BRANCH, as_json, causes, check, clang, save, source
from support import BUILD, profkit, run

LINES = ["-g", "-fdebug-info-for-profiling"]
PROBES = ["-g", "-fpseudo-probe-for-profiling"]


def record(*flags):
    clang(source("shop.cpp"), *flags)
    run(BUILD / "profkit", "record", "-o", "shop.data", "--", "./shop", 2000000)
    run(BUILD / "profkit", "gen", "--binary=shop", "--perfdata=shop.data", "-o", "shop.afdo")
    return "shop.afdo"


def line_of(text):
    return next(i for i, line in enumerate(Path("shop.cpp").read_text().splitlines(), 1) if text in line)


def test_a_changed_checksum_loses_what_clang_says():
    profkit("merge", "--convert-sample-profile-layout=nest", record(*PROBES), "-o", "nested.afdo")
    assert check("shop.afdo")["stale"] == []
    clang(source("shop.cpp", NEW_BRANCH["cpp"]), *PROBES)
    report = check("nested.afdo")
    assert causes(report) == causes(check("shop.afdo"))
    assert [(name.split(".__uniq")[0], cause) for name, cause in causes(report).items()] == [(CHECKSUM, "edited")]
    flags = ["-fprofile-sample-use=nested.afdo", "-mllvm", "-report-profile-staleness", "-c"]
    staleness = clang("shop.cpp", *PROBES, *flags, output="used.o").err
    figures = re.search(r"\((\d+)/\d+\) of functions' profile are invalid and \((\d+)/(\d+)\) of samples", staleness)
    assert [int(n) for n in figures.groups()] == [1, report["lost_weight"], report["weight"]]
    clang("shop.cpp", "-g")
    assert "-fpseudo-probe-for-profiling" in profkit("check", "shop.afdo", "--binary=shop", status=1).err


def test_shifted_lines_are_found():
    profile = record(*LINES)
    assert check(profile)["matched_record_share"] == 1
    clang(source("shop.cpp", ("// `checksum`", "\n\n//")), *LINES)
    assert check(profile)["stale"] == [], "lines count from the function's first"
    clang(source("shop.cpp", ("    for (uint64_t i", "\n" * 9 + "    for (uint64_t i")), *LINES)
    assert causes(check(profile)) == {CHECKSUM: "edited"}
    run("strip", "shop")
    assert "debug information" in profkit("check", profile, "--binary=shop", status=1).err


def test_lines_that_the_optimiser_dropped_are_no_edit():
    calls = "".join(f"  step({i});\n" for i in range(4))
    text = f"void step(int);\nvoid run(int n) {{\n  int a = n * 3;\n{calls}  int b = a + 1;\n{calls}}}\n"
    profile = save("p", "_Z3runi:100:10\n" + "".join(f" {line}: 10\n" for line in range(1, 11)))
    clang(save("shop.cpp", text), *LINES, "-O0", "-shared")
    assert causes(check(profile)) == {}
    clang("shop.cpp", *LINES, "-O2", "-shared")
    assert causes(check(profile)) == {"_Z3runi": "optimised"}
    assert "edited" not in profkit("check", profile, "--binary=shop", status=None).out
    clang(save("shop.cpp", text.replace("  int b", "\n\n\n  int b")), *LINES, "-O2", "-shared")
    assert causes(check(profile)) == {"_Z3runi": "edited"}


def test_record_coverage_is_clangs():
    save("sum.cpp", "int step(int);\nint sum(int n) {\n  n = step(n);\n\n  n = step(n + 1);\n  return n * 3;\n}\n")
    profile = save("sum.afdo", "_Z3sumi:1000:10\n 1: 100\n 2: 200\n 3: 300\n 3.2: 150\n 4: 200\n 9: 50\n")
    clang("sum.cpp", *LINES, "-shared", output="sum.so")
    report = check(profile, binary="sum.so")
    flags = [f"-mllvm=-sample-profile-check-{what}-coverage=100" for what in ("record", "sample")]
    warnings = clang("sum.cpp", *LINES, f"-fprofile-sample-use={profile}", *flags, "-c", output="used.o").err
    assert (
        f"{report['n_records'] - report['n_lost_records']} of {report['n_records']} available profile records"
        in warnings
    )
    assert f"{report['weight'] - report['lost_weight']} of {report['weight']} available profile samples" in warnings


def clangs_coverage(profile):
    """From the records and samples that a function has, to those applied."""
    flags = [f"-mllvm=-sample-profile-check-{what}-coverage=101" for what in ("record", "sample")]
    warnings = clang("shop.cpp", *LINES, f"-fprofile-sample-use={profile}", *flags, "-c", output="used.o").err
    figures = re.findall(r"(\d+) of (\d+) available profile records.*\n.*: (\d+) of (\d+) available", warnings)
    return {(int(records), int(samples)): (int(n), int(applied)) for n, records, applied, samples in figures}


def our_coverage(profile, function):
    (row,) = [row for row in check(profile, "--coverage")["coverage"] if row["function_symbol"] == function]
    return (row["n_records"], row["samples"]), (row["n_applied_records"], row["applied_samples"])


def test_coverage_of_a_recorded_profile_is_clangs():
    profile = record(*LINES)
    for edits in [], [("    for (uint64_t i", "\n" * 9 + "    for (uint64_t i")]:
        clang(source("shop.cpp", *edits), *LINES)
        available, applied = our_coverage(profile, "_ZL3taxm")
        assert clangs_coverage(profile)[available] == applied
        assert our_coverage(profile, CHECKSUM)[0] in clangs_coverage(profile)


def test_coverage_has_hot_inlinees_but_no_prologues_or_lineless_code():
    inlinees = "".join(f"static inline void {name}(int n) {{\n  note(n);\n}}\n" for name in ("hot", "cold"))
    body = "  if (n) hot(n);\n  else other();\n  if (n > 9)\n    cold(n);\n  note(n);\n"
    save("shop.cpp", f'extern "C" {{\nvoid note(int), other();\n{inlinees}void route(int n) {{\n{body}}}\n}}\n')
    clang("shop.cpp", "-O2", "-g", "-shared")
    records = " 0: 9000\n 2: 7000\n 5: 8000\n 20: 6000\n 65527: 5000\n"
    profile = save(
        "p", f"route:90000:9000\n{records} 1: _ZL3hoti:9000\n  1: 4000\n  7: 3000\n 4: _ZL4coldi:1\n  1: 1\n"
    )
    assert our_coverage(profile, "route") == ((7, 42000), (3, 19000))
    flags = [f"-mllvm=-sample-profile-check-{what}-coverage=100" for what in ("record", "sample")]
    warnings = clang(
        "shop.cpp", "-g", "-mllvm=-no-discriminators", "-fprofile-sample-use=p", *flags, "-c", output="o"
    ).err
    assert "3 of 7 available profile records" in warnings and "19000 of 42000 available profile samples" in warnings
    contexts = save("contexts", "[route]:1:1\n 1: 1\n")
    assert "without contexts" in profkit("check", contexts, "--binary=shop", "--coverage", status=1).err


def test_a_function_that_is_inlined_only_in_an_unprofiled_unit_is_found():
    save("a.cpp", "void note(int);\nvoid first() {\n  note(1);\n}\n")
    save("b.cpp", "void note(int);\ninline void leaf() {\n  note(2);\n}\nvoid second() { leaf(); }\n")
    clang("a.cpp", "b.cpp", *LINES, "-shared")
    assert causes(check(save("p", "_Z5firstv:9:1\n 1: 9\n_Z4leafv:9:1\n 1: 9\ngone:1:1\n 1: 1\n"))) == {
        "gone": "missing"
    }


def test_unique_suffixes_follow_a_moved_file():
    profile = record(*PROBES)
    clang(source("moved/shop.cpp"), *PROBES)
    assert set(causes(check(profile, "--write-renames=renames")).values()) == {"moved"}
    profkit("merge", "--renames=renames", profile, "-o", "repaired.afdo")
    assert check("repaired.afdo")["stale"] == []


@pytest.mark.parametrize("flags", [LINES, PROBES])
def test_the_hot_loop_is_the_hottest_source_and_block(flags):
    profile = record(*flags)
    (file,) = as_json("annotate", profile, "--binary=shop", "--function=checksum")["files"]
    hottest = max(file["lines"], key=lambda line: line["count"])
    in_loop = {line_of(text) for text in ("state ^=", "return state *", "i < rounds", "state = mix")}
    assert hottest["line"] in in_loop and line_of(hottest["text"]) == hottest["line"]
    assert all(line["line"] < line_of("price_order") for line in file["lines"])
    blocks = as_json("annotate", profile, "--binary=shop", "--function=checksum", "--blocks")
    loops = [edge["weight"] or 0 for edge in blocks["edges"] if edge["from"] == edge["to"]]
    assert max(loops) > 3 * blocks["blocks"][0]["weight"] > 0


SWITCH = """\
volatile long sink;
[[gnu::noinline]] void route(long n) {
  switch (n % 8) {
  case 0: sink += n / 7; break;
  case 1: sink += 3; break;
  case 2: sink ^= n; break;
  case 3: sink *= 5; break;
  case 4: sink -= n; break;
  case 5: sink |= 9; break;
  }
}
int main() {
  for (long i = 0; i < 100000000; i++) route(i);
}
"""


@pytest.mark.parametrize("name", ["text", "gcc"])
def test_a_fresh_profile_of_gccs_code_applies_in_either_format(name):
    """The two formats take different parts of a discriminator."""
    run("g++", "-O2", "-g", source("shop.cpp"), "-o", "shop")
    run(BUILD / "profkit", "record", "-o", "shop.data", "--", "./shop", 2000000)
    run(BUILD / "profkit", "gen", "--binary=shop", "--perfdata=shop.data", f"--format={name}", "-o", "p")
    assert check("p")["matched_record_share"] == 1


@pytest.mark.parametrize(("compiler", "formats"), [("clang++-22", ["extbinary"]), ("g++", ["extbinary", "gcc"])])
def test_a_jump_table_from_either_compiler(compiler, formats):
    run(compiler, "-O2", "-g", save("shop.cpp", SWITCH), "-o", "shop")
    run(BUILD / "profkit", "record", "-o", "shop.data", "--", "./shop")
    cases = {line_of(f"case {i}") for i in range(6)}
    for name in formats:
        run(BUILD / "profkit", "gen", "--binary=shop", "--perfdata=shop.data", f"--format={name}", "-o", "p")
        assert check("p")["stale"] == []
        (file,) = as_json("annotate", "p", "--binary=shop")["files"]
        assert cases <= {line["line"] for line in file["lines"] if line["count"]}
        report = as_json("annotate", "p", "--binary=shop", "--function=route", "--blocks")
        reached = {edge["to"] for edge in report["edges"] if edge["from"] == "indirect" and edge["weight"]}
        assert {block["line"] for block in report["blocks"] if block["block"] in reached} >= cases
    picture = run("dot", "-Tsvg", stdin=profkit("annotate", "p", "--binary=shop", "--function=route", "--dot").stdout)
    assert picture.err == "" and ">indirect<" in picture.out and ">route(long)<" in picture.out


BRANCHES = """\
void note(int);
inline void twice(int n) {
  note(2 * n);
}
int route(int n) {
  note(0);
  if (n > 10)
    twice(n);
  else
    n = n * n, note(n), note(3);
  for (int i = 0; i < n; i++)
    note(i);
  return n;
}
"""
BRANCH_SAMPLES = """\
_Z5routei:2000:99
 1: 100
 3: _Z5twicei:70
  1: 70
 7: 900
 8: 90
_Z5twicei:5:5
 1: 5
"""


@pytest.fixture
def branches():
    inline = BRANCHES.replace("inline", "[[gnu::always_inline]] inline")
    clang(save("src/route.cpp", inline), "-g", "-O0", "-shared", output="route.so")
    return [save("route.afdo", BRANCH_SAMPLES), "--binary=route.so"]


def test_inlined_copies_add_up_on_their_own_lines(branches):
    (file,) = as_json("annotate", *branches)["files"]
    assert {line["line"]: line["count"] for line in file["lines"]} == {3: 75, 6: 100, 8: 70, 12: 900, 13: 90}
    assert profkit("annotate", *branches, "-C", 0).out.splitlines()[1:4] == [
        "   75      3 |   note(2 * n);",
        "         ...",
        "  100      6 |   note(0);",
    ]
    assert re.search(r"75 +1 +twice\(int\)", profkit("annotate", branches[0]).out)


@pytest.mark.parametrize(
    "profile",
    [
        "[a:1 @ _Z5routei]:9:99\n 1: 100\n[b:1 @ _Z5routei]:9:500\n 1: 500\n !Attributes: 1\n",
        "a:9:1\n 1: _Z5routei:9\n  1: 99\n  !Attributes: 2\n 2: _Z5routei:9\n  1: 500\n  !Attributes: 3\n",
    ],
)
def test_blocks_have_the_calls_that_were_made_and_no_inlined_copies(branches, profile):
    report = as_json("annotate", save("p", profile), branches[1], "--function=route", "--blocks")
    assert report["blocks"][0]["weight"] == 100


def test_closures_on_the_line_of_their_caller_count_once():
    closures = "auto both = [=] { [=] { note(1); }(), [=] { note(2); }(); }; both();"
    clang(save("shop.cpp", f"void note(int);\nvoid f() {{\n  {closures}\n}}\n"), "-g", "-shared")
    inner = "".join(f"  0: _ZZZ1fvENK3$_0clEvENKUlvE{suffix}clEv:50\n   0: 50\n" for suffix in ("_", "0_"))
    (file,) = as_json(
        "annotate", save("p", f"_Z1fv:150:50\n 1: 50\n 1: _ZZ1fvENK3$_0clEv:100\n{inner}"), "--binary=shop"
    )["files"]
    assert [line["count"] for line in file["lines"]] == [50]


def test_source_as_windows_saves_it(branches):
    def shown():
        profkit("report", *branches, "-o", "report.html")
        return profkit("annotate", *branches).out, as_json("annotate", *branches), Path("report.html").read_text()

    expected, path = shown(), Path("src/route.cpp")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))
    assert shown() == expected


def test_many_missing_files_get_few_warnings():
    for i in range(5):
        save(f"src/{i}.cpp", f'extern "C" int f{i}(int n) {{ return 3 * n; }}\n')
    clang(*Path("src").iterdir(), "-g", "-shared")
    Path("src").rename("moved")
    profile = save("p", "".join(f"f{i}:9:1\n 0: 9\n" for i in range(5)))
    for command in ["annotate"], ["report", "-o", "report.html"]:
        warnings = profkit(*command, profile, "--binary=shop").err.splitlines()
        assert len(warnings) == 4 and "2 more source files" in warnings[-1]


def test_bare_line_tables_are_refused(branches):
    clang("src/route.cpp", "-gline-tables-only", "-shared", output="route.so")
    assert "add -fdebug-info-for-profiling" in profkit("check", *branches, status=1).err


def test_a_missing_source_file_keeps_its_counts(branches):
    Path("src").rename("moved")
    result = profkit("annotate", *branches)
    assert "route.cpp: no such source file" in result.err and "  900     12 |\n" in result.out
    result = profkit("annotate", *branches, f"--source-prefix={Path('src').absolute()}=moved")
    assert result.err == "" and "900     12 |     note(i);" in result.out


def test_blocks_get_the_weights_that_clang_infers(branches):
    report = as_json("annotate", *branches, "--function=route", "--blocks")
    weights = {block["block"]: block["weight"] for block in report["blocks"]}
    assert [(block["weight"], block["origin"]) for block in report["blocks"][:3]] == [
        (100, "entry"),
        (70, "samples"),
        (30, "flow"),
    ]
    assert [report["blocks"][-1][key] for key in ("weight", "origin", "class")] == [100, "entry", "b0"]
    inflow, outflow = Counter(), Counter()
    for edge in report["edges"]:
        outflow[edge["from"]] += edge["weight"]
        inflow[edge["to"]] += edge["weight"]
    assert all(inflow[block] == outflow[block] == weight for block, weight in weights.items())

    flags = ["-g", "-O1", "-fprofile-sample-use=route.afdo", "-mllvm", "-print-after=sample-profile", "-c"]
    code = clang("src/route.cpp", *flags, "-mllvm", "-sample-profile-use-profi=false", output="used.o").err
    # clang adds one to each edge.
    inferred = [
        sorted(int(n) - 1 for n in pair) for pair in re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', code)
    ]
    forks = [sorted(edge["weight"] for edge in report["edges"] if edge["from"] == block) for block in weights]
    assert inferred == [fork for fork in forks if len(fork) == 2]

    dot = profkit("annotate", *branches, "--function=route", "--dot").out
    assert 'label="route(int)"' in dot and 'b0 -> b2 [label="30"' in dot
    assert "no function matches" in profkit("annotate", *branches, "--function=absent", "--blocks", status=1).err
