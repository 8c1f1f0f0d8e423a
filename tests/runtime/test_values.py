"""Value profiles: nothing runs dry, and what a kill keeps."""

import os
from pathlib import Path

import pytest
from runtime.helpers import EXTERNAL, KILL, build, files, library, many_sites, play, read, size_of, target
from support import CLANG_RELEASES, run

POOL = "out/%m.profraw"


def crowded(release=22):
    return build(release=release, link=(many_sites(release),))


def each(first, n, count):
    return {target(i): count for i in range(first, first + n)}


@pytest.mark.parametrize("functions", [1, 2000])
def test_two_thousand_sites_all_get_values(functions):
    body = "f();" * (2000 // functions)
    Path("sites.c").write_text(
        "#include <signal.h>\n"
        + "".join(f"static void t{i}(void) {{}}\n" for i in range(8))
        + f"static void (*volatile targets[])(void) = {{ {','.join(f't{i}' for i in range(8))} }};\n"
        + "".join(f"void s{i}(void (*f)(void)) {{ {body} }}\n" for i in range(functions))
        + f"static void all(void (*f)(void)) {{ {''.join(f's{i}(f);' for i in range(functions))} }}\n"
        + "int main(int argc, char **argv) { all(targets[0]); if (argc > 1) raise(SIGKILL);\n"
        + "for (int i = 0; i < 8; i++) all(targets[i]); }\n"
    )
    program = build(Path("sites.c").resolve(), ("-fprofile-generate",))

    def sites():
        return [site for name, function in read().items() if name[0] == "s" for site in function.sites[0]]

    play(program, "kill", POOL, -9)
    assert sites() == [{"t0": 1}] * 2000
    play(program, "", POOL)
    assert sites() == [{f"t{i}": 1 if i else 3 for i in range(8)}] * 2000


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_every_hit_on_64_targets_is_recorded(release):
    play(build(release=release), f"call 0 64 1000 {KILL}", POOL, -9)
    play(build(release=release), "start-threads 4 0 64 10000 join-threads", POOL)
    assert read(release=release).calls() == each(0, 64, 41_000)


def test_threads_on_one_target_lose_nothing():
    play(build(), "start-threads 4 0 1 1000000 join-threads")
    assert read().calls() == each(0, 1, 4_000_000)


def test_a_killed_threaded_program_keeps_nearly_all_hits():
    play(build(), f"start-threads 1 0 64 10000 join-threads {KILL}", status=-9)
    calls = read().calls()
    assert len(calls) == 64
    assert all(10_000 * 63 / 64 <= count <= 10_000 for count in calls.values())


@pytest.mark.parametrize("n_early", [32, 254, 500])
def test_hot_targets_that_arrive_late(n_early):
    play(build(), f"call 0 {n_early} 5 call 510 2 100000")
    calls = read().calls()
    assert (calls["target_776"], calls["target_777"]) == (100_000, 100_000)
    assert sum(calls.values()) == 5 * n_early + 200_000


def test_a_site_that_never_settles_stays_bounded_and_finds_its_hot_targets():
    play(build(), "call 0 500 200 call 510 2 100000")
    calls = read().calls()
    assert len(calls) <= 255
    assert min(calls["target_776"], calls["target_777"]) > 95_000
    assert sum(calls.values()) == 300_000


def test_memory_does_not_grow_with_hits():
    def touched_kilobytes(rounds):
        pid = os.posix_spawn(build(), ["x", "call", "0", "512", str(rounds)], {"LLVM_PROFILE_FILE": "p"})
        return os.wait4(pid, 0)[2].ru_minflt * 4

    assert touched_kilobytes(2000) < touched_kilobytes(2) + 200


def test_the_limit_of_the_stock_runtime_is_honoured():
    play(build(), "call 0 10 1 call 20 1 50", env={"LLVM_VP_MAX_NUM_VALS_PER_SITE": 4})
    calls = read().calls()
    assert (len(calls), calls[EXTERNAL], calls[target(20)]) == (5, 7, 50)


def test_every_size_gets_the_stock_bucket():
    script = "".join(f"copy {size} 1 " for size in [*range(600), 4096])
    play(build(), script)
    play(build(runtime=()), script, "stock")
    assert len(read().sizes()) == 22
    assert read().sizes() == read("stock").sizes()


def test_targets_in_other_modules_add_up_without_filling_the_site():
    for _ in range(5):
        play(build(), "call-outside 3 call 0 1 1", POOL)
    assert read().calls() == {EXTERNAL: 15, "target_000": 5}


def test_a_librarys_function_that_the_program_replaces():
    """clang 16 records the address that the dynamic linker chose, which differs between hosts and runs."""
    Path("replacement.c").write_text("void shared_target(void) {}")
    run("clang-16", "-c", "replacement.c")
    replacing = build(release=16, link=(Path("replacement.o").resolve(), "-rdynamic"))
    for program in replacing, build(release=16), replacing:
        play(program, f"dlopen {library(release=16)} 5", POOL)
    play(
        build(release=16, link=(Path("replacement.o").resolve(), "-rdynamic"), runtime=()),
        f"dlopen {library(release=16, runtime=())} 5",
        "stock",
    )
    (name,) = read("stock", release=16).calls("library_dispatch")
    calls = read(release=16).calls("library_dispatch")
    assert (sum(calls.values()), calls[name] >= 10) == (15, True)


def test_hits_in_a_signal_handler():
    play(build(), "alarms")
    assert read().calls() == each(100, 100, 1)


def test_hits_while_another_thread_is_suspended():
    pauses = " ".join(f"suspend call {first} 4 10 resume" for first in range(0, 200, 4))
    play(build(), f"start-churn {pauses}")
    assert read().calls() == each(0, 200, 10)


def test_an_exit_while_another_thread_is_suspended():
    for _ in range(3):
        result = play(build(), "work 1 call 0 1 1 start-churn suspend", "out/%m", quiet=False)
        assert not result.err or "suspended inside the runtime" in result.err
    assert (read().count(), read().calls()) == (3, each(0, 1, 3))


def test_a_full_block_keeps_the_hottest_values_through_a_kill():
    play(crowded(), f"call 0 50 3 call 60 2 1000 {KILL}", status=-9)
    calls = read().calls()
    assert (calls.pop(target(60)), calls.pop(target(61))) == (1000, 1000)
    assert set(calls.values()) == {3}


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_blocks_grow_and_the_file_settles(release):
    for first in range(0, 240, 10):
        play(crowded(release), f"call {first} 10 2", POOL)
    (path,) = files()
    play(crowded(release), name="fresh/%m")
    assert path.stat().st_size < 4 * size_of(files("fresh"))
    play(crowded(release), f"call 0 240 1 {KILL}", POOL, -9)
    assert read(release=release).calls() == each(0, 240, 3)


def test_values_that_outgrow_their_slot_reach_a_plain_name():
    for _ in range(3):
        play(crowded(), f"work 5 call 0 100 1 dlopen {library()} 1", env={"__LLVM_PROFILE_RT_INIT_ONCE": 1})
    assert (read().count(), read().calls(), len(files())) == (15, each(0, 100, 3), 1)
