"""profkit_add_pgo and profkit_add_coverage, with real compilers."""

import re
from pathlib import Path

import pytest
import yaml
from install.installing import environment, recipe, shell, write_project
from support import run

(LINES,) = recipe("install.md", "PGO and coverage with CMake", "cmake")
(COMMANDS,) = recipe("install.md", "PGO and coverage with CMake")


def hot_functions(program):
    """Without a profile, clang puts no function in a section for hot code."""
    return set(re.findall(r"F \.text\.hot\S*\s+\w+\s+(\w+)", run("objdump", "-t", *program).out))


def line_counts(source):
    (record,) = [part for part in Path("build/profkit/coverage/lcov.info").read_text().split("SF:") if source in part]
    return dict(re.findall(r"(?m)^DA:(\d+),(\d+)", record))


@pytest.mark.parametrize(("release", "generator"), [(16, "Unix Makefiles"), (22, "Ninja")])
def test_the_manuals_lines(prefix, release, generator, monkeypatch):
    Path("my app").mkdir()
    monkeypatch.chdir("my app")
    write_project(LINES)
    out = shell(COMMANDS, env={**environment(prefix, release), "CMAKE_GENERATOR": generator}).out
    assert {"work", "hidden_work"} <= hot_functions(Path("build/profkit/pgo/optimized").rglob("*work.a"))
    run("build/profkit/pgo/optimized/bin/app", "train")
    assert re.search(r"(?m)^work\.c .* 100\.00%", out)
    assert set(line_counts("/work.c\n").values()) == {"1000"}
    assert "work.c" in Path("build/profkit/coverage/html/index.html").read_text()
    assert not Path("build/bin/app").exists()
    assert not list(Path().rglob("default*.profraw"))


def test_runs_do_not_add_up_and_only_a_new_profile_rebuilds(prefix):
    write_project(LINES)
    env = environment(prefix)
    shell("CC=clang cmake -B build -GNinja -DCMAKE_BUILD_TYPE=Release -DWORK=77", env=env)
    stamps = []
    for calls in (500, 500, 700):
        shell("cmake --build build --target pgo", env={**env, "CALLS": calls})
        shown = shell("profkit show --function=hidden_work --counts build/profkit/pgo/pgo.profdata", env=env).out
        assert f"Block counts: [{calls}]" in shown
        stamps.append(Path("build/profkit/pgo/optimized/bin/app").stat().st_mtime_ns)
    assert stamps[0] == stamps[1] != stamps[2]
    assert "-DWORK=77" in Path("build/profkit/pgo/optimized/build.ninja").read_text()


def test_a_project_without_generated_files_gets_no_warning(prefix):
    write_project(
        "add_executable(plain app.c work.c generated.c)",
        "find_package(profkit REQUIRED)",
        "profkit_add_pgo(pgo TARGETS plain COMMAND plain train)",
    )
    result = shell("CC=clang cmake -B build -GNinja; cmake --build build --target pgo", env=environment(prefix))
    assert "warning" not in (result.out + result.err).lower()
    assert Path("build/profkit/pgo/optimized/bin/plain").exists()


def test_several_commands_a_killed_program_cxx_and_a_shared_library(prefix):
    Path("main.cpp").write_text('extern "C" void work();\nint main() { work(); }\n')
    write_project(
        "enable_language(CXX)",
        "add_library(shared SHARED work.c generated.c)",
        "target_compile_definitions(shared PRIVATE WORK=1)",
        "add_executable(other main.cpp)",
        "target_link_libraries(other shared)",
        "find_package(profkit REQUIRED)",
        "profkit_add_coverage(coverage TARGETS app other shared COMMAND other",
        '  COMMAND sh -c "\\"$0\\" die; test $? = 137 -a -f work.h" $<TARGET_FILE:app>',
        "  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    )
    configure = "CC=clang CXX=clang++ cmake -B build -G 'Ninja Multi-Config'"
    shell(f"{configure}; cmake --build build --config Release --target coverage", env=environment(prefix, 19))
    assert set(line_counts("/work.c\n").values()) == {"1001"}
    assert line_counts("/main.cpp\n") == {"2": "1"}


@pytest.mark.parametrize(
    ("compiler", "arguments", "message"),
    [
        ("gcc", "TARGETS app COMMAND app train", "needs clang 13 or later"),
        ("clang", "TARGETS app COMMAND true", "ran no instrumented program"),
        ("clang", "TARGETS app COMMAND app", "FAILED"),
        ("clang", "COMMAND app train", "usage: profkit_add_pgo"),
    ],
)
def test_a_mistake_is_named(prefix, compiler, arguments, message):
    write_project("find_package(profkit REQUIRED)", f"profkit_add_pgo(pgo {arguments})")
    script = f"CC={compiler} cmake -B build -GNinja; cmake --build build; cmake --build build --target pgo"
    result = shell(script, env=environment(prefix), status=1)
    assert message in result.out + result.err
    assert Path("build/bin/app").exists() == ("usage" not in message)
    assert not Path("build/profkit/pgo/optimized").exists()


def test_the_workflows_measuring_step_leaves_what_it_uploads(prefix):
    (workflow,) = recipe("install.md", "GitHub Actions", "yaml")
    *_, measure, upload = yaml.safe_load(workflow)["jobs"]["coverage"]["steps"]
    write_project(LINES)
    shell(measure["run"], env=environment(prefix))
    assert Path(upload["with"]["path"], "index.html").exists()
