"""Parsing, comparing and rewriting manglings, against compilers and llvm-cxxmap."""

import functools
import random
import re
from pathlib import Path

import pytest
from support import SANITIZED_BUILD, SHARED, needs_shared, run

ZOO = Path(__file__).parent / "zoo.cpp"


def probe(mode, rules, names, *arguments, **options):
    Path("rules").write_bytes(rules.encode())
    text = "".join(name + "\n" for name in names).encode()
    return run(SANITIZED_BUILD / "tests" / "unit" / "mangling_probe", mode, "rules", *arguments, stdin=text, **options)


def answers(mode, rules, names, *arguments):
    return probe(mode, rules, names, *arguments).out.splitlines()


@functools.cache
def zoo_symbols(compiler, *defines):
    run(*compiler.split(), "-w", *(f"-D{define}" for define in defines), "-c", ZOO, "-o", "zoo.o")
    return sorted(set(run("nm", "--format=just-symbols", "zoo.o").out.split()))


@functools.cache
def real_symbols():
    text = run("zstd", "-dc", SHARED / "workloads" / "seeds" / "symbols.txt.zst").out
    return [name for name in text.split() if name.startswith("_Z")]


RENAMINGS = {
    "deeper": ("name N3appE N3lib2v24coreE\ntype Ds Di", "SPACE=lib::v2::core", "COUNT=char32_t"),
    "merged": ("name N3appE 5other\nname 4Item 6Record", "SPACE=other", "ITEM=Record"),
    "moved": (
        "type N3app5PlainE N5other1x5PlainE\nname N3app4ItemE N3app1IE\ntype Ds PN5other5ThingE",
        *("PLAIN_SPACE=other::x", "ITEM=I", "COUNT=other::Thing *"),
    ),
    "inside-itself": ("name N3appE N3app2v2E", "SPACE=app::v2"),
}


@pytest.mark.parametrize("renaming", RENAMINGS)
@pytest.mark.parametrize("compiler", ["clang++-22 -std=c++20", "g++ -std=c++20"])
def test_new_names_are_the_compilers(compiler, renaming):
    rules, *defines = RENAMINGS[renaming]
    old, new = zoo_symbols(compiler), zoo_symbols(compiler, *defines)
    assert len(set(old) - set(new)) > 200
    result = probe("rename", rules, old)
    assert result.err == ""
    assert sorted(result.out.split()) == new
    assert answers("rename", rules, new) == new


MODULE = """export module m.n; export namespace NS { struct S {}; template <class T> void f(S, T, S *) {} }
    struct G {}; void g(NS::S s, G h, G *) { NS::f(s, h, &s); }"""
LOCAL_CONSTANT = """namespace NS { struct S {}; template <auto> void f(S, S *) {}
    inline void g(S s) { enum Kind { none }; f<none>(s, &s); } void h() { g({}); } }"""
FIXED_POINT = "namespace NS { struct S {}; void f(_Accum, unsigned short _Fract, _Sat long _Accum *, S, S *) {} }"
INHERITED = """namespace NS { struct B { B(B *, int); }; struct V {}; struct D : B, virtual V { using B::B; };
    void f() { D d(nullptr, 1); } }"""


@pytest.mark.parametrize(
    ("compiler", "file", "source", "mark"),
    [
        ("clang++-22", "m.cppm", MODULE, "W1m"),
        ("clang++-22", "m.cpp", LOCAL_CONSTANT, "LZN"),
        ("g++", "m.cpp", LOCAL_CONSTANT, "LZN"),
        ("clang++-22 -ffixed-point", "m.cpp", FIXED_POINT, "DSDAl"),
        ("g++ -Os -fno-inline", "m.cpp", INHERITED, "CI5"),
    ],
    ids=["module", "local-constant", "local-constant-gcc", "fixed-point", "inherited-constructor"],
)
def test_rarer_manglings(compiler, file, source, mark):
    Path(file).write_text(source)
    symbols = []
    for space in ("a", "b::c"):
        run(*compiler.split(), "-std=c++20", f"-DNS={space}", "-c", file)
        symbols.append(run("nm", "--format=just-symbols", "m.o").out.split())
    assert any(mark in name for name in symbols[0])
    result = probe("rename", "name 1a N1b1cE", symbols[0])
    assert (sorted(result.out.split()), result.err) == (sorted(symbols[1]), "")


@needs_shared
def test_real_symbols_are_spelled_again_exactly():
    assert answers("respell", "", real_symbols()) == real_symbols()


