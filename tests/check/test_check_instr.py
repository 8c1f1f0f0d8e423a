"""`check` of instrumentation profiles, and their repair, with the compilers as judges."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from check.shops import (
    CARGO,
    CHECKSUM,
    NEW_BRANCH,
    RUST_PATH,
    RUSTC,
    causes,
    check,
    clang,
    needs_rust,
    save,
    source,
    train,
)
from support import CLANG_RELEASES, profkit, run

GENERATE = "-fprofile-generate"


def use(path, profile):
    """clang's warnings, and the code that it makes."""
    flags = ["-mllvm", "-pgo-warn-missing-function", "-S", "-emit-llvm"]
    return clang(path, f"-fprofile-use={profile}", *flags, output="used.ll").err, Path("used.ll").read_text()


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_an_edited_function_is_named_as_clang_names_it(release):
    clang(source("shop.cpp"), GENERATE, release=release)
    profile = train()
    fresh = check(profile, "--threshold=0")
    assert (fresh["matched_weight_share"], fresh["stale"], fresh["unprofiled"]) == (1, [], [])

    clang(source("shop.cpp", NEW_BRANCH["cpp"]), GENERATE, release=release)
    run("strip", "shop")
    (stale,) = check(profile)["stale"]
    warnings = clang("shop.cpp", f"-fprofile-use={profile}", "-c", release=release, output="used.o").err
    ((name, new_hash, discarded),) = re.findall(r"\(hash mismatch\) (\S+) Hash = (\d+) up to (\d+) count", warnings)
    assert name == CHECKSUM and stale["function_symbol"].endswith(name)
    assert (stale["cause"], int(stale["new_hash"], 16), stale["lost_weight"]) == (
        "edited",
        int(new_hash),
        int(discarded),
    )

    gate = profkit("check", profile, "--binary=shop", "--threshold=50", status=2)
    assert re.search(r"edited +shop.cpp[;:]checksum\(unsigned long, unsigned long\)", gate.out)
    assert "above --threshold=50" in gate.err
    profkit("check", profile, "--binary=shop", "--threshold=99")


def test_front_end_hashes_agree_with_clang():
    clang(source("shop.cpp"), "-fprofile-instr-generate")
    profile = train()
    clang(source("shop.cpp", NEW_BRANCH["cpp"]), "-fprofile-instr-generate")
    report = check(profile)
    warnings = clang("shop.cpp", f"-fprofile-instr-use={profile}", "-c", output="used.o").err
    assert f"of {report['n_records']} functions, 1 has mismatched data" in warnings
    assert causes(report) == {f"shop.cpp:{CHECKSUM}": "edited"}
    clang("shop.cpp", GENERATE)
    assert "build it with -fprofile-instr-generate" in profkit("check", profile, "--binary=shop", status=1).err


def test_a_moved_directory_is_repaired_by_the_suggested_flag():
    old, new = Path("old/src/shop.cpp").absolute(), Path("it's new/src/shop.cpp").absolute()
    clang(source(old), GENERATE)
    profile = train()
    clang(source(new), GENERATE)
    report = check(profile)
    assert list(causes(report).values()) == ["moved"] * 3 and report["unprofiled"] == []
    missed = re.findall(r"no profile data available for function (\S+)", use(new, profile)[0].lower())
    assert sorted(missed) == sorted(name.split(";")[1].lower() for name in causes(report))

    (flag,) = shlex.split(re.search(r"merge (--path-prefix.*)", profkit("check", profile, "--binary=shop").out)[1])
    assert flag == f"--path-prefix={report['path_prefix']}" == f"--path-prefix={old.parents[1]}={new.parents[1]}"
    assert profkit("merge", flag, profile, "-o", "repaired.profdata").err == ""
    assert check("repaired.profdata")["stale"] == []
    warnings, code = use(new, "repaired.profdata")
    assert warnings == ""
    assert re.search(r"icmp eq ptr %\w+, @_ZL3taxm", code), "the indirect call is promoted"


def test_a_renamed_function_is_told_from_a_new_one():
    clang(source("shop.cpp"), GENERATE)
    profile = train()
    clang(source("shop.cpp", ("checksum", "digest"), ("int main", "int fresh() { return 1; }\nint main")), GENERATE)
    report = check(profile, "--write-renames=renames")
    assert [(row["cause"], row["new_function_symbol"]) for row in report["stale"]] == [
        ("renamed", "shop.cpp;_ZL6digestmm")
    ]
    assert [row["function"] for row in report["unprofiled"]] == ["fresh()"]
    profkit("merge", "--renames=renames", profile, "-o", "repaired.profdata")
    assert check("repaired.profdata")["stale"] == []
    assert "digest" not in use("shop.cpp", "repaired.profdata")[0]


