"""However a program ends, forks or writes, each event is counted once."""

import fcntl
import os
import re
import signal
import socket
import struct
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    ARCHIVE,
    FRONT_END,
    IR,
    KILL,
    MCDC,
    PROGRAMS,
    Profile,
    build,
    compiled,
    files,
    library,
    paused,
    play,
    read,
    runtime_flags,
    size_of,
)
from support import CLANG_RELEASES, profdata, profkit, run

ENDINGS = {"": 0, KILL: -9, "raise 15": -15, "crash": -11, "abort": -6, "_exit": 0, "quick_exit": 0, "exec": 0}
NAMES = ["out/p.profraw", "out/%p.profraw", "out/%m.profraw", "out/%2m.profraw", "out/p%c.profraw", "out/%h-%p-%m"]
each_name = pytest.mark.parametrize("name", NAMES)


@pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])
@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_any_end_keeps_the_counts(release, flags):
    for i, (ending, status) in enumerate(ENDINGS.items()):
        play(build(flags=flags, release=release), f"work 1000 call 0 2 50 copy 20 7 {ending}", f"{i}/p", status)
        profile = read(*files(f"{i}"), release=release)
        assert profile.count() == 1000, ending
        if flags == IR:
            assert (profile.calls(), profile.sizes()) == ({"target_000": 50, "target_001": 50}, {17: 7}), ending


@each_name
def test_any_name_survives_a_kill_and_an_exec(name):
    play(build(), f"work 1000 exec work 1 {KILL}", name, -9)
    assert read().count() == 1001


def test_the_default_names_survive_a_kill():
    for flags, pattern in (FRONT_END, "default.*.profraw"), (IR, "default_*_0.profraw"):
        play(build(flags=flags), f"work 1000 {KILL}", None, -9)
        assert read(*Path().glob(pattern)).count() == 1000


def test_code_before_and_after_main_is_counted():
    # With this many counters, start-up asks the kernel which pages were written instead of reading them all.
    Path("bulk.c").write_text('__attribute__((section("__llvm_prf_cnts"))) long bulk[200000] = {0};')
    run("clang-22", *IR, "bulk.c", compiled("scenario.c", (*IR, "-DEARLY")), ARCHIVE, "-o", "large")
    for size, program in ("small", build(flags=(*IR, "-DEARLY"))), ("large", "./large"):
        for _ in range(2):
            play(program, name=f"out/{size}/%m")
        profile = read(*files(f"out/{size}"))
        assert (profile.count("early_work"), profile.count("late_work"), profile.calls()) == (2, 2, {"target_777": 2})


@each_name
@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_parent_and_children_count_each_event_once(release, name):
    children = (
        f"fork work 100 call 0 1 1 end fork work 10 fork work 1 call 1 1 1 end wait {KILL} end fork exec work 5 end"
    )
    play(build(release=release), f"work 1000 call 0 1 7 {children} work 2000 wait", name)
    profile = read(release=release)
    assert (profile.count(), profile.calls()) == (3116, {"target_000": 8, "target_001": 1})
    assert "%p" not in name or len(files()) == 2  # the program that was exec'd has its own


def test_busy_children_lose_nothing_to_each_other():
    play(build(), "fork work 3000000 end " * 4 + "work 3000000 wait")
    assert read().count() == 15_000_000


def test_forking_while_threads_hit_values():
    play(build(), "start-threads 3 0 200 2000 " + "fork call 300 1 1 end " * 20 + "wait join-threads", "out/%m")
    calls = read().calls()
    assert (calls["target_454"], sum(calls.values())) == (20, 3 * 200 * 2000 + 20)


def test_a_child_that_skips_the_fork_handlers_leaves_a_coverage_file_to_its_parent():
    play(build(flags=FRONT_END), "work 1 fork work 10 end wait raw-fork work 100 end wait work 1000")
    assert (files(), read().count()) == ([Path("out/p.profraw")], 1111)