REAL_RULES = """
name 4llvm N3org4coreE
name N3org4core5ValueE N2ir3ValE
name 11SmallVector 3Vec
type N3org4core9StringRefE N4text4ViewE
"""


@needs_shared
def test_real_symbols_keep_their_meaning():
    old = real_symbols()[::4]
    new = answers("rename", "name N4llvmE N3org4coreE", old)
    before, after = (run("llvm-cxxfilt-22", stdin="\n".join(names).encode()).out for names in (old, new))
    assert after.count("org::core::") > len(old)
    pairs = zip(before.splitlines(), after.replace("org::core::", "llvm::").splitlines(), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1] and not pair[0].startswith("_Z")] == []


@needs_shared
def test_equivalence_is_llvm_cxxmaps():
    old = real_symbols()[1::4]
    # Without some of the symbols, to see that a missing one is matched to no other.
    kept = [name for i, name in enumerate(old) if i % 5]
    new = answers("rename", REAL_RULES, kept)
    Path("old").write_text("\n".join(old))
    Path("new").write_text("\n".join(new))
    expected = dict(zip(kept, new, strict=True))
    assert answers("rename", REAL_RULES, old, "new") == [expected.get(name, name) for name in old]
    theirs = dict(line.split() for line in run("llvm-cxxmap-22", "-r", "rules", "old", "new").out.splitlines())
    assert theirs.items() <= expected.items()
    assert len(theirs) > 0.999 * len(expected)  # it cannot parse the rest


@pytest.mark.parametrize(
    ("rules", "a", "b", "same"),
    [
        ("type i l", "_Z1fPiS_", "_Z1fPlPi", True),
        ("type i l", "_Z1fi", "_Z1fj", False),
        ("name 3std St3__1\nname 3std St7__cxx11", "_ZNSt3__14listIiE3endEv", "_ZNSt7__cxx114listIiE3endEv", True),
        ("name St St3__1", "_ZSt4moveIiEvT_", "_ZNSt3__14moveIiEEvT_", True),
        ("name 1X 1Y", "_ZN1a1X1fEv", "_ZN1a1Y1fEv", True),
        ("name N1a1XE N1a1YE", "_ZN1b1X1fEv", "_ZN1b1Y1fEv", False),
        ("name 1a 1b\nname N1a1XE N1b1YE", "_Z1fN1b1XE", "_Z1fN1a1YE", True),
        ("type Ss 1S", "_Z1fRKSs", "_Z1fRK1S", True),
        ("encoding 6memcpy 7memmove", "memcpy", "memmove", True),
        ("encoding 1fv 1gi", "_ZZ1fvE1x", "_ZZ1giE1x", True),
        ("encoding 1fv 1gi", "_Z1fi", "_Z1gi", False),
        ("name 1f 1g", "_ZL1fv", "_Z1gv", True),
        ("name 1f 1g", "_ZN1A1fEv", "_ZNK1A1gEv", False),
    ],
)
def test_keys(rules, a, b, same):
    keys = [int(key) for key in answers("key", rules, [a, b])]
    assert (keys[0] == keys[1]) == same
    Path("old").write_text(a)
    Path("new").write_text(b)
    assert run("llvm-cxxmap-22", "-r", "rules", "old", "new").out.split() == ([a, b] if same else [])


def test_keys_do_not_depend_on_the_order_of_rules():
    rules = ["name N1a1XE 1P", "name N1b1XE 1Q", "name 1a 1c", "name 1c 1b"]
    generator = random.Random(2)
    for _ in range(6):
        generator.shuffle(rules)
        p, q, other = answers("key", "\n".join(rules), ["_Z1f1P", "_Z1f1Q", "_Z1f1X"])
        assert p == q != other


