"""The library's public functions tell a program what the commands tell a person."""

from pathlib import Path

from check.shops import NEW_BRANCH, check, clang, source, train
from support import SANITIZED_BUILD, run

FLAGS = ["-fprofile-instr-generate", "-fcoverage-mapping"]


def test_stale_and_new_functions_and_files():
    clang(source("shop.cpp"), *FLAGS)
    profile = train()
    clang(source("shop.cpp", NEW_BRANCH["cpp"], ("int main(", "int added() { return 1; }\nint main(")), *FLAGS)

    totals, stale, unprofiled, *files = run(
        SANITIZED_BUILD / "tests/unit/check_probe", profile, "shop"
    ).out.splitlines()
    (expected,) = check(profile)["stale"]
    assert totals == "totals 1 1"
    assert stale == f"stale {expected['function_symbol']} {expected['lost_weight']}"
    assert unprofiled == "unprofiled _Z5addedv"
    assert [Path(line.split()[1]).name for line in files] == ["shop.cpp"]
