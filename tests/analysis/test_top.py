"""profkit top, and what all the explaining commands share."""

import re
from collections import Counter
from pathlib import Path

import pytest
from analysis.explaining import (
    AWKWARD_NAMES,
    CONTEXTS,
    NESTED,
    as_json,
    build_ledger,
    column,
    instr_text,
    needs_rust,
    random_samples,
    sample_ledger,
    save,
    train_ledger,
)
from support import profdata, profkit, run


def test_finds_the_hottest_code_of_a_cpp_program():
    top = as_json("top", "-n", 0, train_ledger("cpp", "app.profdata"))
    assert top["functions"][0]["function"] == "ledger::checksum(unsigned long, int)"
    assert top["functions"][0]["share"] > 0.8
    assert "ledger::refund(unsigned long)" in column(top["never_ran"], "function", "n_counters")
    calls = [call for call in top["indirect_calls"] if "price_order" in call["caller"]]
    assert [(call["callee"].split("::")[1], call["count"], call["share_of_site"]) for call in calls] == [
        ("Tax", 7000, 0.7),
        ("Discount", 2800, 0.28),
        ("Coupon", 200, 0.02),
    ]

    shown = profdata("show", "--detailed-summary", "app.profdata").out
    assert f"Total count: {top['weight']}\n" in shown
    assert f"Total functions: {top['n_ran'] + top['n_never_ran']}\n" in shown
    assert re.search(rf"with count >= {top['hot_count']} account for 99\D", shown)
    assert as_json("top", "-n", 0, "run.profraw")["functions"][0] == top["functions"][0]


@needs_rust
def test_finds_the_hottest_code_of_a_rust_program():
    top = as_json("top", "-n", 0, train_ledger("rs", "app.profdata"))
    assert top["functions"][0]["function"].endswith("ledger::checksum")
    assert any(row["function"].endswith("ledger::refund") for row in top["never_ran"])


def test_finds_the_hottest_code_in_real_samples():
    top = as_json("top", "--sort=inclusive", sample_ledger("app.afdo"))
    assert top["functions"][0]["function"] == "ledger::checksum(unsigned long, int)"
    assert re.fullmatch(r"ledger::checksum\(.*\):2 @ ledger::mix\(.*\)", top["contexts"][0]["context"])


def test_a_front_end_profile_has_entry_counts():
    build_ledger("cpp", "-fprofile-instr-generate")
    run("./ledger", 500, env={"LLVM_PROFILE_FILE": "run.profraw"})
    entries = column(as_json("top", "-n", 0, "run.profraw")["functions"], "function", "entry_count")
    assert (entries["main"], entries["ledger::checksum(unsigned long, int)"]) == (1, 500)


def test_the_tables():
    assert profkit("top", "-n", 2, save("p", NESTED)).out == (
        "p: samples of lines; total weight 2,000\n"
        "Functions: 4 sampled, 0 never sampled; 4 hot, with a count of 10 or more\n"
        "\n"
        "Hottest functions (2 of 4)\n"
        "   Share     Sum  Weight  With inlinees  Max count  Entries  Function\n"
        "  42.50%  42.50%     850            850        200      280  lex\n"
        "  25.00%  67.50%     500            900        100      120  parse\n"
        "\n"
        "Hottest call sites (2 of 6)\n"
        "   Share  Calls  Site  Caller -> callee\n"
        "  53.76%    250  2.1   parse -> lex\n"
        "  21.51%    100  3     main -> parse\n"
        "\n"
        "Hottest indirect-call targets\n"
        "   Share  Calls  Of site  Site  Caller -> callee\n"
        "  66.67%     60   66.67%  2     main -> geo::area()\n"
        "  33.33%     30   33.33%  2     main -> lex\n"
        "\n"
        "Hottest contexts\n"
        "   Share  Weight  Context\n"
        "  20.00%     400  main:3 @ parse:2.1 @ lex\n"
        "  10.00%     200  main:3 @ parse\n"
    )


