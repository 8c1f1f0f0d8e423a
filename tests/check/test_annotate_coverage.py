"""`annotate` of front-end instrumentation, with llvm-cov as the oracle."""

import random
import re
from pathlib import Path

import pytest
from check.shops import CHECKSUM, NEW_BRANCH, RUSTC, as_json, clang, needs_rust, save, source, train
from support import CLANG_RELEASES, profkit, run

COVERAGE = ["-O0", "-fprofile-instr-generate", "-fcoverage-mapping"]


def assert_lines_agree(release=22):
    profile = train()
    expected = {}
    for part in run(f"llvm-cov-{release}", "export", "--format=lcov", f"--instr-profile={profile}", "shop").out.split(
        "SF:"
    )[1:]:
        expected[part.split("\n")[0]] = {int(line): int(n) for line, n in re.findall(r"(?m)^DA:(\d+),(\d+)", part)}
    files = as_json("annotate", profile, "--binary=shop")["files"]
    assert (
        expected
        and {file["path"]: {line["line"]: line["count"] for line in file["lines"]} for file in files} == expected
    )


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_cpp_lines_are_llvm_covs(release):
    clang(source("shop.cpp"), *COVERAGE, *(["-fcoverage-mcdc"] if release > 18 else []), release=release)
    assert_lines_agree()


@needs_rust
def test_rust_lines_are_llvm_covs():
    run(RUSTC, "-Cinstrument-coverage", source("shop.rs"))
    assert_lines_agree()


def test_functions_are_chosen_and_stale_ones_left_out():
    clang(source("shop.cpp"), *COVERAGE)
    profile = train()
    listing = profkit("annotate", profile, "--binary=shop", r"--function=^price_order\(", "-C", 0).out
    assert re.search(r' 0 +\d+ \| +std::puts\("dear"\)', listing) and "rounds" not in listing
    clang(source("shop.cpp", NEW_BRANCH["cpp"]), *COVERAGE)
    result = profkit("annotate", profile, "--binary=shop", "-C", 0)
    assert "1 function has mismatched data" in result.err and CHECKSUM in result.err
    assert "rounds" not in result.out


def test_what_has_no_lines_is_refused():
    clang(source("shop.cpp"), "-fprofile-instr-generate")
    assert "-fcoverage-mapping" in profkit("annotate", train(), "--binary=shop", status=1).err
    assert "give --binary" in profkit("annotate", "shop.profdata", status=1).err
    ir = save("ir.proftext", ":ir\nmain\n1\n1\n5\n")
    assert "debug information" in profkit("annotate", ir, "--binary=shop", status=1).err


@pytest.mark.parametrize(
    ("flags", "words", "counts"),
    [(["-mllvm", "-pgo-instrument-entry"], "its calls", [1, 1, 2]), ([], "its largest counter", [1, 7, 30])],
)
def test_ir_instrumentation_counts_on_first_lines(flags, words, counts):
    helper = "[[gnu::noinline]] static void helper(int n) {\n  while (n--) sink = n;\n}\n"
    save("a/part.cpp", f"extern volatile int sink;\n{helper}void twice() {{ helper(sink + 10); helper(sink + 20); }}\n")
    main = "void twice();\nint main() { helper(sink + 7); twice(); }\n"
    save("b/part.cpp", f"volatile int sink;\n\n{helper}{main}")
    clang("a/part.cpp", "b/part.cpp", "-g", "-fprofile-generate", *flags)
    files = as_json("annotate", train(), "--binary=shop")["files"]
    found = {(file["path"][-10], line["line"]): line["count"] for file in files for line in file["lines"]}
    assert [found["b", 7], found["b", 3], found["a", 2]] == counts
    assert words in profkit("annotate", "shop.profdata", "--binary=shop").out.splitlines()[0]


def test_a_damaged_mapping_gives_counts_or_an_error():
    clang(source("shop.cpp"), *COVERAGE)
    profile, program, rng = train(), Path("shop").read_bytes(), random.Random(1)
    table = run("readelf", "-SW", "shop").out
    sections = re.findall(r"__llvm_cov(?:map|fun) +\w+ +\w+ (\w+) (\w+)", table)
    statuses = set()
    for _ in range(30):
        offset, size = (int(field, 16) for field in rng.choice(sections))
        damaged = bytearray(program)
        damaged[offset + rng.randrange(size)] = rng.randrange(256)
        Path("damaged").write_bytes(damaged)
        statuses.add(profkit("annotate", profile, "--binary=damaged", status=None).returncode)
    assert statuses == {0, 1}