def test_a_child_that_skips_the_fork_handlers_writes_private_counters_as_with_the_stock_runtime():
    script = "work 1 raw-fork work 10 end wait work 100"
    play(build(flags=FRONT_END), script, "ours", env={"PROFKIT_RT_AT_EXIT": 1})
    play(build(flags=FRONT_END, runtime=()), script, "stock", env={"IS_LLVM": 1})
    assert read("ours").count() == read("stock").count() == 112


@pytest.mark.parametrize("link", [(), ("-Wl,-z,now,-z,relro,--hash-style=sysv",)], ids=["lazy", "protected"])
@pytest.mark.parametrize("fork", ["syscall-fork", "plain-fork", "clone-fork"])
def test_a_child_of_the_other_ways_to_fork_has_its_own_counters(fork, link):
    child = f"work 10 call 1 1 5 dlopen {library()} 2 {KILL}"
    play(build(link=link), f"work 1 dlopen {library()} 1 {fork} {child} end wait work 100")
    assert (read().count(), read().count("library_work"), read().calls()) == (111, 3, {"target_001": 5})


def test_a_child_of_vfork_may_write_the_profile():
    play(build(flags=FRONT_END + API), "work 1 write-in-child work 10")
    assert (files(), read().count()) == ([Path("out/p.profraw")], 11)


def test_a_child_that_skips_the_fork_handlers_shares_the_counters():
    play(build(), "work 1000 call 0 1 5 raw-fork work 10 call 1 1 5 end wait work 1 call 0 1 1")
    assert (read().count(), read().calls()) == (1011, {"target_000": 6})


@each_name
def test_repeated_writes_never_inflate_a_count(name):
    assert play(build(flags=IR + API), "work 100 call 0 1 10 write " * 10, name).out == "0\n" * 10
    assert (read().count(), read().calls()) == (1000, {"target_000": 100})


def is_live(path):
    """The test that docs/runtime.md gives."""
    layout = "hhqqi4x"
    with path.open("rb") as file:
        answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, struct.pack(layout, fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0))
    return struct.unpack(layout, answer)[0] != fcntl.F_UNLCK


@each_name
def test_a_running_server_can_be_merged(name):
    with paused(build(), "work 1000 call 0 1 5 pause work 1", name):
        assert (read().count(), read().calls()) == (1000, {"target_000": 5})
        assert [is_live(path) for path in files() if path.stat().st_size] == [True]
    assert read().count() == 1001
    assert [is_live(path) for path in files()] == [False]


@pytest.mark.parametrize("tool", [profdata, profkit])
def test_a_busy_server_can_be_merged(tool):
    with paused(build(), "call 0 512 1 start-threads 1 0 512 1000000000 pause") as server:
        results = [tool("merge", "--text", *files()) for _ in range(10)]
        server.kill()
    assert all(result.err == "" for result in results)
    counts = [Profile(result.out).count("dispatch") for result in results]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]


@pytest.mark.parametrize("kind", ["-fprofile-instr-generate", "-fprofile-generate"])
@pytest.mark.parametrize("release", [13, *CLANG_RELEASES])
def test_profkit_flags_keep_an_optimised_loop_out_of_registers(release, kind):
    def hottest(function, script, status, *more):
        # Separate commands, so that each has flags that are meant for the other.
        flags = ["-O2", "-Werror", kind, *more, *runtime_flags()]
        run(f"clang-{release}", *flags, "-c", PROGRAMS / "loops.c")
        run(f"clang-{release}", *flags, "loops.o", *runtime_flags())
        play("./a.out", script, f"{script}/%m", status)
        return max(read(*files(script), release=release)[function].counters)

    assert hottest("serve", "kill", -9) == 500
    atomic = ["-fprofile-update=atomic"] if release > 16 else ["-mllvm", "-instrprof-atomic-counter-update-all"]
    assert hottest("compute", "alarm", -signal.SIGVTALRM, *atomic) > 1000
    if kind == "-fprofile-generate":
        assert hottest("serve", "fork", 0) == 1000