def test_a_call_with_a_context_and_a_target_counts_once():
    top = as_json("top", save("p", CONTEXTS))
    assert column(top["functions"], "function", "weight") == {"lex": 560, "parse": 300, "main": 100, "log": 40}
    calls = {(call["caller"], call["callee"]): call["count"] for call in top["calls"]}
    assert calls == {
        ("parse", "lex"): 200,
        ("main", "parse"): 40,
        ("main", "log"): 9,
        ("parse", "log"): 7,
        ("log", "lex"): 6,
    }


def test_an_inlined_context_is_entered_as_often_as_its_first_line_runs():
    save("p", "[main]:9:0\n 1: 9\n[main:1 @ f]:8:0\n 1: 4\n !Attributes: 1\n")
    assert column(as_json("top", "p")["functions"], "function", "entry_count") == {"main": 0, "f": 4}


@pytest.mark.parametrize("copies", ["0", "1"])
def test_nesting_a_profile_counts_nothing_twice(copies):
    flags = ["--text", "--convert-sample-profile-layout=nest", f"--generate-merged-base-profiles={copies}"]
    profdata("merge", "--sample", *flags, save("p", CONTEXTS), "-o", "nested")
    weights = column(as_json("top", "nested")["functions"], "function", "weight")
    assert (weights["lex"], weights["parse"]) == (560, 300)


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_those_of_the_stacks(seed):
    text, stacks = random_samples(seed)
    own, inclusive = Counter(), Counter()
    for stack, weight in stacks.items():
        own[stack[-1]] += weight
        inclusive.update(dict.fromkeys(stack, weight))
    top = as_json("top", "-n", 0, save("p", text))
    assert top["weight"] == stacks.total()
    assert +Counter(column(top["functions"], "function", "weight")) == own
    assert column(top["functions"], "function", "inclusive_weight") == inclusive
    assert as_json("top", "-n", 3, "p")["contexts"] == top["contexts"][:3]


def test_a_limit_keeps_the_heaviest_of_many():
    weights = {f"f{i}": [i * 7919 % 3001] for i in range(3001)}
    top = as_json("top", "-n", 5, save("p", instr_text(weights)))
    assert [row["weight"] for row in top["functions"]] == [3000, 2999, 2998, 2997, 2996]


def test_a_symbol_list_names_what_was_never_sampled():
    profdata(
        "merge",
        "--sample",
        f"--prof-sym-list={save('symbols', 'main' + chr(10) + 'idle')}",
        save("p", NESTED),
        "-o",
        "q",
    )
    assert [row["function"] for row in as_json("top", "q")["never_ran"]] == ["idle"]
    assert "Only a symbol list" in profkit("top", "--list=never-ran", "p").out


def test_the_two_passes_of_context_sensitive_instrumentation_stay_apart():
    second = 1 << 60
    save("p", instr_text({"f": (5, [10]), "g": (5, [0])}, ":csir") + f"f\n{second}\n1\n700\n")
    assert (as_json("top", "p")["weight"], as_json("top", "--cs", "p")["weight"]) == (10, 700)
    assert as_json("top", save("only", instr_text({"f": (second, [7])}, ":csir")))["weight"] == 7
    assert "-fcs-profile-generate" in profkit("top", "--cs", save("q", NESTED), status=1).err


def test_a_mark_of_hotness_is_no_count():
    top = as_json("top", save("p", instr_text({"marked": [2**64 - 1, 0], "f": [3]})))
    assert (top["weight"], top["never_ran"], top["warnings"]) == (3, [], [])


EVEN = {f"f{i}": [100 + i] for i in range(200)}


