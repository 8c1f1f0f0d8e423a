"""profkit graph, beside clang's remarks, lld and Graphviz."""

import re
from xml.etree import ElementTree

import pytest
from analysis.explaining import AWKWARD_NAMES, CONTEXTS, NESTED, as_json, build_ledger, column, save, train_ledger
from support import profdata, profkit, run

CHAIN = "".join(f"f{i}:10:1\n 1: 10 f{i + 1}:10 leaf:1\n" for i in range(6))


def calls_of(*arguments):
    graph = as_json("graph", *arguments)
    names = column(graph["functions"], "id", "function")
    return {(names[call["caller"]], names[call["callee"]]): call["count"] for call in graph["calls"]}


def drawn_texts(*arguments):
    picture = run("dot", "-Tsvg", stdin=profkit("graph", "--format=dot", *arguments).stdout)
    assert picture.err == ""
    return [text.text for text in ElementTree.fromstring(picture.stdout).findall(".//{*}text")]


def test_calls_order_and_cycles():
    assert calls_of(save("p", NESTED)) == {
        ("parse", "lex"): 250,
        ("main", "parse"): 120,
        ("main", "geo::area()"): 60,
        ("main", "lex"): 30,
        ("lex", "parse"): 5,
    }
    functions = as_json("graph", "--view=order", "p")["functions"]
    place, cycle = column(functions, "function", "id"), column(functions, "function", "cycle")
    assert place["main"] == 0 and place["parse"] + 1 == place["lex"]
    assert cycle == {"main": None, "geo::area()": None, "parse": place["parse"], "lex": place["parse"]}
    assert re.search(r"0 +- +20.00%  main\n", profkit("graph", "--view=order", "p").out)


DEEP_CONTEXTS = """\
[main]:100:1
 1: 1
 2: 40 parse:40
 3: 9 trimmed:9
[main:2 @ parse]:300:40
 1: 40
 4: 200 lex:200
[main:2 @ parse:4 @ lex]:500:200
 1: 200
 2: 7 log:7
"""


@pytest.mark.parametrize("encoding", ["--text", "--extbinary"])
def test_every_layout_has_the_same_calls_and_copies_count_once(encoding):
    nest = ["merge", "--convert-sample-profile-layout=nest", save("contexts", DEEP_CONTEXTS), encoding]
    profkit(*nest, "-o", "nested")
    profkit(*nest, "--generate-merged-base-profiles", "-o", "copied")
    expected = {("main", "parse"): 40, ("main", "trimmed"): 9, ("parse", "lex"): 200, ("lex", "log"): 7}
    assert calls_of("contexts") == calls_of("nested") == calls_of("copied") == expected

    def figures(profile):
        top = as_json("top", profile)
        folded = profkit("export", "--format=folded", profile).out.splitlines()
        exported = sum(int(line.split()[-1]) for line in folded)
        return top["weight"], exported, top["hot_count"], top["calls"], column(top["functions"], "function", "weight")

    assert figures("copied") == figures("nested")


def test_focus_depth_and_cutoff():
    save("p", CHAIN)
    assert set(calls_of("p", "--focus=f3", "--depth=1")) == {("f2", "f3"), ("f3", "f4"), ("f3", "leaf")}
    everything = set(calls_of("p"))
    assert everything - set(calls_of("p", "--focus=f2")) == {("f0", "leaf"), ("f1", "leaf")}
    assert set(calls_of("p", "--cutoff=5")) == {call for call in everything if call[1] != "leaf"}
    assert "Calls below 5% left out: 6" in profkit("graph", "--cutoff=5", "p").out


def test_a_whole_name_wins_over_parts_of_others():
    save("p", "main:9:1\n 1: 9 _ZN3geo4areaEv:1\n 2: 9 _ZN3geo5area2Ev:1\n")
    assert set(calls_of("p", "--focus=geo::area")) == {("main", "geo::area()")}
    assert len(calls_of("p", "--focus=area")) == 2


