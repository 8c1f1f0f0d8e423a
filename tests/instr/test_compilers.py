"""Real compilers make the profiles, and get the same from profkit's merge as from their own tool's."""

from pathlib import Path

import pytest
from support import CLANG_RELEASES, ROOT, profdata, profkit, run

SOURCE = ROOT / "examples" / "demo" / "calculator.c"
TRAINING = ["1 2 + 3 *", "9 0 /", "7 dup * 5 - neg 100 max", "1 +", "2 3 < 4 4 swap min"]


def train(release, name, *flags):
    """Builds and runs the program, and returns its raw profiles."""
    run(f"clang-{release}", *flags, SOURCE, "-o", name)
    for expression in TRAINING:
        run(f"./{name}", expression, env={"LLVM_PROFILE_FILE": f"{name}-%p.profraw"}, status=None)
    return sorted(Path().glob(f"{name}-*.profraw"))


def merge_with_both(release, *arguments):
    profdata("merge", *arguments, "-o", "theirs", release=release)
    profkit("merge", *arguments, "-o", "ours")


def assert_same_ir(release, flag):
    ours, theirs = (
        run(f"clang-{release}", "-O2", "-Werror", f"{flag}={profile}", "-S", "-emit-llvm", SOURCE, "-o", "-").out
        for profile in ("ours", "theirs")
    )
    assert ours == theirs
    assert "branch_weights" in ours
    return ours


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_ir_pgo_and_its_context_sensitive_second_round(release):
    merge_with_both(release, *train(release, "first", "-O2", "-fprofile-generate"))
    assert_same_ir(release, "-fprofile-use")

    Path("theirs").rename("first.profdata")
    second = train(release, "second", "-O2", "-fprofile-use=first.profdata", "-fcs-profile-generate")
    merge_with_both(release, "first.profdata", *second)
    assert_same_ir(release, "-fprofile-use")


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_front_end_pgo(release):
    merge_with_both(release, *train(release, "program", "-fprofile-instr-generate"))
    assert_same_ir(release, "-fprofile-instr-use")


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_coverage(release):
    has_mcdc = release >= 18
    flags = ["-fprofile-instr-generate", "-fcoverage-mapping", *["-fcoverage-mcdc"] * has_mcdc]
    merge_with_both(release, "-sparse", *train(release, "program", *flags))
    for view in (["report"], ["export"], ["show", "--show-branches=count", *["--show-mcdc"] * has_mcdc]):
        ours, theirs = (run(f"llvm-cov-{release}", *view, "program", f"-instr-profile={p}") for p in ("ours", "theirs"))
        assert (ours.out, ours.err) == (theirs.out, "")
    assert ("MC/DC Coverage for Decision" in ours.out) == has_mcdc
    assert "Branch (" in ours.out


def test_the_demo():
    run("clang-22", "--version")
    out = run(ROOT / "examples" / "demo" / "run.sh", "coverage", "merging", env={"CLANG": "clang-22"}).out
    assert "branch weights from the profile" in out
    assert "TOTAL" in out
