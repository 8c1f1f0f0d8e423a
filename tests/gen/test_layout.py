"""The outputs for code layout, judged by the tools that read them."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from gen.workshop import PROGRAMS
from support import BUILD, profkit, run

# The compiler lays out the path that it is told to expect, which never runs.
MISLED = """
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
unsigned other(unsigned);
APART unsigned never(unsigned x) { return printf("%u\\n", x); }
APART unsigned leaf(unsigned x) { return x * 2654435761u + 1; }
APART unsigned unused(unsigned x) { return x / 7; }
APART static unsigned twin(unsigned x) { return x ^ x >> 7; }
APART unsigned middle(unsigned x, int talks) {
    if (__builtin_expect(talks, 1)) x += never(x);
    x = leaf(x);
    if (__builtin_expect(talks > 1, 1)) x += never(x + 1);
    return twin(x) + 1;
}
int main(int argc, char **argv) {
    unsigned x = 1;
    for (long n = atol(argv[1]); n; n--) x = other(middle(x, argc - 2));
    printf("%u\\n", x);
}
"""
OTHER = """
__attribute__((noinline)) static unsigned twin(unsigned x) { return x * 3 + (x >> 9); }
unsigned other(unsigned x) { return twin(x) + 5; }
"""
ROUNDS = 30_000_000
RAN = {"main", "middle", "leaf", "twin", "other"}


def build(*flags, compiler="clang-22", output="app"):
    Path("misled.c").write_text(MISLED)
    Path("other.c").write_text(OTHER)
    run(compiler, "-O2", "-ffunction-sections", "misled.c", "other.c", *flags, "-o", output)


def record(*flags, program="./app", rounds=ROUNDS):
    run(BUILD / "profkit", "record", "--method=software", *flags, "-o", "recording", program, rounds)


def gen(*flags, binary="app", **options):
    return profkit("gen", f"--binary={binary}", "--perfdata=recording", *flags, **options)


def by_address(binary, names):
    symbols = run("nm", "--numeric-sort", "--format=just-symbols", binary).out.split()
    return list(dict.fromkeys(symbol for symbol in symbols if symbol in names))


def edges(fdata):
    """Without the PLT, and the returns from libraries, which say nothing of the program's layout."""
    counts = Counter()
    for line in fdata.splitlines():
        *places, _, count = line.split()
        if "@PLT" not in line and places[3] == "1" and (places[0] == "1" or places[5] == "0"):
            counts[tuple(places)] += int(count)
    return counts


def assert_agrees_with_perf2bolt():
    ours = edges(gen("--format=bolt", "-o", "-").out)
    run("perf2bolt-22", "app", "-p", "recording", "-o", "oracle.fdata")
    theirs = edges(Path("oracle.fdata").read_text())
    # perf2bolt also counts the return from a library that ends a sample, though nothing shows what ran next.
    assert (ours - theirs).total() + (theirs - ours).total() <= theirs.total() / 200
    assert theirs.total() > 1000
    return ours


@pytest.mark.parametrize(
    ("compiler", "source", "rounds"), [("gcc", "calc.c", 1_000_000), ("clang++-22", "shapes.cpp", 100_000)]
)
def test_bolts_profile_is_perf2bolts(compiler, source, rounds):
    run(compiler, "-O2", PROGRAMS / source, "-Wl,--emit-relocs", "-o", "app")
    record(rounds=rounds)
    assert_agrees_with_perf2bolt()


def test_bolt_tells_static_functions_of_one_name_apart():
    build("-Wl,--emit-relocs")
    record()
    calls = {(caller, callee) for _, caller, _, _, callee, _ in assert_agrees_with_perf2bolt()}
    assert {("middle", "twin/1"), ("other", "twin/2")} <= calls


@pytest.mark.parametrize("flags", [[], ["-g"], ["--method=timer"]], ids=["branches", "stacks", "addresses"])
def test_bolt_straightens_the_program(flags):
    build("-Wl,--emit-relocs", "-fno-omit-frame-pointer")
    record(*flags, rounds=3 * ROUNDS)
    gen("--format=bolt", "-o", "app.fdata")
    log = run("llvm-bolt-22", "app", "-data=app.fdata", "-reorder-blocks=ext-tsp", "-dyno-stats", "-o", "bolted")
    assert "stale" not in log.out + log.err
    assert float(re.search(r"taken branches \(-([\d.]+)%\)", log.out)[1]) > 50
    assert run("./bolted", 1000).out == run("./app", 1000).out
    assert "BOLT has rewritten it" in bolted_error()


def bolted_error():
    record(program="./bolted")
    return gen("--format=bolt", "-o", "again.fdata", binary="bolted", status=1).err