def test_the_context_trie():
    assert profkit("graph", "--view=contexts", save("p", CONTEXTS)).out.split("Contexts\n")[1] == (
        "   Share  Total  Own  Site  Function\n"
        "  96.00%    960  100        main\n"
        "  80.00%    800  300  2       parse [inlined]\n"
        "  50.00%    500  500  4         lex\n"
        "   6.00%     60    0  3       log\n"
        "   6.00%     60   60  1         lex\n"
        "   4.00%     40   40        log\n"
    )

    def totals(*flags):
        return [row["total"] for row in as_json("graph", "--view=contexts", "p", *flags)["contexts"]]

    assert totals("--focus=parse") == [960, 800, 500]
    assert totals("--depth=1") == [960, 800, 60, 40]
    assert totals("--cutoff=10") == [960, 800, 500]


def test_graphviz_draws_names_as_they_are():
    assert {"geo::area()", " 250"} <= {text.replace("\xa0", " ") for text in drawn_texts(save("p", NESTED))}
    save("awkward", "main:99:1\n" + "".join(f" {i}: {name}:9\n  1: 9\n" for i, name in enumerate(AWKWARD_NAMES)))
    for view in "calls", "contexts":
        assert {*AWKWARD_NAMES[:-1], "bell\\x07\\x1b[2J"} <= set(drawn_texts(f"--view={view}", "awkward"))


def test_clang_promotes_the_marked_calls():
    marked = as_json("graph", "--view=marked", train_ledger("cpp", "app.profdata"))["marked_calls"]
    remarks = build_ledger("cpp", "-fprofile-use=app.profdata", "-Rpass=pgo-icall-prom").err
    promoted = dict(re.findall(r"Promote indirect call to (\S+) with count (\d+)", remarks))
    assert len(promoted) == 2
    assert {call["callee_symbol"]: str(call["count"]) for call in marked if call["promote"]} == promoted


@pytest.mark.parametrize(("kind", "expected"), [("plain", {"hot"}), ("listed", {"hot", "warm"}), ("contexts", {"hot"})])
def test_clang_inlines_the_marked_calls(kind, expected):
    counts = {"hot": 10**6, "warm": 3000, "cold": 1}
    callees = "".join(f"void {name}(void) {{ sink += {count}; }}\n" for name, count in counts.items())
    calls = "".join(f"  if (sink) {name}();\n" for name in counts)  # a hot call takes the rest of its block along
    save("app.c", f"volatile int sink;\n{callees}int main(void) {{\n{calls}}}\n")
    if kind == "contexts":
        parts = [f"[main:{i} @ {name}]:{n}:{n}\n 0: {n}\n" for i, (name, n) in enumerate(counts.items(), 1)]
        save("p", "[main]:500000:1\n 4: 500000\n" + "".join(parts))
    else:
        parts = [f" {i}: {name}:{n}\n  0: {n}\n" for i, (name, n) in enumerate(counts.items(), 1)]
        save("p", f"main:{sum(counts.values()) + 300}:1\n 4: 300\n" + "".join(parts))
    save("symbols", "main\n" if kind == "listed" else "")
    profdata("merge", "--sample", "--prof-sym-list=symbols", "p", "-o", "app.afdo")

    marked = as_json("graph", "--view=marked", "app.afdo")["marked_calls"]
    assert {call["callee"] for call in marked if call["inline"]} == expected
    flags = ["-O2", "-g", "-mllvm", "-no-discriminators", "-Rpass=sample-profile-inline"]
    remarks = run("clang-22", *flags, "-fprofile-sample-use=app.afdo", "-c", "app.c").err
    assert set(re.findall(r"'(\w+)' inlined into .* threshold=3000", remarks)) == expected


