"""profkit cov run: from a test suite to a report in one command."""

import json
import shutil
from pathlib import Path

import pytest
from support import BUILD, profdata, profkit, run

from coverage import shop


@pytest.fixture(autouse=True)
def in_own_parent(tmp_path, monkeypatch):
    """The search for binaries goes as far as the parent, which must not be the other tests' too."""
    (tmp_path / "parent" / "project").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "parent" / "project")


def lcov_of(*command, **options):
    result = profkit("cov", "run", "--format=lcov", "--", *command, **options)
    return shop.line_counts(result.out), result.err


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_it_reports_the_programs_and_libraries_that_ran(build_id):
    shop.build(flags=[f"-Wl,--build-id={build_id}"])
    run("clang-22", *shop.COVERAGE, shop.write("idle.c", "void idle(void) {}\nint main() {}\n"), "-o", "build/idle")
    Path("tmp").mkdir()
    result = profkit("cov", "run", "--", "./check", env={"TMPDIR": Path("tmp").resolve()})
    assert result.err == ""
    assert result.out.startswith("testing\nFilename")
    assert [line.split()[0] for line in result.out.splitlines()[3:6]] == ["src/price.c", "tests/few.c", "tests/many.c"]
    assert result.out.endswith("Missed in src/price.c: 3-6, 12-14\n")
    assert not list(Path("tmp").iterdir()) and not list(Path().rglob("*.profraw"))


def test_its_counts_are_those_of_llvms_tools():
    shop.build()
    shop.run_tests()
    profdata("merge", "profiles", "-o", "all.profdata")
    objects = ["build/few", "-object=build/many", "-object=build/libprice.so"]
    expected = run("llvm-cov-22", "export", "-format=lcov", "-instr-profile=all.profdata", *objects).out
    counts, messages = lcov_of("./check")
    assert counts == shop.line_counts(expected)
    assert messages == "testing\n"  # the command's output stays out of the report


def test_it_exits_as_the_command_did_and_still_reports():
    shop.build()
    assert "tests/many.c" in profkit("cov", "run", "--fail-under-lines=100", "build/many", "fail", status=7).out
    assert "below --fail-under-lines=90" in profkit("cov", "run", "--fail-under-lines=90", "./check", status=2).err
    assert "absent" in profkit("cov", "run", "./absent", status=127).err


def test_other_outputs_come_with_the_table():
    shop.build()
    assert "Missed in" in profkit("cov", "run", "--format=html", "-o", "html", "--output-profile=kept", "./check").out
    assert "src/price.c" in Path("html/index.html").read_text()
    assert "Function count: 2" in profdata("show", "--function=price", "kept").out
    assert "Missed in" in profkit("cov", "run", "--format=json", "--output-file=c.json", "./check").out
    assert json.loads(Path("c.json").read_text())["data"][0]["totals"]["functions"]["covered"] == 3


def test_exclusion_comments_are_on_by_default():
    shop.build(shop.PRICE.replace("return -1;", "return -1; // LCOV_EXCL_LINE"))
    assert 5 not in lcov_of("./check")[0]["price.c"]
    result = profkit("cov", "run", "--format=lcov", "--exclusion-comments=false", "./check")
    assert shop.line_counts(result.out)["price.c"][5] == 0


def test_binaries_outside_the_folder():
    shop.build(folder="../sibling")
    shop.write("check", "../sibling/few\n")
    assert lcov_of("sh", "check") == (
        {"price.c": lcov_of("../sibling/few")[0]["price.c"], "few.c": {2: 1, 3: 1, 4: 1}},
        "",
    )

    shutil.rmtree("../sibling")
    shop.build(folder="../../far")
    shop.write("check", "../../far/few\n")
    assert "--search" in profkit("cov", "run", "sh", "check", status=1).err
    assert lcov_of("sh", "-c", "cd ../../far && ./few")[0].keys() == {"price.c", "few.c"}
    result = profkit("cov", "run", "--search=../../far/few", "sh", "check")
    assert "few.c" in result.out and "left out" in result.err


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_threshold_does_not_pass_without_a_binary_that_ran(build_id):
    shop.build(flags=[f"-Wl,--build-id={build_id}"])
    library = Path("build/libprice.so").read_bytes()
    command = ["sh", "-c", "build/few && rm build/libprice.so"]
    result = profkit("cov", "run", "--fail-under-lines=90", *command, status=1)
    assert "price" in result.err and "refund" in result.err and "cannot be checked" in result.err
    Path("build/libprice.so").write_bytes(library)
    assert "left out" in profkit("cov", "run", "--fail-under-lines=90", "--allow-incomplete", *command).err


def test_named_objects_count_although_they_do_not_run():
    shop.build()
    run("clang-22", *shop.COVERAGE, "-c", shop.write("idle.c", "void idle(void) {}\n"))
    result = profkit("cov", "run", "--format=lcov", "--object=idle.o", "--object=build/few", "./check")
    counts = shop.line_counts(result.out)
    assert (counts["idle.c"], counts["few.c"][2]) == ({1: 0}, 1)
    for flag in ("--object", "--search"):
        assert "absent" in profkit("cov", "run", f"{flag}=absent", "./check", status=1).err


def test_it_says_how_to_instrument():
    assert "-fprofile-instr-generate -fcoverage-mapping" in profkit("cov", "run", "true", status=1).err
    run("clang-22", "-fprofile-generate", shop.write("a.c", "int main() {}\n"), "-o", "a")
    assert "none with a coverage mapping" in profkit("cov", "run", "./a", status=1).err


def test_mistakes_are_found_before_the_command_runs():
    for flag in ("--format=pdf", "--fail-under-lines=101", "--diff=absent", "--format=lcov --output-dir=d"):
        profkit("cov", "run", *flag.split(), "touch", "ran", status=1)
    assert not Path("ran").exists()


def test_the_printed_flags_keep_a_killed_tests_lines():
    source = "#include <signal.h>\nint main(void) {\n    raise(SIGKILL);\n}\n"
    flags = run(BUILD / "profkit", "flags", "--coverage").out.split()
    run("clang-22", *flags, shop.write("killed.c", source), "-o", "killed")
    assert lcov_of("./killed", status=137)[0]["killed.c"][2] == 1


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_a_cargo_project():
    shop.write("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n')
    shop.write("src/lib.rs", "pub fn sign(n: i32) -> i32 {\n    if n < 0 {\n        return -1;\n    }\n    1\n}\n")
    shop.write("tests/it.rs", "#[test]\nfn positive() {\n    assert_eq!(shop::sign(2), 1);\n}\n")
    flags = run(BUILD / "profkit", "flags", "--coverage", "--rustc").out.strip()
    counts, _ = lcov_of("cargo", "test", "--offline", "--tests", env={"RUSTFLAGS": flags})
    assert counts.keys() == {"lib.rs", "it.rs"}
    assert (counts["lib.rs"][3], counts["lib.rs"][5]) == (0, 1)