def branches_within(function, binary):
    record(program=f"./{binary}")
    text = gen("--format=unsymbolized", "--use-offset=0", "-o", "-", binary=binary).out
    start, size = re.search(rf"(\w+) (\w+) T {function}\n", run("nm", "-S", binary).out).groups()
    inside = range(int(start, 16), int(start, 16) + int(size, 16))
    pairs = re.findall(r"(\w+)->(\w+):", text)
    return [pair for pair in pairs if all(int(address, 16) in inside for address in pair)]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang-19", []), ("clang-22", []), ("clang-22", ["-mllvm", "-pgo-analysis-map=all", "-mllvm", "-emit-bb-hash"])],
    ids=["19", "22", "22-with-analysis"],
)
def test_propeller_straightens_and_splits_the_program(compiler, flags):
    build("-fbasic-block-address-map", *flags, compiler=compiler)
    assert branches_within("middle", "app")
    result = gen("--format=propeller", "-o", "clusters.txt", "--symbol-order=symbols.txt")
    assert "2 of the functions that ran share their names" in result.err
    assert set(re.findall(r"(?m)^f (.*)", Path("clusters.txt").read_text())) == RAN - {"twin"}
    symbols = Path("symbols.txt").read_text().split()
    assert sorted(symbols) == sorted(RAN)

    use = ["-fbasic-block-sections=list=clusters.txt", "-fuse-ld=lld-22", "-Wl,--symbol-ordering-file=symbols.txt"]
    build(*use, "-Wl,--fatal-warnings", "-Werror", compiler=compiler, output="laid-out")
    assert run("./laid-out", 3, "a", "b").out == run("./app", 3, "a", "b").out
    assert by_address("laid-out", RAN | {"middle.cold"}) == [*symbols, "middle.cold"]
    assert not branches_within("middle", "laid-out")


def test_propeller_needs_the_map_and_leaves_neither_file_without_it():
    build()
    record()
    error = gen("--format=propeller", "-o", "clusters.txt", "--symbol-order=symbols.txt", status=1).err
    assert "app: has no map of its basic blocks" in error and "-fbasic-block-address-map" in error
    assert not list(Path().glob("*.txt"))

    Path("map").write_bytes(b"\x09\0\0")
    run("objcopy", "--add-section", ".llvm_bb_addr_map=map", "app")
    assert "version 9" in gen("--format=propeller", "-o", "-", status=1).err
    run("strip", "app")
    assert "before it was stripped" in gen("--format=bolt", "-o", "-", status=1).err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--format=bolt", "--symbol-order=b"], "--symbol-order needs --format=propeller"),
        (["--format=propeller", "--symbol-order=a"], "must name two files"),
        (["--format=propeller", "--symbol-order=./app"], "app"),
        (["--linker=gold"], "--linker needs"),
    ],
)
def test_flags_that_do_not_fit(flags, words):
    Path("app").write_text("kept")
    assert words in gen(*flags, "-o", "a", status=1).err
    assert Path("app").read_text() == "kept"


def order_from(source, *flags):
    if source == "instrumentation":
        build("-fprofile-generate", output="counting")
        run("./counting", 1000, env={"LLVM_PROFILE_FILE": "app.profile"})
    else:
        record()
    if source == "recording":
        return gen("--format=order", *flags, "-o", "-").out
    if source != "instrumentation":
        gen("--format=extbinary", "-o", "app.profile", *["--use-md5"] * (source == "md5"))
    return profkit("order", "app.profile", "--binary=app", *flags).out


@pytest.mark.parametrize("source", ["recording", "samples", "md5", "instrumentation"])
def test_lld_puts_callees_behind_their_callers(source):
    build("-g")
    Path("app.order").write_text(order_from(source))
    symbols = re.findall(r"(?m)^[^#\n]+", Path("app.order").read_text())
    assert sorted(symbols) == sorted(RAN)
    assert symbols.index("main") < symbols.index("middle") < symbols.index("leaf")
    build("-fuse-ld=lld-22", "-Wl,--symbol-ordering-file=app.order,--fatal-warnings", output="ordered")
    assert by_address("ordered", RAN | {"never", "unused"}) == [*symbols, "never", "unused"]


@pytest.mark.skipif(not shutil.which("ld.gold"), reason="gold is not installed")
@pytest.mark.parametrize("source", ["recording", "samples"])
def test_gold_takes_the_order_too(source):
    build("-g", compiler="gcc")
    Path("app.order").write_text(order_from(source, "--linker=gold"))
    symbols = re.findall(r"(?m)^\.text\.hot\.(.+)", Path("app.order").read_text())
    assert sorted(symbols) == sorted(RAN)
    build("-fuse-ld=gold", "-Wl,--section-ordering-file=app.order", compiler="gcc", output="ordered")
    assert by_address("ordered", RAN) == symbols != by_address("app", RAN)


@pytest.mark.parametrize("source", ["recording", "samples"])
@pytest.mark.parametrize("linker", ["bfd", "mold"])
def test_gnu_ld_takes_a_script_and_mold_what_it_has_ordered(source, linker):
    run(f"ld.{linker}", "--version")
    build("-g", compiler="gcc")
    Path("app.order").write_text(order_from(source, "--linker=bfd"))
    symbols = re.findall(r'"\.text\.hot\.(.+)"', Path("app.order").read_text())
    assert sorted(symbols) == sorted(RAN)
    if linker == "bfd":
        build("-Wl,-T,app.order", compiler="gcc", output="ordered")
    else:
        run("gcc", "-O2", "-ffunction-sections", "-c", "misled.c", "other.c")
        run("ld.bfd", "-r", "--force-group-allocation", "-T", "app.order", "misled.o", "other.o", "-o", "ordered.o")
        run("gcc", "-fuse-ld=mold", "ordered.o", "-o", "ordered")
    assert by_address("ordered", RAN) == symbols != by_address("app", RAN)
    run("./ordered", 10)


def test_an_order_has_only_the_binarys_symbols():
    build()
    Path("app.txt").write_text("gone:900:1\n 1: 900 leaf:900\nleaf:100:900\n 1: 100\n")
    assert profkit("order", "app.txt", "--binary=app").out == "# Ordered 1 functions\nleaf\n"
    assert "--binary" in profkit("order", "app.txt", status=1).err
    run("strip", "app")
    assert "not stripped" in profkit("order", "app.txt", "--binary=app", status=1).err
