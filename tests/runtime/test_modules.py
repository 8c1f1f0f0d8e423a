"""Several instrumented modules in one process, whose fork and signal handlers are those of one of them."""

import errno
import shutil
from pathlib import Path

import pytest
from runtime.helpers import API, ARCHIVE, FRONT_END, IR, KILL, bare_host, build, files, library, paused, play, read
from support import run

POOL = "out/%m"
each_kind = pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])


def make_libraries(flags, link=()):
    for name in "abc":
        options = ("-shared", f"-Wl,--build-id=0x{name * 16}", *link)
        shutil.copy(build("library.c", flags, link=options), f"{name}.so")


def use(names, n):
    return " ".join(f"dlopen ./{name}.so {n}" for name in names)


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


@pytest.mark.parametrize("when", ["before", "elsewhere", "parent", "child"])
@pytest.mark.parametrize("call", ["write", "dump in-library library_reset", "write in-library library_rename"])
@pytest.mark.parametrize("first", ["{handler} {load}", "{load} {handler} unload ./a.so"], ids=["host", "unload"])
def test_the_hosts_fork_handlers_may_call_the_runtime(first, call, when):
    """They run between the runtime's if they are older, or if another library has taken those over since."""
    make_libraries(IR + API)
    start = first.format(handler=f"at-fork {when} {use('b', 10)} in-library library_{call} end", load=use("ab", 1))
    child = f"fork {use('b', 7)} in-library library_reset {use('b', 100)} {KILL} end wait"
    play(bare_host(), f"{start} {child} {child} {use('b', 1000)}", POOL)
    profile, expected = read(), 1222 if when == "child" else 1212
    assert sum(profile.calls("library_dispatch").values()) == profile.count("library_work") == expected


@pytest.mark.parametrize("when", ["before", "elsewhere"])
def test_a_library_is_loaded_while_a_fork_handler_waits(when):
    make_libraries(IR)
    child = f"fork {use('ab', 100)} {KILL} end wait"
    play(bare_host(), f"at-fork {when} {use('b', 10)} end {use('a', 1)} {child} {child}", POOL)
    assert sum(read().calls("library_dispatch").values()) == read().count("library_work") == 411


@pytest.mark.parametrize("name", "ab")
def test_a_library_is_unloaded_while_a_fork_handler_waits(name):
    make_libraries(IR)
    child = f"fork {use('c', 100)} {KILL} end wait"
    play(bare_host(), f"at-fork elsewhere unload ./{name}.so end {use('abc', 1)} {child} {child}", POOL)
    assert read().count("library_work") == 203


@pytest.mark.parametrize("unloaded", ["a", "ab", "bc", "abc"])
@pytest.mark.parametrize("keeper", ["executable", "library", "none"])
def test_libraries_are_unloaded_before_a_fork_has_reached_the_runtimes_handlers(keeper, unloaded):
    """If no module with the runtime was there at the start, the child may share its parent's counters."""
    make_libraries(IR)
    kept = library()
    hosts = {
        "executable": build,
        "library": lambda: bare_host(kept),
        "none": bare_host,
    }
    unloading = " ".join(f"unload ./{name}.so" for name in unloaded)
    child = f"fork dlopen {kept} 100 {KILL} end wait"
    play(hosts[keeper](), f"{use('abc', 1)} dlopen {kept} 1 at-fork elsewhere {unloading} end {child}", POOL)
    assert read().count("library_work") == 104
    assert keeper == "none" or sum(read().calls("library_dispatch").values()) == 104


@pytest.mark.parametrize("fork", ["syscall-fork", "plain-fork", "clone-fork"])
@pytest.mark.parametrize("link", [(), ("-no-pie", "-Wl,-z,now,-z,relro")], ids=["lazy", "protected"])
def test_a_module_without_the_runtime_forks_without_the_handlers(link, fork):
    instrumented = library()
    host = bare_host(*link, instrumented)
    play(host, f"dlopen {instrumented} 1 {fork} dlopen {instrumented} 10 {KILL} end wait")
    assert sum(read().calls("library_dispatch").values()) == read().count("library_work") == 11


def test_a_fork_after_the_profile_is_finished():
    Path("late.c").write_text("void hook(void); __attribute__((destructor)) static void last(void) { hook(); }")
    Path("main.c").write_text("""int fork(void), wait(int *);
        void work(void) {}
        void hook(void) { if (fork()) wait(0); work(); }
        int main(void) {}""")
    run("gcc", "-shared", "-fPIC", "late.c", "-o", "late.so")
    run("clang-22", *FRONT_END, "main.c", "-Wl,--no-as-needed", "./late.so", ARCHIVE)
    play("./a.out", name=POOL)
    assert read().count("hook") == read().count() == 1


@pytest.mark.parametrize("has_runtime", [False, True])
def test_an_exit_while_other_threads_fork(has_runtime):
    make_libraries(IR)
    host, script = (build(), "") if has_runtime else (bare_host(), use("a", 1))
    for _ in range(20):
        play(host, f"{script} start-spawner start-spawner work 300000", POOL)
    assert read().count("work" if has_runtime else "library_work") == (6_000_000 if has_runtime else 20)


def test_a_library_comes_and_goes_while_other_threads_fork():
    make_libraries(IR)
    play(bare_host(), "start-spawner start-spawner " + f"{use('a', 1)} dlclose " * 20, POOL)
    assert read().count("library_work") == 20


@pytest.mark.parametrize("error", [0, errno.EINVAL])
def test_a_system_that_does_not_wipe_pages_at_a_fork(error):
    child = f"fork call 0 1 10 fork call 0 1 100 end wait {KILL} end wait"
    play(build(), f"fail-madvise {error} exec call 0 1 1 {child} {child} call 0 1 1000", POOL)
    assert (read().count("dispatch"), read().calls()) == (1221, {"target_000": 1221})


def test_a_librarys_own_version_of_a_function_called_clone():
    Path("own.c").write_text("int clone(int x) { return x + 1; }")
    Path("own.map").write_text("OWN_1 { global: clone; };")
    Path("user.c").write_text("int clone(int); int use(void) { return clone(41); }")
    Path("main.c").write_text("int use(void); int main(void) { return use() != 42; }")
    run("gcc", "-shared", "-fno-builtin", "own.c", "-Wl,--version-script=own.map", "-o", "own.so")
    run("gcc", "-shared", "-fPIC", "user.c", Path("own.so").resolve(), "-o", "user.so")
    run("clang-22", *IR, "main.c", "./user.so", ARCHIVE)
    play("./a.out")


def test_a_programs_own_function_called_clone():
    Path("own.c").write_text("long clone(long a, long b, long c) { return (a + b + c) << 40; }")
    Path("user.c").write_text("long clone(long, long, long); int main(void) { return clone(1, 2, 0) != 3L << 40; }")
    run("gcc", "-shared", "-fno-builtin", "own.c", "-o", "own.so")
    run("clang-22", *IR, "user.c", "./own.so", ARCHIVE)
    play("./a.out")