def test_writing_only_at_exit_on_request():
    at_exit = {"PROFKIT_RT_AT_EXIT": 1}
    play(build(flags=IR + API), f"work 1 {KILL}", "out/%m", -9, at_exit)
    assert files() == []
    for _ in range(2):
        play(build(flags=IR + API), "work 1 call 0 1 1 write fork work 10 end wait call 0 1 1", "out/%m", env=at_exit)
    assert (len(files()), read().count(), read().calls()) == (1, 22, {"target_000": 4})


@pytest.mark.parametrize("flags", [IR, (*IR, "-mllvm", "-runtime-counter-relocation")], ids=["direct", "relocated"])
@pytest.mark.parametrize("name", ["out/p.profraw", "out/%m.profraw"])
def test_a_library_can_be_loaded_again_and_again(name, flags):
    load = f"dlopen {library(flags)} 1000"
    play(build(), f"{load} dlclose", name.replace("out", "once"))
    script = f"{load} dlclose census {f'{load} dlclose ' * 20} census {load} fork work 1 end wait dlclose {load} {KILL}"
    play(build(), script, name, -9)
    profile = read()
    assert (profile.count("library_work"), profile.calls("library_dispatch")) == (23_000, {"shared_target": 23_000})
    assert "%m" not in name or size_of(files()) <= 2.1 * size_of(files("once"))


def test_unloading_a_library_leaves_nothing_behind():
    cycle = f"dlopen {library()} 10 dlclose "
    first, second = play(build(), f"{cycle} census {cycle * 20} census").out.splitlines()
    assert first == second


def test_a_dump_and_exit_keeps_the_libraries_too():
    play(build(flags=IR + API), f"dlopen {library()} 7 dump _exit")
    assert read().count("library_work") == 7


def test_no_descriptor_is_left_for_the_host_to_find_and_no_needless_signal_handler():
    for name in "out/%m", "out/p":
        assert play(build(), "census", name).out.split()[1:] == ["3", "1"]
    assert play(build(), "census", env={"PROFKIT_RT_AT_EXIT": "1"}).out.split()[1:] == ["3", "0"]


def test_changing_directory_and_closing_descriptors():
    Path("elsewhere").mkdir()
    play(build(), "work 1 chdir elsewhere close-all work 10 call 0 200 1 fork work 100 end wait", "out/%p")
    assert (read().count(), len(read().calls()), files("elsewhere")) == (111, 200, [])


def test_patterns():
    Path("100%p").mkdir()
    script = "print-name"
    name = play(build(flags=IR + API), script, "%t/a/b/%h.%x%p.profraw", env={"TMPDIR": "100%p"}).out.split("|")
    assert name[1] == "100%p//a/b/\n"
    host, pid, _ = Path(name[0]).name.rsplit(".", 2)
    assert (host, pid.isdigit(), files("100%p")) == (socket.gethostname(), True, [Path(name[0])])