def test_the_old_spelling_of_static_names_applies():
    clang(source("shop.cpp"), GENERATE)
    text = profkit("merge", "--text", train()).out
    profkit("merge", save("old.proftext", text.replace(".cpp;", ".cpp:")), "-o", "old.profdata")
    assert use("shop.cpp", "old.profdata")[0] == ""
    assert check("old.profdata")["stale"] == []


@pytest.mark.parametrize("kind", ["binary", "debug-info"])
def test_a_correlated_program_tells_its_hashes(kind):
    clang(source("shop.cpp"), GENERATE)
    profile = train()
    flags = ["-g", f"-mllvm=-profile-correlate={kind}", "-mllvm=-disable-vp"]  # with value sites, clang 22 crashes
    clang(source("shop.cpp", NEW_BRANCH["cpp"]), GENERATE, *flags)
    assert causes(check(profile)) == {f"shop.cpp;{CHECKSUM}": "edited"}


def test_a_binary_that_cannot_tell_is_refused():
    profile = save("one.proftext", ":ir\nmain\n1\n1\n5\n")
    clang(source("shop.cpp"))
    assert "not instrumented" in profkit("check", profile, "--binary=shop", status=1).err
    assert "shop.cpp: " in profkit("check", profile, "--binary=shop.cpp", status=1).err
    assert "needs --binary" in profkit("check", profile, status=1).err
    clang("shop.cpp", GENERATE)
    assert "would replace" in profkit("check", profile, "--binary=shop", f"--write-renames={profile}", status=1).err
    save("junk", "x" * 192)
    run("llvm-objcopy-22", "--update-section=__llvm_prf_data=junk", "shop")
    assert "no known layout" in profkit("check", profile, "--binary=shop", status=1).err


@needs_rust
def test_an_edited_rust_function_is_named():
    run(RUSTC, "-O", "-Cprofile-generate", source("shop.rs"))
    profile = train()
    run(RUSTC, "-O", "-Cprofile-generate", source("shop.rs", NEW_BRANCH["rs"]))
    edited = [row for row in check(profile)["stale"] if row["cause"] == "edited"]
    warnings = run(RUSTC, "-O", f"-Cprofile-use={profile}", "--emit=obj", "shop.rs").err
    assert [row["function_symbol"].split(";")[-1] for row in edited] == re.findall(r"\(hash mismatch\) (\S+)", warnings)
    assert "shop::checksum" in edited[0]["function"] and edited[0]["share"] > 0.8


@needs_rust
@pytest.mark.parametrize("mangling", ["", "-Csymbol-mangling-version=v0"])
def test_a_moved_rust_crate_is_repaired(mangling):
    """Cargo derives the symbols of a crate outside the workspace from its path."""
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    source("old/shop/src/lib.rs")
    save("old/shop/Cargo.toml", package.format("shop"))
    save("old/app/src/main.rs", "fn main() { shop::main() }")
    save("old/app/Cargo.toml", package.format("app") + '[dependencies]\nshop = { path = "../shop" }\n')

    def cargo(command, place, flags):
        environment = {"RUSTFLAGS": f"{flags} {mangling}", "PATH": RUST_PATH}
        return run(CARGO, *command, "--release", "--offline", cwd=f"{place}/app", env=environment).err

    def missed(profile):
        flags = f"-Cprofile-use={Path(profile).absolute()} -Cllvm-args=-pgo-warn-missing-function"
        return cargo(["build", "-p", "shop"], "new", flags)

    cargo(["build"], "old", "-Cprofile-generate")
    profile = train("old/app/target/release/app")
    shutil.move("old", "new")
    cargo(["build"], "new", "-Cprofile-generate")
    hottest = check(profile, "--write-renames=renames", binary="new/app/target/release/app")["stale"][0]
    assert hottest["cause"] == "moved" and "checksum" in hottest["function"]
    assert "checksum" in missed(profile)
    profkit("merge", "--renames=renames", profile, "-o", "repaired.profdata")
    assert check("repaired.profdata", binary="new/app/target/release/app")["matched_weight_share"] > 0.99
    assert not re.search("checksum|price_order", missed("repaired.profdata"))