@pytest.mark.parametrize(
    ("text", "warnings", "words"),
    [
        (instr_text(EVEN), [], ""),
        (instr_text({**EVEN, "_Z4spinv": [1, 10**9]}), ["dominated"], "1 of 202 counts, the largest in spin()"),
        (instr_text({**EVEN, "bad": [2**60]}), ["impossible-count"], "impossible count in bad"),
        (instr_text({"a": [2**64 - 3] * 2, "b": [2**63]}), ["impossible-count"], "in a and 1 more"),
        (instr_text({"f": [0]}), ["empty"], "nothing ran"),
        (instr_text({"f": [1]}, ":ir\n:single_byte_coverage"), ["coverage-only"], "only whether"),
        ("f:10:0\n 1: g:20\n  1: 20\n", ["impossible-total"], "impossible total in f"),
    ],
    ids=["even", "dominated", "huge", "saturated", "empty", "coverage", "total"],
)
def test_warnings(text, warnings, words):
    assert [warning["id"] for warning in as_json("top", save("p", text))["warnings"]] == warnings
    printed = profkit("top", "p").err
    assert words in printed and bool(printed) == bool(warnings)


def test_long_names_are_brief_only_in_tables():
    string = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
    symbol = f"_ZNSt3mapI{string}iSt4lessIS5_ESaISt4pairIKS5_iEEEltI3BoxILi7EEEEbT_"
    save("p", instr_text({symbol: [1]}))
    full = as_json("top", "p")["functions"][0]["function"]
    assert "  bool std::map<...>::operator< <Box<7> >(Box<7>)\n" in profkit("top", "p").out
    assert len(full) > 200 and full in profkit("top", "--full-names", "p").out
    assert symbol in profkit("top", "--no-demangle", "p").out


def test_awkward_names_stay_text():
    save("p", instr_text(dict.fromkeys(AWKWARD_NAMES, [1])))
    assert [row["function_symbol"] for row in as_json("top", "p")["functions"]] == AWKWARD_NAMES
    assert "bell\\x07\\x1b[2J\n" in profkit("top", "p").out


def test_a_file_as_windows_saves_it_and_a_pipe():
    expected = as_json("top", save("p", NESTED))["functions"]
    Path("crlf").write_bytes(b"\xef\xbb\xbf" + NESTED.replace("\n", "\r\n").encode())
    assert as_json("top", "crlf")["functions"] == expected
    assert as_json("top", "-", stdin=NESTED.encode())["functions"] == expected
    assert as_json("diff", "p", "/dev/stdin", stdin=NESTED.encode())["distance"] == 0


def test_inlined_calls_that_share_a_line_are_not_indirect():
    text = "main:99:1\n 1: 9 called:9\n 1: inner:9\n  1: 9\n 1: outer:9\n  1: 9\n"
    assert as_json("top", save("lines", text))["indirect_calls"] == []
    probes = text.replace("  1: 9\n", "  1: 9\n  !CFGChecksum: 1\n") + " !CFGChecksum: 1\n"
    assert len(as_json("top", save("probes", probes))["indirect_calls"]) == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "top takes one profile, not 0"),
        (["absent"], "absent: cannot open"),
        (["/bin/true"], "ELF"),
        (["empty"], "empty"),
        (["p", "-o", "./p"], "would replace the input"),
        (["p", "--sort=entries", "-o", "old"], "-pgo-instrument-entry"),
    ],
)
def test_mistakes_lose_nothing(arguments, words):
    files = {"p": instr_text(EVEN), "empty": "", "old": "kept"}
    for name, text in files.items():
        save(name, text)
    assert words in profkit("top", *arguments, status=1).err
    assert {name: Path(name).read_text() for name in files} == files


def test_a_call_without_a_line_has_no_number():
    profile = save("p", "main:900:1\n 3: 100 near:100\n 64385: 400 far:400\n 64385: leaf:400\n  1: 400\n")
    for report in profkit("top", profile).out, profkit("graph", "--view=contexts", profile).out:
        assert "64385" not in report and "?" in report
    assert re.search(r"\? +main -> far", profkit("top", profile).out)
    assert {call["site"] for call in as_json("top", profile)["calls"]} == {"3", "64385"}
