"""Programs that shut themselves in after they have started."""

import functools
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    IR,
    KILL,
    PROGRAMS,
    UNAVAILABLE,
    bare_host,
    build,
    files,
    library,
    many_functions,
    many_sites,
    play,
    read,
    reaped,
)
from support import ROOT, run

CHILDREN = f"fork work 7 reset work 3000000 call 0 1 1 {KILL} end " * 4


def in_jail(path):
    return Path("jail") / Path(path).resolve().relative_to("/")


def in_sandbox(program, script, **options):
    result = play(program, script, status=None, **options)
    if result.returncode == UNAVAILABLE:
        pytest.skip("this system does not allow the sandbox")
    assert result.returncode == 0


@pytest.mark.parametrize(
    "sandbox", ["chroot jail", "landlock jail", "refuse-files", "forbid-files", "forbid-writable-files"]
)
def test_a_sandbox_entered_after_start_up(sandbox):
    Path("jail").mkdir()
    script = f"work 1 {sandbox} work 10 call 0 3 5 write fork work 100 end wait dump work 7 reset work 1000"
    in_sandbox(build(flags=IR + API), script)
    assert (read().count(), sum(read().calls().values()), files("jail")) == (1111, 15, [])


@pytest.mark.parametrize("env", [{}, {"AS_LIBSECCOMP": 1}], ids=["prctl", "seccomp"])
@pytest.mark.parametrize(
    "sandbox", ["no-new-privs", "forbid-sockets", "forbid-executable-memory", "refuse-rare-calls", "landlock out"]
)
def test_children_in_a_sandbox_that_allows_files_have_their_own_counters(sandbox, env):
    """Only such a child can drop its own counts, or keep a call's target."""
    in_sandbox(build(flags=IR + API), f"work 1 {sandbox} {CHILDREN} wait", env=env)
    assert (files(), read().count(), read().calls()) == ([Path("out/p.profraw")], 12_000_001, {"target_000": 4})


@pytest.mark.parametrize("name", ["out/p", "out/%m"])
def test_children_in_a_new_root_where_the_stock_runtime_could_write(name):
    (Path("jail") if "%m" in name else in_jail("out")).mkdir(parents=True)
    in_sandbox(build(flags=IR + API), f"work 1 chroot jail {CHILDREN} wait", name=name)
    assert (files("jail"), read().count(), read().calls()) == ([], 12_000_001, {"target_000": 4})


@pytest.mark.parametrize("sandbox", ["chroot jail", "landlock out"])
def test_a_child_that_outlives_its_parent_writes_where_the_stock_runtime_would(sandbox):
    in_jail("out").mkdir(parents=True)
    in_sandbox(reaped(build()), f"work 1 {sandbox} fork be-orphaned work 10 end", name="out/p")
    path, expected = (in_jail("out/p"), 10) if "chroot" in sandbox else ("out/p", 11)
    assert read(path).count() == expected
    assert read(*files(), *files("jail")).count() == 11


def test_a_daemon_leaves_nothing_in_a_new_root_where_the_stock_runtime_could_not_write():
    Path("jail").mkdir()
    in_sandbox(reaped(build()), "work 1 chroot jail fork be-orphaned work 10 end _exit")
    assert (list(Path("jail").iterdir()), read().count()) == ([], 11)


