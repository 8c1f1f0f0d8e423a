"""profkit inside another CMake project, fetched from a local git URL and compiled by clang."""

import re
from pathlib import Path

from install.installing import commit_the_working_tree, recipe, write_project
from support import FIXTURES, ROOT, run

(FETCH,) = recipe("library.md", "The library in a CMake project", "cmake")
# The parent has names and headers that profkit might have taken.
BEFORE = """
foreach(name runtime program static shared examples man lint test_md5)
  add_custom_target(${name})
endforeach()
file(WRITE ${CMAKE_BINARY_DIR}/own/base/num.h "#error the parent's header")
include_directories(${CMAKE_BINARY_DIR}/own)
install(TARGETS app)
"""
AFTER = f"""
add_executable(hottest {ROOT}/examples/hottest.c)
target_link_libraries(hottest profkit::static)
profkit_add_pgo(pgo TARGETS app COMMAND app train)
"""


def configure(*lines):
    """Returns the cache, and the commands that build the parent's own program."""
    write_project(*lines)
    source = [f"-DPROFKIT_URL={Path('repository').resolve().as_uri()}", "-DPROFKIT_TAG=main"]
    run("cmake", "-B", "build", "-GNinja", *source, env={"CC": "clang-16"})
    cache = dict(re.findall(r"(?m)^(\w+):\w+=(.*)", Path("build/CMakeCache.txt").read_text()))
    return cache, run("ninja", "-C", "build", "-t", "commands", "app").out


def test_fetch_content():
    run("clang-16", "--version")
    commit_the_working_tree(Path("repository"))
    cache_alone, commands_alone = configure(BEFORE)
    cache, commands = configure(BEFORE, FETCH, AFTER)
    assert commands == commands_alone
    changed = {name for name in cache if cache[name] != cache_alone.get(name)}
    # The rest is left by CMake itself, as it fetches and as it looks for threads.
    expected = r"(?i)profkit|^FETCHCONTENT_|^GIT_|PTHREAD|_Threads$|^CMAKE_NUMBER_OF_MAKEFILES$"
    assert not {name for name in changed if not re.search(expected, name)}
    assert not list(Path("build").glob("compile_commands.json")) + list(Path("build").glob("CPack*"))

    built = run("cmake", "--build", "build", timeout=1800).out
    assert "warning" not in built
    assert not list(Path("build").rglob("libprofkit.so"))
    assert "classify" in run("build/bin/hottest", FIXTURES / "sample" / "flat-22.extbinary").out
    run("cmake", "--install", "build", "--prefix", "prefix")
    assert [path.name for path in Path("prefix").rglob("*")] == ["bin", "app"]

    run("cmake", "--build", "build", "--target", "pgo", timeout=1800)
    assert (
        "Block counts: [1000]"
        in run("build/bin/profkit", "show", "--function=hidden_work", "--counts", "build/profkit/pgo/pgo.profdata").out
    )
    assert not list(Path("build/profkit").rglob("libprofkit.a"))


def test_the_parents_instrumentation_stays_out_of_the_runtime():
    write_project(
        "add_compile_options(-fprofile-generate $<$<COMPILE_LANGUAGE:C>:-fsanitize=address>)",
        'string(APPEND CMAKE_C_FLAGS " --coverage")',
        f"add_subdirectory({ROOT} sub)",
    )
    run("cmake", "-B", "build", "-GNinja")
    for target, instrumented in (("profkit_rt", False), ("profkit_static", True)):
        commands = run("ninja", "-C", "build", "-t", "commands", target).out
        assert {flag in commands for flag in ("-fprofile-generate", "-fsanitize", "--coverage")} == {instrumented}