@pytest.mark.parametrize(
    ("name", "reason"), [("%m%m", "only once"), ("%t/p", "TMPDIR"), ("%b", "--build-id"), ("x" * 5000, "")]
)
def test_an_unusable_pattern_falls_back_to_the_default(name, reason, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    result = play(build("small.c", IR, link=("-Wl,--build-id=none",)), name=name, quiet=False)
    assert reason in result.err
    assert result.err.count("cannot use the name") == 1
    assert read("default.profraw").count() == 1000


def test_precedence_of_names():
    program = build(flags=("-fprofile-instr-generate=out/flag", *API))
    play(program, "work 1", None)
    play(program, "work 2", "out/variable")
    play(program, "work 1 name out/call work 2", "out/overridden")
    play(program, "work 4 name NULL", "out/overridden")
    assert {path.name: read(path).count() for path in files()} == {"flag": 1, "variable": 2, "call": 3}
    assert read("default.profraw").count() == 4


def test_a_constructor_may_set_the_variable():
    Path("early.c").write_text("""#include <stdlib.h>
        __attribute__((constructor)) static void early(void) { setenv("LLVM_PROFILE_FILE", "out/early", 1); }""")
    for _ in range(2):
        play(build("small.c", link=(Path("early.c").resolve(),)))
    assert (files(), read().count()) == ([Path("out/early")], 1000)


def test_a_plain_name_is_emptied_by_each_run_and_added_to_by_one_that_outlives_it():
    play(build("small.c"), "kill", status=-9)
    play(build(), f"fork work 7 {KILL} end wait {KILL}", status=-9)
    for _ in range(2):
        play(build(), "work 5")
    assert (files(), read().count()) == ([Path("out/p.profraw")], 5)
    with paused(build(), "work 10 pause work 100"):
        for _ in range(3):
            play(build(), "work 1")
        assert read().count() == 1
    assert (files(), read().count()) == ([Path("out/p.profraw")], 111)


def test_profkit_finds_a_killed_run_by_its_plain_name():
    play(build(), f"work 5 dlopen {library()} 7 {KILL}", status=-9)
    profile = Profile(profkit("merge", "--text", "out/p.profraw").out)
    assert (profile.count(), profile.count("library_work")) == (5, 7)


def test_the_plain_name_has_the_killed_relatives_of_the_last_run():
    def counts():
        profile = Profile(profkit("merge", "--text", "out/p.profraw").out)
        return profile.count(), "library_work" in profile and profile.count("library_work")

    play(build(), f"work 1 fork work 10 dlopen {library()} 7 {KILL} end wait")
    assert counts() == (11, 7)
    play(build(), "work 5")
    assert counts() == (5, False)


def test_coverage_takes_a_killed_relatives_file_once():
    program, plugin = build(flags=FRONT_END), library(FRONT_END)
    play(program, f"fork dlopen {plugin} 7 {KILL} end wait")
    slot, plain = files()
    for profiles in [plain], [slot, plain], [plain, slot], ["out"]:
        report = profkit("cov", "export", "--format=lcov", plugin, *(f"--instr-profile={path}" for path in profiles))
        assert re.search(r"FNDA:7,.*library_work", report.out)


def test_continuous_mode_counts_into_the_name_itself():
    play(build(), f"work 5 {KILL}", "out/p%c", -9)
    assert read("out/p").count() == 5


def test_verbose_says_where_the_counts_go():
    said = play(build(flags=MCDC), env={"LLVM_PROFILE_VERBOSE": 1}, quiet=False).err
    assert 'name is "out/p.profraw", by LLVM_PROFILE_FILE' in said
    assert f"counters are mapped from {Path.cwd()}/out/p.profkit-" in said
    assert "bitmaps are mapped" in said


@pytest.mark.parametrize("release", [13, 22])
def test_streams(release):
    play(build("small.c", release=release), name="/dev/null")
    assert Path("/dev/null").is_char_device()
    Path("piped").write_bytes(play(build("small.c", release=release), name="/dev/stdout").stdout)
    assert read("piped", release=release).count() == 1000


def test_a_stream_gets_each_count_once():
    script = "work 10 call 0 1 1 write write work 100 fork work 1000 call 0 1 2 end wait"
    Path("piped").write_bytes(play(build(flags=IR + API), script, "/dev/stderr", quiet=False).stderr)
    assert (read("piped").count(), read("piped").calls()) == (1110, {"target_000": 3})


def test_an_unwritable_name_is_reported_and_harmless():
    Path("out").write_text("a file, not a directory")
    assert "Not a directory" in play(build(), "work 1", quiet=False).err
    assert play(build(flags=IR + API), "write", quiet=False).out == "-1\n"
