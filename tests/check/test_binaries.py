"""`check` and `annotate` with several binaries, and with those of other systems."""

from pathlib import Path

import pytest
from binary.programs import build_for
from check.shops import as_json, causes, check, clang, save, train
from support import profkit, run

COVERAGE = ["-O0", "-fprofile-instr-generate", "-fcoverage-mapping"]
TARGETS = ["arm64-apple-macos12", "x86_64-pc-windows-msvc", "i686-pc-windows-msvc", "wasm32-wasip1"]
COUNT = """\
int odd(int n) {
  return n % 2 ? n : 0;
}
int main(void) {
  int sum = 0;
  for (int i = 0; i < 9; i++)
    sum += odd(i);
  return sum - 16;
}
"""
SAMPLES = "odd:90:9\n 1: 9\nmain:50:1\n 1: 1\n 3: 9\n"


def counts(*arguments):
    files = as_json("annotate", *arguments)["files"]
    return {(Path(file["path"]).name, line["line"]): line["count"] for file in files for line in file["lines"]}


def train_here(*flags):
    """A profile of the same source on this machine fits the other systems' binaries."""
    run("clang-22", *flags, save("count.c", COUNT), "-o", "here")
    return train("./here")


@pytest.mark.parametrize("target", TARGETS)
def test_front_end_instrumentation_of_other_systems(target):
    profile = train_here(*COVERAGE)
    build_for(target, "count.c", *COVERAGE)
    report = check(profile, binary="app")
    assert (report["stale"], report["n_records"]) == ([], 2)
    ours = counts(profile, "--binary=app")
    assert ours["count.c", 2] == 9 and ours == counts(profile, "--binary=here")

    build_for(target, save("count.c", COUNT.replace("return n", "if (n > 99) return 1; return n")), *COVERAGE)
    assert causes(check(profile, binary="app")) == {"odd": "edited"}


@pytest.mark.parametrize("target", TARGETS[:2])
def test_debug_information_of_other_systems(target):
    flags = ["-O0", "-gdwarf", "-fprofile-generate", "-mllvm", "-disable-vp"]
    profile = train_here(*flags)
    build_for(target, "count.c", *flags)
    if "apple" in target:
        assert "run dsymutil" in profkit("annotate", profile, "--binary=app", status=1).err
        run("dsymutil-22", "app")
    assert check(profile, binary="app")["stale"] == []
    assert counts(profile, "--binary=app") == counts(profile, "--binary=here")

    samples = save("count.afdo", SAMPLES)
    assert check(samples, binary="app")["stale"] == []
    assert counts(samples, "--binary=app") == {("count.c", 2): 9, ("count.c", 5): 1, ("count.c", 7): 9}
    blocks = as_json("annotate", samples, "--binary=app", "--function=main", "--blocks")["blocks"]
    assert 9 in [block["weight"] for block in blocks]


def test_a_pdb_file_is_named_as_the_reason():
    build_for("x86_64-pc-windows-msvc", save("count.c", COUNT), "-gcodeview", "-g")
    run("llvm-objcopy-22", "--strip-debug", "app")
    assert "not .pdb files" in profkit("check", save("count.afdo", SAMPLES), "--binary=app", status=1).err


def test_a_universal_binary_needs_an_architecture():
    profile = train_here(*COVERAGE)
    build_for("arm64-apple-macos12", "count.c", *COVERAGE, output="arm64")
    build_for("x86_64-apple-macos12", save("other.c", "int other(void) { return 1; }"), *COVERAGE, output="intel")
    run("llvm-lipo-22", "-create", "arm64", "intel", "-output", "app")
    for command in ("check", "annotate"):
        assert "choose one with --arch" in profkit(command, profile, "--binary=app", status=1).err
    assert check(profile, "--arch=arm64", binary="app")["stale"] == []
    assert len(check(profile, "--arch=x86_64", binary="app")["stale"]) == 2
    assert counts(profile, "--binary=app", "--arch=arm64") == counts(profile, "--binary=here")


def build_with_library(*flags):
    library, main = COUNT.split("int main")
    run("clang-22", *flags, "-fPIC", "-shared", save("odd.c", library), "-o", "odd.so")
    run("clang-22", *flags, save("main.c", f"int odd(int);\n\n\nint main{main}"), "./odd.so", "-o", "app")


@pytest.mark.parametrize("flags", [COVERAGE, ["-g", "-fprofile-generate"], ["-g"]])
def test_every_binary_counts(flags):
    build_with_library(*flags)
    profile = save("count.afdo", SAMPLES) if flags == ["-g"] else train("./app")
    apart = counts(profile, "--binary=app") | counts(profile, "--binary=odd.so")
    assert {name for name, _ in apart} == {"main.c", "odd.c"}
    assert counts(profile, "--binary=app", "--binary=odd.so") == apart
    assert counts(profile, "--binary=odd.so", "--binary=app") == apart
    assert causes(check(profile, binary="app")) == {"odd": "missing"}
    assert check(profile, "--binary=odd.so", binary="app")["stale"] == []


def test_probes_of_every_binary_count():
    build_with_library("-g", "-O1", "-fpseudo-probe-for-profiling")
    profile = save("count.afdo", "odd:9:9\n 1: 9\n !CFGChecksum: 1\nmain:1:1\n 1: 1\n !CFGChecksum: 1\n")
    assert causes(check(profile, binary="app")) == {"odd": "missing", "main": "edited"}
    assert causes(check(profile, "--binary=odd.so", binary="app")) == {"odd": "edited", "main": "edited"}
    blocks = profkit("annotate", profile, "--binary=app", "--binary=odd.so", "--function=odd", "--blocks", status=1)
    assert "take one --binary" in blocks.err


def test_the_cause_of_llvm_covs_mismatched_data():
    save("both.h", "inline int larger(int a, int b) { if (a > b) return a; return b; }\n")
    library = save("part.cpp", '#include "both.h"\nint other() { return 1; }\n')
    clang(library, *COVERAGE, "-fPIC", "-shared", output="part.so")
    clang(save("main.cpp", '#include "both.h"\nint main(int n, char **) { return larger(n, 2) - 2; }\n'), *COVERAGE)
    profile = train()
    assert (
        "1 functions have mismatched data" in run("llvm-cov-22", "report", f"-instr-profile={profile}", "part.so").err
    )
    # `main` and `other` have the hash that all functions without branches have, so neither is the other renamed.
    assert causes(check(profile, binary="part.so")) == {"_Z6largerii": "unused", "main": "missing"}
    assert '"mismatched data" for it is harmless' in profkit("check", profile, "--binary=part.so").out
    assert check(profile, "--binary=part.so")["stale"] == []