@pytest.mark.parametrize(("attributes", "expected"), [({}, {"hot"}), ({"warm": 2}, {"hot", "warm"})])
def test_clang_inlines_the_marked_calls_of_probes(attributes, expected):
    counts = {"hot": 10**6, "warm": 3000, "cold": 1}
    body = "sink += 1; " * 40  # too large to be inlined without the profile's word
    callees = "".join(f"void {name}(void) {{ {body}}}\n" for name in counts)
    save("app.c", f"volatile int sink;\n{callees}int main(void) {{ hot(); warm(); cold(); }}\n")
    flags = ["-O2", "-g", "-fpseudo-probe-for-profiling", "app.c"]
    code = run("clang-22", *flags, "-S", "-emit-llvm", "-o", "-").out
    checksums = {name: checksum for checksum, name in re.findall(r'i64 -?\d+, i64 (\d+), !"(\w+)"', code)}
    text = f"main:{sum(counts.values()) + 500000}:1\n 1: 500000\n"
    for probe, (name, n) in enumerate(counts.items(), 2):
        text += f" {probe}: {name}:{n}\n  1: {n}\n  !CFGChecksum: {checksums[name]}\n"
        text += f"  !Attributes: {attributes[name]}\n" if name in attributes else ""
    profkit("merge", save("p", f"{text} !CFGChecksum: {checksums['main']}\n"), "-o", "app.afdo")

    marked = as_json("graph", "--view=marked", "app.afdo")["marked_calls"]
    assert {call["callee"] for call in marked if call["inline"]} == expected
    remarks = run("clang-22", *flags, "-Rpass=sample-profile-inline", "-fprofile-sample-use=app.afdo", "-c").err
    assert set(re.findall(r"'(\w+)' inlined into", remarks)) == expected


def test_lld_puts_callers_beside_their_callees():
    names = ["callee", "idle1", "idle2", "caller", "idle3"]
    save("app.c", "".join(f"void {name}(void) {{}}\n" for name in names) + "int main(void) {}\n")
    save("p", "caller:100:1\n 1: helper:90\n  1: 90 callee:90\n")  # no symbol is named helper
    profkit("graph", "--format=lld", "p", "-o", "calls.txt")

    def layout(*flags):
        run("clang-22", "-ffunction-sections", "--ld-path=ld.lld-22", "-Wl,--fatal-warnings", *flags, "app.c")
        return [name for name in run("nm", "-n", "--format=just-symbols", "a.out").out.split() if name in names]

    assert layout() == names
    assert layout("-Wl,--call-graph-ordering-file=calls.txt")[:2] == ["caller", "callee"]


def test_the_linker_hears_only_of_calls_that_remain():
    lines = profkit("graph", "--format=lld", save("p", CONTEXTS)).out.splitlines()
    assert lines == ["main lex 200", "main log 16", "log lex 6"]
    save("instr", ":ir\na.c;f\n1\n1\n9\n1\n0\n1\n2\nb.c;g:7\n** External Symbol **:2\n\nb.c;g\n1\n1\n7\n")
    result = profkit("graph", "--format=lld", "instr")
    assert result.out == "f g 7\n" and "only indirect calls" in result.err
    assert calls_of("instr") == {("a.c;f", "b.c;g"): 7}
    assert [call["callee"] for call in as_json("top", "instr")["indirect_calls"]] == ["b.c;g", None]


def test_the_deepest_profile_and_a_long_chain():
    depth = 1024
    save("deep", "f:1:1\n" + "".join(f"{' ' * level}1: f:1\n" for level in range(1, depth)) + " " * depth + "1: 1\n")
    assert len(as_json("graph", "--view=contexts", "deep")["contexts"]) == depth
    assert as_json("top", "deep")["contexts"][0]["context"].count("@") == depth - 1
    save("chain", "".join(f"f{i}:1:1\n 1: 1 f{i + 1}:1\n" for i in range(20000)))
    assert len(calls_of("chain", "--focus=f7")) == 20000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["p", "--focus=absent"], "no function's name contains 'absent'"),
        (["p", "--depth=1"], "--depth needs --focus"),
        (["p", "--json", "--format=dot"], "exclude each other"),
        (["p", "--format=dot", "--view=marked"], "needs --view=calls"),
        (["p", "--cutoff=101"], "from 0 to 100"),
        (["md5", "--format=lld"], "use a profile that has the names"),
        (["instr", "--view=contexts"], "records no contexts"),
    ],
)
def test_mistakes(arguments, words):
    save("p", NESTED)
    save("md5", "123:1:1\n 1: 1 456:1\n")
    save("instr", ":ir\nf\n1\n1\n1\n")
    assert words in profkit("graph", *arguments, status=1).err
