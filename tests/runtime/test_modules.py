"""Several instrumented modules in one process, whose fork and signal handlers are those of one of them."""

import shutil
from pathlib import Path

import pytest
from runtime.helpers import API, FRONT_END, IR, KILL, build, files, paused, play, read
from support import run

POOL = "out/%m"
each_kind = pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])


def make_libraries(flags, link=()):
    for name in "abc":
        options = ("-shared", f"-Wl,--build-id=0x{name * 16}", *link)
        shutil.copy(build("library.c", flags, link=options), f"{name}.so")


def use(names, n):
    return " ".join(f"dlopen ./{name}.so {n}" for name in names)


def bare_host():
    return build(flags=(), runtime=())


@each_kind
@pytest.mark.parametrize("name", [POOL, "out/plain"])
@pytest.mark.parametrize("end", ["", KILL, "exec-true", "_exit"])
def test_children_and_grandchildren_count_in_libraries(end, name, flags):
    make_libraries(flags)
    child = f"fork {use('b', 10)} fork {use('bc', 100)} {end} end wait {end} end wait"
    play(bare_host(), f"{use('abc', 1)} {child} fork {end} end wait {child} {use('c', 1000)}", name)
    assert read().count("library_work") == 1423
    assert flags == FRONT_END or sum(read().calls("library_dispatch").values()) == 1423


@each_kind
def test_children_that_run_at_once_lose_no_count(flags):
    make_libraries(flags)
    play(bare_host(), use("abc", 1) + f" fork {use('abc', 1_000_000)} {KILL} end" * 4 + " wait")
    assert read().count("library_work") == 12_000_003


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_child_that_only_execs_makes_one_call_for_a_library(linker):
    make_libraries(FRONT_END, (f"-fuse-ld={linker}", "-Wl,--gc-sections"))
    script = f"{use('abc', 1)} fork exec-true end wait".split()
    run("strace", "-ff", "-o", "calls", bare_host(), *script, env={"LLVM_PROFILE_FILE": POOL})
    [child] = [text for path in Path().glob("calls.*") if 'execve("/bin/true"' in (text := path.read_text())]
    calls = child.partition("execve")[0]
    assert calls.count("mremap(") == 3
    assert calls.count("getpid(") <= 2


def test_forks_are_still_handled_after_the_first_library_is_unloaded():
    make_libraries(IR)
    child = f"fork {use('b', 10)} {KILL} end wait"
    play(bare_host(), f"{use('abc', 1)} unload ./a.so {child} unload ./c.so {child} {use('a', 1)} {child}")
    assert sum(read().calls("library_dispatch").values()) == read().count("library_work") == 34


@pytest.mark.parametrize("script", ["{pause}", "unload ./a.so {pause}", "fork {pause} end wait"])
def test_each_library_outlives_its_pool_file(script):
    make_libraries(IR)
    with paused(bare_host(), f"{use('abc', 0)} " + script.format(pause=f"pause {use('bc', 7)}"), POOL) as host:
        for path in files():
            path.write_bytes(b"")
    whole = [path for path in files() if path.stat().st_size]
    assert (host.returncode, read(*whole).count("library_work")) == (0, 14)


def test_unloading_every_library_leaves_nothing_behind():
    make_libraries(IR)
    cycle = f"{use('ab', 1)} unload ./a.so unload ./b.so "
    first, second = play(bare_host(), f"{cycle} census {cycle * 10} census", POOL).out.splitlines()
    assert first == second


def test_threads_may_be_the_first_to_enter_the_runtime_in_a_child():
    child = "fork start-threads 8 0 4 1000 join-threads reset call 0 1 5 end wait "
    keeper = "fork start-threads 8 0 4 1000 join-threads end wait "
    play(build(flags=(*IR, *API, "-fprofile-update=atomic")), (child + keeper) * 10)
    assert read().calls() == {"target_000": 80_050, "target_001": 80_000, "target_002": 80_000, "target_003": 80_000}
