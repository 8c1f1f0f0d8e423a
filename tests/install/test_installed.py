"""What `cmake --install` gives, used from outside the checkout."""

import os
import re
import shutil
from pathlib import Path

import pytest
from install.installing import check_main_job, environment, recipe, shell
from support import BUILD, FIXTURES, ROOT, profdata, run

SAMPLES = FIXTURES / "sample" / "flat-22.extbinary"
HOT = "57.0% classify"  # 1,043 of the 1,830 samples


def test_the_main_job(prefix):
    check_main_job(prefix)


def test_nothing_takes_the_place_of_llvms_files(prefix):
    assert os.listdir(prefix / "bin") == ["profkit"]
    assert sorted(os.listdir(prefix / "libexec/profkit")) == ["llvm-cov", "llvm-profdata", "llvm-profgen"]


def test_no_text_names_the_checkout_or_the_first_prefix(prefix):
    found = run("grep", "-rIlF", "-e", f"{ROOT}/", "-e", prefix.parent, prefix, status=None)
    assert (found.returncode, found.out) == (1, "")


def test_destdir_holds_everything():
    run("cmake", "--install", BUILD, "--prefix", Path("prefix").resolve(), env={"DESTDIR": Path("stage").resolve()})
    assert os.listdir() == ["stage"]
    assert Path(f"stage{Path('prefix').resolve()}/libexec/profkit/llvm-profdata").is_file()


def test_the_manuals_ways_to_stand_in_for_llvm(prefix):
    by_path, by_number = recipe("install.md", "In place of LLVM's tools")
    env = {**environment(prefix), "PREFIX": prefix, "HOME": Path.cwd()}
    assert "this is profkit" in shell(by_path, env=env).out
    Path("bin").mkdir()
    shell(by_number, env=env)
    run("bin/llvm-profdata-19", "merge", FIXTURES / "instr/clang-19/fe.profraw", "-o", "out")
    assert Path("out").read_bytes() == (FIXTURES / "instr/clang-19/fe.profdata").read_bytes()
    assert shell("bin/llvm-profdata-19 flags --archive").out.startswith(str(prefix))


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c11", "clang-22 -xc++ -std=c++11", "g++ -xc++ -std=c++11"])
def test_each_header_compiles_alone(prefix, compiler):
    """g++ alone warns of a function that has the name of a struct, and so hides it."""
    headers = sorted((prefix / "include/profkit").iterdir())
    assert [header.name for header in headers] == sorted(os.listdir(ROOT / "include/profkit"))
    for header in headers:
        Path(header.stem).write_text(f"#include <profkit/{header.name}>\n")
    strict = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-fsyntax-only"]
    run(*compiler.split(), *strict, f"-I{prefix}/include", *(header.stem for header in headers))


def pkg_config_environment(prefix):
    (file,) = prefix.rglob("profkit.pc")
    return {"PKG_CONFIG_PATH": file.parent, "LD_LIBRARY_PATH": file.parent.parent}


def test_pkg_config_links_the_shared_library(prefix):
    shutil.copy(ROOT / "examples/hottest.c", ".")
    env = pkg_config_environment(prefix)
    shell(*recipe("library.md", "pkg-config"), env=env)
    assert HOT in run("./hottest", SAMPLES, env=env).out
    assert re.search(r"required from libprofkit\.so\.1:\n.* PROFKIT_1\n", run("objdump", "-p", "hottest").out)


def test_pkg_config_names_all_that_the_whole_archive_needs(prefix):
    flags = run("pkg-config", "--static", "--cflags", "--libs", "profkit", env=pkg_config_environment(prefix)).out
    flags = flags.replace("-lprofkit", "-Wl,--whole-archive -lprofkit -Wl,--no-whole-archive")
    run("gcc", "-static", ROOT / "examples/hottest.c", *flags.split(), "-o", "hottest")
    assert HOT in run("./hottest", SAMPLES).out


def test_pkg_config_has_the_version_and_the_other_paths(prefix):
    def ask(question):
        return run("pkg-config", question, "profkit", env=pkg_config_environment(prefix)).out.strip()

    assert run(ask("--variable=program"), "--version").out == f"profkit {ask('--modversion')}\n"
    assert Path(ask("--variable=runtime")).samefile(run(prefix / "bin/profkit", "flags", "--archive").out.strip())
    assert Path(ask("--variable=linkdir")).samefile(prefix / "libexec/profkit")


def test_the_installed_examples_build_and_work(prefix):
    examples = prefix / "share/doc/profkit/examples"
    run("cmake", "-S", examples, "-B.", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Wall -Werror")
    run("cmake", "--build", ".")
    assert all(Path(source.stem).exists() for source in (ROOT / "examples").glob("*.c"))

    Path("one.proftext").write_text("f\n10\n2\n3\n4\n")
    assert run("./merge_and_count", "f", "sum", "one.proftext", "one.proftext").out == "f (hash a): 6 8\n"
    run("./write_samples", "new.afdo")
    assert (
        profdata("merge", "--sample", "--text", "new.afdo").out == "parse:990:0\n 2: 900\n 5: 90\nmain:10:0\n 1: 10\n"
    )
    assert run("./hottest", "new.afdo").out == " 99.0% parse\n"
    Path("old.txt").write_text("parse:50:0\n 2: 50\nmain:50:0\n 1: 50\n")
    changes = run("./what_changed", "old.txt", "new.afdo").out
    assert changes == " +49.0 parse\n -49.0 main\n49.0% of the weight moved\n"
    assert "absent" in run("./hottest", "absent", status=1).err


def test_find_package_gives_the_archive_and_checks_the_version(prefix):
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user C)
        find_package(profkit ${{WANTED}} REQUIRED)
        add_executable(hottest {ROOT}/examples/hottest.c)
        target_link_libraries(hottest profkit::static)
    """)
    configure = ["cmake", "-B", "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"]
    assert "compatible" in run(*configure, "-DWANTED=99", status=1).err
    run(*configure, "-DWANTED=0.1")
    run("cmake", "--build", "build")
    assert HOT in run("build/hottest", SAMPLES).out
    assert "libprofkit" not in run("objdump", "-p", "build/hottest").out