@functools.cache
def call_numbers():
    macros = run("clang-22", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null").out
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def numbers_of(calls):
    return ",".join(call_numbers()[call] for call in calls)


def calls_after_filter(program, script, name):
    run("strace", "-f", "-o", "calls", program, *script.split(), env={"LLVM_PROFILE_FILE": name, "IS_LLVM": 1})
    return set(re.findall(r"(?m)^\d+ +(\w+)\(", Path("calls").read_text().partition("PR_SET_SECCOMP")[2]))


BUSY_CHILDREN = "fork work 7 reset work 1000000 call 0 20 1 end " * 3 + "wait call 20 20 1"


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("name", ["out/p", "out/%m", "out/%p"])
def test_a_filter_that_allows_only_what_the_stock_runtime_needs(name, size):
    link = (many_sites(),)
    if size == "large":
        link += (many_functions(IR[0]),)
    stock = build(flags=IR + API, link=link, runtime=())
    needed = calls_after_filter(stock, f"forbid-sockets {BUSY_CHILDREN}", "stock/%m")
    assert not needed & {"mremap", "unlink", "pwrite64", "kill"}
    quick_child = "fork work 10 call 0 1 1 _exit end wait"
    script = f"work 1 allow-only {numbers_of(needed)} {quick_child} {BUSY_CHILDREN}"
    in_sandbox(build(flags=IR + API, link=link), script, name=name)
    profile = read("out/p") if name == "out/p" else read()
    assert profile.count() == read().count() == 3_000_011
    assert sorted(profile.calls().values()) == [1] * 20 + [3] * 19 + [4]


RUNTIME_CALLS = set(re.findall(r"SYS_(\w+)", (ROOT / "runtime/process/system.c").read_text()))
NEEDED_FOR_FILES = {"close", "fcntl", "ftruncate", "getpid", "mmap", "munmap"}


@pytest.mark.parametrize("name", ["out/p", "out/%m"])
def test_a_filter_that_kills_for_any_one_call(name):
    program = build(flags=IR + API)
    script = "fork work 10 call 0 1 1 end wait write fork work 100 _exit end wait dump reset work 1000"
    for call in sorted(RUNTIME_CALLS - {"write"}):  # the program needs that one
        shutil.rmtree("out", ignore_errors=True)
        in_sandbox(program, f"work 1 forbid {numbers_of([call])} {script}", name=name)
        profile = read()
        assert profile.count() == 1111, call
        assert call in NEEDED_FOR_FILES or profile.calls() == {"target_000": 1}, call


def test_the_runtime_reads_random_filters_as_the_kernel_does():
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-w", f"-I{ROOT / 'src'}"]
    run("clang-22", *flags, PROGRAMS / "random_filters.c")
    result = run("./a.out", "500", status=None, env={"ASAN_OPTIONS": "detect_leaks=0"})
    if result.returncode == UNAVAILABLE:
        pytest.skip("this system does not allow the sandbox")
    n_agreeing, n_differing, n_invalid = map(int, result.out.split())
    assert (result.err, n_differing) == ("", 0)
    assert n_agreeing > 100
    assert n_invalid > 10


def test_another_threads_filter_does_not_cost_a_later_library_its_profile():
    calls = numbers_of(["openat", "open", "mmap"])
    in_sandbox(build(), f"work 1 in-thread forbid {calls} end dlopen {library()} 7")
    assert (read().count(), read().count("library_work")) == (1, 7)


@pytest.mark.parametrize("call", ["fstat", "mkdirat", "unlinkat", "mkdir", "unlink"])
def test_an_inherited_filter_that_refuses_one_of_two_equivalent_calls(call):
    launcher = bare_host()
    in_sandbox(launcher, f"refuse {numbers_of([call])} run {build()} work 1 fork work 10 end wait")
    assert (files(), read().count()) == ([Path("out/p.profraw")], 11)


@pytest.mark.parametrize("call", ["fcntl", "ftruncate"])
def test_new_files_under_a_filter_against_a_call_that_the_stock_runtime_does_without(call):
    script = f"work 1 forbid {numbers_of([call])} dlopen {library()} 7 name out/other work 10"
    in_sandbox(build(flags=IR + API), script)
    assert (read(*Path("out").glob("other*")).count(), read().count("library_work")) == (11, 7)


def test_a_library_that_is_loaded_under_a_filter_against_madvise():
    use = f"dlopen {library()} 10"
    in_sandbox(build(), f"forbid {numbers_of(['madvise'])} {use} fork {use} end wait fork {use} end wait")
    assert sum(read().calls("library_dispatch").values()) == 30


def test_the_hosts_own_bus_error_ends_it_under_a_filter_against_sigaction():
    result = play(build(), f"refuse {numbers_of(['rt_sigaction'])} bus-error", "out/%m", status=None)
    assert result.returncode < 0 or result.returncode == UNAVAILABLE


def test_a_filter_under_a_sanitizer():
    program = build(flags=(*IR, "-fsanitize=address"))
    script = f"work 1 forbid {numbers_of(['prctl', 'mremap'])} fork work 10 call 0 1 1 end wait"
    in_sandbox(program, script, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (read().count(), read().calls()) == (11, {"target_000": 1})


@pytest.mark.parametrize("env", [{}, {"AS_LIBSECCOMP": 1}], ids=["prctl", "seccomp"])
@pytest.mark.parametrize("link", [(), ("-Wl,--exclude-libs,ALL",)], ids=["exported", "hidden"])
def test_a_filter_in_a_program_whose_library_has_the_runtime(link, env):
    instrumented = build("library.c", link=("-shared", *link))
    host = bare_host(instrumented)
    child = f"fork dlopen {instrumented} 10 {KILL} end wait"
    in_sandbox(host, f"forbid {numbers_of(['prctl'])} {child} {child}", env=env)
    assert sum(read().calls("library_dispatch").values()) == read().count("library_work") == 20


def test_a_filter_that_libseccomp_would_install():
    in_sandbox(build(), "work 1 forbid-all-but-fork fork work 10 end wait", env={"AS_LIBSECCOMP": 1})
    assert read("out/p.profraw").count() == 11


def test_a_sandbox_that_allows_no_system_call():
    in_sandbox(build(), "work 1 forbid-all work 10 call 0 3 5", env={"PROFKIT_RT_SANDBOX": 1})
    assert (read().count(), sum(read().calls().values())) == (11, 15)


@pytest.mark.parametrize("sandbox", ["landlock out", "refuse-rare-calls"])
def test_the_file_grows_for_call_targets_in_a_sandbox_that_allows_it(sandbox):
    in_sandbox(build(link=(many_sites(),)), f"{sandbox} call 0 20 1 fork call 20 20 1 end wait")
    assert list(read().calls().values()) == [1] * 40


def test_a_warning_if_another_users_file_keeps_its_counts():
    with tempfile.TemporaryDirectory() as directory:  # that user cannot reach the test's own
        Path(directory).chmod(0o777)
        program = shutil.copy(build(), directory)
        play(program, "work 1", f"{directory}/p")
        result = play(bare_host(), f"setuid 65534 run {program}", f"{directory}/p", None, quiet=False)
        if result.returncode == UNAVAILABLE:
            pytest.skip("needs root")
        assert f"cannot replace the counts in {directory}/p: Permission denied" in result.err


@pytest.mark.parametrize("command", ["setuid", "seteuid"])
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_program_that_becomes_another_user(command, is_writable):
    with tempfile.TemporaryDirectory() as directory:  # that user cannot reach the test's own
        Path(directory).chmod(0o777 if is_writable else 0o755)
        in_sandbox(build(), f"work 1 {command} 65534 work 10", name=f"{directory}/p")
        assert read(*files(directory)).count() == 11
        assert not is_writable or read(f"{directory}/p").count() == 11