@pytest.mark.parametrize(
    ("rules", "old", "new"),
    [
        ("name 1f 1g", "d/a.cpp;_ZL1fv.__uniq.1.llvm.2", "d/a.cpp;_ZL1gv.__uniq.1.llvm.2"),
        ("name N1a1fE N1b1gE", "a.cpp:_ZN1aL1fEv", "a.cpp:_ZN1bL1gEv"),
        ("name 1b 1c\nname 1a 1b", "_ZN1a1fEN1b1XE", "_ZN1c1fENS_1XE"),
        ("name N1a1fE 1f", "_ZN1a1fENS_1XE", "_Z1fN1a1XE"),
        ("name N1a1vE 1v", "_ZN1a1vE", "v"),
        ("name St3__1 St", "_Z1fNSt3__19allocatorIcEERNS_13basic_ostreamIcNS_11char_traitsIcEEEE", "_Z1fSaIcERSo"),
        ("name 3std St3__1", "_Z1fSaIcE", "_Z1fNSt3__19allocatorIcEE"),
        ("encoding 6memcpy 7memmove", "memcpy", "memmove"),
        ("encoding 3foo N1a3fooEi", "foo", "_ZN1a3fooEi"),
        ("encoding N1a3fooEi 3foo", "_ZN1a3fooEi.cold", "foo.cold"),
        ("name 3foo N1a3fooE", "foo", "foo"),
        ("name 2io 2IO", "_ZN3std2io4read17h0123456789abcdefE", "_ZN3std2io4read17h0123456789abcdefE"),
        ("\ufeff# why\r\n\r\n  name\t1a  1b  \r\n", "_ZN1a1fEv", "_ZN1b1fEv"),
    ],
)
def test_rewriting(rules, old, new):
    assert answers("rename", rules, [old]) == [new]


def test_a_list_of_symbols_settles_what_rules_leave_open():
    Path("new").write_text("0000000000001000 T _Z1fli\n         U _Z1gi@@V1\nt _Z1hli.cold\nT _Z1hil\n")
    result = probe("rename", "type i l", ["_Z1fii", "_Z1gi", "_Z1hii", "_Z1ki"], "new")
    assert result.out.split() == ["_Z1fli", "_Z1gi", "_Z1hii", "_Z1ki"]
    assert "1 of 4 names stay as they are, because several listed symbols" in result.err


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("\nname 1a", "rules: line 2: expected 'name', 'type' or 'encoding'"),
        ("_Z1fv _Z1gv", "rules: line 1: expected 'name', 'type' or 'encoding'"),
        ("name foo::bar 1b", "rules: line 1: 'foo::bar': the mangling makes no sense at 'foo::bar'; expected a"),
        ("type PN1a i", "rules: line 1: 'PN1a': the mangling ends too soon"),
        ("type " + "P" * 5000 + "i i", "rules: line 1: the mangling is nested more than 1024 deep"),
        ("name 1a 1b\nname 1a 1c", "rules: line 2: this and line 1 give '1a' two new names"),
        ("name 1a 1b\nname 1b 1a", "rules: line 1: the rules for '1a' go in a circle"),
    ],
    ids=range(7),
)
def test_bad_rules(rules, message):
    assert probe("rename", rules, [], status=1).err.startswith(message)


def test_what_was_not_renamed_is_reported():
    result = probe("rename", "name 1a 1b\nname 1x 1y", ["_ZN1a1fEv", "_ZN1a1fES5_", "main"])
    assert result.out.split() == ["_ZN1b1fEv", "_ZN1a1fES5_", "main"]
    assert result.err.splitlines() == [
        "rules: 1 of 3 names stay as they are, because their manglings are damaged, unknown, nested too deep or "
        "over 1 MiB; one is _ZN1a1fES5_",
        "rules: line 2: no name in the profile has '1x'",
    ]


def test_nesting_has_a_limit_and_references_are_not_expanded():
    deep = ["_Z1f" + unit * 50000 for unit in ("P", "1AI", "Z", "DTng", "1AIJ", "N1a", "U1a", "DTsr", "NDTL_Z")]
    deep += ["_ZN" + "1a" * 50000 + "E", "_Z1fDT" + "ng" * 50000, "_Z" + "Th1_" * 50000]
    for answer in answers("respell", "", deep):
        assert re.fullmatch("the mangling (is nested more than 1024 deep|ends too soon|makes no sense .*)", answer)
    doubling = "_Z1f1AIiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    names = [doubling, "_Z1f" + "P" * 1000 + "i"]
    assert answers("rename", "type i l", names) == [name.replace("i", "l") for name in names]


def test_damaged_manglings_are_refused_or_spelled_stably():
    generator = random.Random(5)
    names = []
    for name in generator.choices(zoo_symbols("clang++-22 -std=c++20"), k=20000):
        at = generator.randrange(len(name))
        patch = generator.choice(["", "E", "S_", "S1_", "I", "N", "T_", "Z", "9", "sr", "W1m", "L", name[at // 2 : at]])
        names.append("_Z" + name[2:at] + patch + name[at + generator.choice([0, 1, 3, 1000]) :])
    accepted = [answer for answer in answers("respell", "", names) if answer.startswith("_Z")]
    assert 500 < len(accepted) < len(names)
    assert answers("respell", "", accepted) == accepted
    assert len(answers("rename", RENAMINGS["moved"][0], names)) == len(names)
